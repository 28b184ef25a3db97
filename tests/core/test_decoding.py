"""Text is read right, and a reading that is not Unicode is named."""

import random

import pytest

from greenbook.agent.tools.text_file import TextFile
from greenbook.core.errors import InputError
from greenbook.core.text.decoding import decode_text
from tests.support.provider import MODELS

ROWS = "name,n\n" + "".join(f"row{n},{n}\n" for n in range(30_000))
WESTERN = [
    *("é", "café?", "José", "Inglés", "€ 5", "price\n£5\n", "20°C", "µg/m³", "1\xa0234,5"),
    *("It’s “fine” – really…", "Müller;Straße;5", "AÇÃO, SÃO JOÃO", "Hyvää päivää", "DROGUÉ,0"),
    *("£7.50", "Hélène", "Muñoz,España,5", "Peña,3\nNúñez,4\n", "½ cup", "a,café,1\n" * 9000),
    *("“Café”—£5", "Tea\xa0–\xa0£5\n", "name,price\nCafé,\xa0\xa0\xa0£5\n", "“café…” £5"),
    *("Škoda Œuvre", "Þórður Ævarsson", "finirà", f"{ROWS}José,1\n", f"José,1\n{ROWS}"),
]


def short(value):
    return repr(value[-20:])


@pytest.mark.parametrize("text", WESTERN, ids=short)
def test_western_text(text):
    for encoding in ("cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert decode_text(text.encode(encoding), "it") == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "GIF89a é",
        '<meta charset="iso-8859-1">café',
        "\x1b[31mé",
        "a\x1a",
        "語" * 50_000,
    ],
    ids=short,
)
def test_utf8_is_never_taken_for_anything_else(text):
    assert decode_text(text.encode(), "it") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как дела", "koi8-r"),
        ("город,n\nМосква,1\n", "cp1251"),
        ("name,n\n東京,1\n大阪,2\n", "cp932"),
        ("城市,金额\n北京,1\n上海,2\n", "gb18030"),
        ("도시,금액\n서울,1\n", "cp949"),
        ("Καλημέρα κόσμε", "cp1253"),
    ],
)
def test_other_scripts_are_read_and_written_back(text, encoding):
    told = []
    assert decode_text(text.encode(encoding), "it", lambda *said: told.append(said)) == text
    assert told == [("it", encoding)]
    assert TextFile.decode(text.encode(encoding), "it").encode(f"{text}!") == f"{text}!".encode(
        encoding
    )


@pytest.mark.parametrize(
    "data",
    [
        *(bytes(range(256)), bytes(99), bytes(range(1, 40)), random.Random(0).randbytes(999)),
        b"\xe9\0\xd1\0\xf3\0\xc8\0\xfa\0\xe1\0",
    ],
    ids=short,
)
def test_binary_data_is_refused(data):
    with pytest.raises(InputError, match="binary"):
        decode_text(data, "it")


@pytest.mark.parametrize("text", ["Hélène ", "it’s “ok”", "Привет, мир", "日本語のテキスト"])
def test_utf8_with_a_stray_byte_is_refused(text):
    with pytest.raises(InputError, match="mixed encoding"):
        decode_text(text.encode() + b"\x92", "it")


def test_utf16_with_no_mark_is_named():
    data, told = "Hello there".encode("utf-16-le"), []
    assert decode_text(data, "it", lambda _, said: told.append(said)) == "Hello there"
    assert told == ["utf-16-le"]


@pytest.mark.slow
def test_a_reading_is_named_with_the_flag_that_gives_another(greenbook, provider):
    (greenbook.cwd / "a.txt").write_bytes(city := "Łódź".encode("cp1250"))
    (greenbook.cwd / "b.txt").write_text("Kraków", encoding="utf-16")
    ask = ("-m", MODELS["chat"], "-f", "a.txt", "-f", "b.txt", "look")
    said = greenbook.run(*ask, stdin=city).stderr
    assert "a.txt: read as cp1252" in said and "piped input: read as cp1252" in said
    assert said.count("--encoding") == 2
    greenbook.run(*ask, "--encoding", "windows-1250", stdin=city)
    sent = provider.requests[-1].text
    assert sent.count("Łódź") == 2 and "Kraków" in sent
    assert "no encoding 'base64'" in greenbook.run(*ask, "--encoding", "base64").stderr

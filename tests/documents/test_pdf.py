"""What a PDF's page shows reaches the model with the same meaning, or a mark stands for it."""

import io
import textwrap

import pytest
from fpdf import FPDF
from PIL import Image
from pypdf import PdfWriter

from greenbook.core.documents.readers import pdf as reader
from greenbook.core.documents.readers.unread import unread, unread_parts
from greenbook.core.errors import InputError
from tests.support.provider import MODELS

HELVETICA = "/Type/Font/Subtype/Type1/BaseFont/Helvetica"
STATEMENT = [
    ["Date", "Details", "Paid out", "Paid in", "Balance"],
    ["1 May", "Grocer", "40.00", "", "60.00"],
    ["2 May", "Refund", "", "40.00", "100.00"],
]
LEFT = "The tenant pays the rent on the first day, and keeps the garden in good order. " * 4
RIGHT = "The owner mends the roof when it leaks, and insures the house against any fire. " * 4


def at(x, y, text, size=10):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n"


def one_page(content, notes=(), *, page="", font=HELVETICA, has_form=True):
    """PDFium finds the objects with no table of their offsets."""
    listed = " ".join(f"{5 + index} 0 R" for index in range(len(notes)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{f'/AcroForm<</Fields[{listed}]>>' * has_form}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Annots[{listed}]{page}"
        f"/Resources<</Font<</F<<{font}>>>>>>>>",
        f"<</Length {len(content)}>>stream\n{content}\nendstream",
        *(f"<</Type/Annot{note}>>" for note in notes),
    ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.7\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode("latin-1")


def read(*arguments, **options):
    return reader.pdf_text(one_page(*arguments, **options), "a.pdf")


def cells(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]


def scans(*pages):
    """Each page is (whether it is a scan, its text)."""
    document = FPDF()
    document.set_font("helvetica")
    for is_scan, text in pages:
        document.add_page()
        if is_scan:
            document.image(Image.new("L", (20, 30), 200), 0, 0, 210, 297)
        document.text(20, 20, text)
    return bytes(document.output())


def locked():
    writer, output = PdfWriter(io.BytesIO(scans((False, "Secret")))), io.BytesIO()
    writer.encrypt("word", algorithm="RC4-128")
    writer.write(output)
    return output.getvalue()


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("indent", [0, 55], ids=["left", "figures apart from their headings"])
def test_a_figure_stays_under_its_heading(by_column, indent):
    drawn = [
        (50 + 100 * column + indent * (row > 0 and column > 1), 700 - 14 * row, text)
        for row, texts in enumerate(STATEMENT)
        for column, text in enumerate(texts)
    ]
    drawn = sorted(drawn, key=lambda each: (each[0] - 50) // 100) if by_column else drawn
    assert cells(read("".join(at(*each) for each in drawn))) == STATEMENT


def test_a_merged_cell_fills_its_places():
    document = FPDF()
    document.set_font("helvetica", size=10)
    document.add_page()
    with document.table(first_row_as_headings=False, text_align="CENTER") as table:
        table.row([{"text": "Sales", "colspan": 3}])
        table.row(["Area", {"text": "2024", "colspan": 2}])
        table.row([{"text": "East", "rowspan": 2}, "1", "2"])
        table.row(["3", "4"])
    text = reader.pdf_text(bytes(document.output()), "a.pdf")
    assert text.count("Sales") == 1
    assert cells(text)[-3:] == [
        ["Area", "2024", "2024 (merged)"],
        ["East", "1", "2"],
        ["East", "3", "4"],
    ]


@pytest.mark.parametrize("heading", ["Plan", "Planned for the whole year"])
def test_a_centred_heading_with_no_borders_is_over_each_of_its_columns(heading):
    document = FPDF()
    document.set_font("helvetica", size=10)
    document.add_page()
    options = {"first_row_as_headings": False, "text_align": "CENTER", "borders_layout": "NONE"}
    with document.table(width=150, **options) as table:
        table.row(["", {"text": heading, "colspan": 2}, {"text": "Actual", "colspan": 2}])
        table.row(["Area", "Sales", "Cost", "Sales", "Cost"])
        table.row(["East", "1", "2", "3", "4"])
    rows = cells(reader.pdf_text(bytes(document.output()), "a.pdf"))
    assert rows[0] == ["", heading, heading, "Actual", "Actual"]
    assert rows[2] == ["East", "1", "2", "3", "4"]


def test_a_column_with_no_lines_between_its_values_is_not_merged():
    boxes = "50 680 100 20 re S 50 660 100 20 re S 150 660 100 40 re S\n"
    texts = at(55, 686, "Tea") + at(155, 686, "1") + at(55, 666, "Milk") + at(155, 666, "2")
    assert cells(read(boxes + texts)) == [["Tea", "1"], ["Milk", "2"]]


@pytest.mark.parametrize("pitch", [14, 60])
def test_rows_with_one_figure_each_are_a_table(pitch):
    table = [["Paid out", "Paid in"], ["40.00", ""], ["", "40.00"]]
    drawn = [
        at(50 + 100 * column, 700 - pitch * row, text)
        for row, texts in enumerate(table)
        for column, text in enumerate(texts)
    ]
    assert cells(read("".join(drawn))) == table


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [("0 1 -1 0 600 0", 90), ("0 1 -1 0 600 0", 0), ("-1 0 0 -1 600 800", 180)],
)
def test_a_turned_page_reads_as_an_upright_one(matrix, turn):
    table = "".join(
        at(50 + 100 * column, 500 - 14 * row, text)
        for row, texts in enumerate(STATEMENT)
        for column, text in enumerate(texts)
    )
    assert cells(read(f"{matrix} cm {table}", page=f"/Rotate {turn}")) == STATEMENT


@pytest.mark.parametrize("across", [False, True])
def test_columns_of_prose_are_not_interleaved(across):
    drawn = [
        (x, 700 - 12 * row, line)
        for x, prose in ((50, LEFT), (310, RIGHT))
        for row, line in enumerate(textwrap.wrap(prose, 50))
    ]
    drawn = sorted(drawn, key=lambda each: -each[1]) if across else drawn
    assert read("".join(at(*each) for each in drawn)).split() == (LEFT + RIGHT).split()


def test_raised_and_lowered_characters_stay_apart():
    small = "/F 7 Tf {} Ts ({}) Tj /F 10 Tf 0 Ts".format
    line = f"($250) Tj {small(4, 1)} ( for H) Tj {small(-2, 2)} (O.) Tj"
    assert read(f"BT /F 10 Tf 50 700 Td {line} ET") == "$250^{1} for H_{2}O."


def test_numbers_that_touch_stay_two():
    assert read(at(50, 700, "73.3") + at(69.5, 699, "72.6")) == "73.3 72.6"


def test_a_drop_cap_starts_its_word():
    drawn = at(50, 688, "T", 28) + at(67, 700, "he rent is due") + at(69, 688, "in May.")
    assert read(drawn) == "The rent is due\nin May."


def test_split_words_and_ligatures_are_whole():
    lines = ["Do not re-sign the \\256nal agree-", "ment, or re-", "sign pages 3-", "5."]
    text = read("".join(at(50, 700 - 12 * row, line) for row, line in enumerate(lines)))
    assert text == "Do not re-sign the final agreement, or re-sign pages 3-\n5."


@pytest.mark.parametrize("has_form", [True, False], ids=["form", "page merged from a form"])
def test_a_filled_form_has_its_entries_beside_their_labels(has_form):
    def field(x, y, entries, width=12):
        return f"/Subtype/Widget/T(f{x}{y})/Rect[{x} {y - 3} {x + width} {y + 9}]{entries}"

    button = "/FT/Btn/AP<</N<</Yes 4 0 R>>>>/Ff {0}/AS/{1}/V/{1}".format
    labels = [(50, 700, "Name:"), (50, 640, "Plan:"), (66, 580, "Own"), (116, 580, "Rent")]
    fields = [
        field(85, 700, "/FT/Tx/V(Ada)", 100),
        field(85, 640, "/FT/Ch/Ff 131072/Opt[[(1)(Basic)][(2)(Full)]]/V(2)", 100),
        field(50, 580, button(0, "Off")),
        field(100, 580, button(32768, "Yes")),
        field(50, 520, "/FT/Tx/V(hidden)/F 2"),
    ]
    text = read("".join(at(*label) for label in labels), fields, has_form=has_form)
    lines = [" ".join(line.replace("|", "").split()) for line in text.splitlines()]
    assert lines == ["Name: [Ada]", "Plan: [Full]", "☐ Own ☑ Rent"]


def test_comments_and_struck_out_words_are_read():
    notes = [
        "/Subtype/StrikeOut/Rect[73 697 92 709]/T(Legal)/Contents(Make it 950)",
        "/Subtype/Ink/Rect[50 500 200 550]",
    ]
    assert read(at(50, 700, "Rent 900 a month"), notes, has_form=False).splitlines() == [
        "Rent 900 a month",
        "[Struck out: 900] [Comment by Legal: Make it 950]",
        unread("handwriting"),
    ]


@pytest.mark.parametrize(
    ("drawn", "marks"),
    [
        ("q 90 0 0 90 50 500 cm BI /W 1/H 1/BPC 8/CS/G ID x EI Q", ["a picture"]),
        ("50 500 m 90 560 l 130 520 l S", ["a drawing"]),
        ("50 500 20 30 re f 80 500 20 70 re f 110 500 20 50 re f", ["a drawing"]),
        ("50 503 m 53 500 l 59 509 l S", ["a tick box or symbol"]),
        ("50 500 m 500 500 l S 40 690 200 24 re S", []),
    ],
)
def test_what_is_not_text_is_marked(drawn, marks):
    assert unread_parts(read(at(50, 700, "Sales") + drawn)) == marks


def test_a_font_that_names_no_letters_gives_no_false_text():
    glyphs = "/Type/Font/Subtype/Type0/BaseFont/X/Encoding/Identity-H/DescendantFonts"
    glyphs += "[<</Type/Font/Subtype/CIDFontType2/BaseFont/X/FontDescriptor<</Flags 4>>>>]"
    assert read("BT /F 10 Tf 50 700 Td <0037004b00480057005200570044> Tj ET", font=glyphs) == ""


def test_scans_among_text_pages_are_marked():
    pages = reader.pdf_text(scans((False, "Lease"), (True, ""), (True, "3")), "a.pdf").split("\f")
    assert [unread_parts(page) for page in pages] == [[], ["a scanned page"], ["a scanned page"]]
    assert reader.pdf_text(scans((True, ""), (True, "")), "a.pdf") == ""


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr(reader, "MAX_PAGES", 1)
    with pytest.raises(InputError, match="has over 1 pages"):
        reader.pdf_text(scans((False, "a"), (False, "b")), "a.pdf")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(locked(), "needs a password"), (b"%PDF-1.4\nlost", "it is damaged")],
    ids=["locked", "damaged"],
)
def test_a_model_that_takes_no_pdfs_is_sent_none_that_cannot_be_opened(greenbook, data, cause):
    (greenbook.cwd / "a.pdf").write_bytes(data)
    result = greenbook.run("-m", "mock", "-f", "a.pdf", "look")
    assert result.status != 0
    assert cause in result.stderr


@pytest.mark.parametrize("padding", [0, 1_500_000], ids=["small", "large"])
def test_a_partly_scanned_pdf_is_reported_only_if_it_goes_as_text(greenbook, provider, padding):
    data = scans((False, "Lease"), (True, "")).replace(b"%%EOF", b"%%EOF" + b" " * padding)
    (greenbook.cwd / "a.pdf").write_bytes(data)
    whole = greenbook.run("-m", MODELS["chat"], "-f", "a.pdf", "look")
    assert provider.requests[0].pages == 2
    assert "Not read" not in whole.stderr
    assert "a.pdf (a scanned page)" in greenbook.run("-m", "mock", "-f", "a.pdf", "look").stderr


def test_the_model_and_the_user_are_told_of_a_scan_in_a_folder(greenbook, provider):
    (greenbook.cwd / "bills").mkdir()
    (greenbook.cwd / "bills/may.pdf").write_bytes(scans((True, "")))
    result = greenbook.run("-m", MODELS["chat"], "-f", "bills", "look")
    assert "bills/may.pdf (all of it" in result.stderr
    assert "Not read: all of it" in provider.requests[0].text

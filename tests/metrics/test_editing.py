import codecs
from pathlib import Path

import pytest
import yaml

from greenbook.core.errors import InputError
from greenbook.core.files.writing import replace_contents
from greenbook.metrics import SpecCache
from greenbook.metrics.specs.editing import SpecFile
from greenbook.metrics.specs.files import parse_specs

PATH = Path("specs.yaml").absolute()
HEAD = "# café prices\nslice: {name: a, where: a}  # first\n---\n# about b\n"
TAIL = "\n# after b\n---\nslice:\n    name:   c\n    where: 'c'"
NEW = "slice:\n  name: b\n  where: é\n"
[B] = parse_specs(NEW)
SHAPES = [
    "slice:\n  name: b  # inside\n  where: b\n",
    "slice:\n  name: b\n  where: b\n  description: |\n    Text\n    # no comment\n",
    "slice:\n  name: b\n  values:\n  - name: x\n    where: x > 1  # last\n",
    "slice:\n  name: b\n  where: b\n  description:\n",
    "slice: {name: b,\n  where: b}\n",
    '{"slice": {"name": "b", "where": "b"}}\n',
]
SAVED_AS = [
    (b"", "utf-8", "\n"),
    (b"", "utf-8", "\r"),
    (b"", "cp1252", "\r\n"),
    (b"", "utf-16-le", "\n"),
    (codecs.BOM_UTF8, "utf-8", "\r\n"),
    (codecs.BOM_UTF16_BE, "utf-16-be", "\r\n"),
    (codecs.BOM_UTF32_LE, "utf-32-le", "\n"),
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("mark", "encoding", "line_end"), SAVED_AS)
def test_every_other_byte_stays(shape, mark, encoding, line_end):
    def saved(text):
        return mark + text.replace("\n", line_end).encode(encoding)

    file = SpecFile.of(PATH, saved(HEAD + shape + TAIL))
    assert file.text_of(B) == shape
    assert file.replacing(B, NEW) == saved(HEAD + NEW + TAIL)
    assert file.removing(B) == saved(HEAD + TAIL)
    added = "slice: {name: d, where: d}\n"
    assert file.adding(added) == saved(f"{HEAD}{shape}{TAIL}\n---\n{added}")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("B---\nA", "A"),
        ("A---\nB", "A"),
        ("A---\nB---\nS", "A---\nS"),
        ("BS", "S"),
        ("SB---\nA", "S---\nA"),
        ("B", ""),
    ],
)
def test_a_removal_leaves_no_spare_separator_and_joins_no_documents(before, after):
    parts = {"A": "slice: {name: a, where: '😀'}\n", "B": NEW}
    parts["S"] = "settings: {week_start: Monday}\n"
    table = str.maketrans(parts)
    file = SpecFile.of(PATH, before.translate(table).encode())
    assert file.removing(B).decode() == after.translate(table)


def test_specs_that_share_an_anchor_are_refused():
    file = SpecFile.of(PATH, b"slice: {name: b, where: &x b}\nmetric: {name: m, expression: *x}\n")
    with pytest.raises(InputError, match="by hand"):
        file.removing(B)


def test_a_character_that_the_encoding_lacks_is_refused():
    file = SpecFile.of(PATH, (HEAD + NEW).encode("cp1252"))
    with pytest.raises(InputError, match="Save the file as UTF-8"):
        file.replacing(B, "slice: {name: b, where: 国}")


@pytest.mark.parametrize(
    "text",
    [
        "metric: {name: m, source: a.csv, numerator: SUM(x), entities: [a], running: true}",
        "metric: {name: 'no', expression: a / b, rolling: 3 months, shift: 1 year, aliases: [n]}",
        "slice: {name: s, values: [{name: '1', where: x > 1}]}",
        "slice: {name: s, cross_product: [a, b]}",
        "segment: {name: g, source: 'postgres://a/b', entity_id: id, where: [a, b]}",
    ],
)
def test_a_spec_reads_back_from_its_yaml(text):
    [spec] = parse_specs(text)
    assert parse_specs(spec.to_yaml()) == [spec]


def test_a_write_swaps_the_whole_file_and_keeps_its_mode(tmp_path):
    path = tmp_path / "specs.yaml"
    path.write_bytes(b"old")
    path.chmod(0o640)
    with path.open("rb") as reader:
        replace_contents(path, b"new")
        assert reader.read() == b"old"
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o640)
    assert list(tmp_path.iterdir()) == [path]


ALIASED = [
    ("slice:\n  name: b  # b\n@  where: b\n", "", "  aliases: [new]\n"),
    ("slice:\n  name: b\n  aliases: [x@]  # x\n  where: b\n", "", ", new"),
    ("slice:\n  name: b\n  aliases: [x@,  # x\n  ]\n  where: b\n", "", ", new"),
    ("slice:\n  name: b\n  aliases: @\n  where: b\n", "[]", "[new]"),
    ("slice:\n  name: b\n  aliases:@  # none\n  where: b\n", "", " [new]"),
    ("slice:\n  name: b\n  aliases: @\n  where: b\n", "~", "[new]"),
    ("slice:\n  name: b\n  aliases: @ # one\n  where: b\n", "x, y", '["x, y", new]'),
    ("slice:\n  name: b\n  aliases:\n  - x  # x\n@  # on\n  where: b\n", "", "  - new\n"),
    ("slice:\n  name: b\n  where: b\n  aliases:\n    - x\n    - y\n@", "", "    - new\n"),
    ("slice: {name: b@, where: b}\n", "", ", aliases: [new]"),
    ("slice: {name: b, aliases: [x@], where: b}\n", "", ", new"),
    ('{"slice": {"name": "b"@, "where": "b"}}\n', "", ', "aliases": ["new"]'),
]


@pytest.mark.parametrize(("shape", "before", "after"), ALIASED)
def test_an_alias_is_added_and_every_other_byte_stays(tmp_path, shape, before, after):
    path = tmp_path / "specs.yaml"
    for mark, encoding, line_end in SAVED_AS:
        old, new = (
            mark + (HEAD + shape.replace("@", part) + TAIL).replace("\n", line_end).encode(encoding)
            for part in (before, after)
        )
        path.write_bytes(old)
        specs = SpecCache.from_folder(tmp_path)
        assert specs.add_alias("slice", "B", " new ") == path
        assert path.read_bytes() == new
        assert specs.get_slice("NEW").name == "b"
        loaded = SpecCache.from_folder(tmp_path)
        assert [(s, s.origin) for s in specs.specs] == [(s, s.origin) for s in loaded.specs]


@pytest.mark.parametrize("alias", ["no", "null", "2024", "a, b", "x: [y] #z", "*a", "it's \"é\\"])
@pytest.mark.parametrize("ending", ["", "\n  aliases:\n  - x", "\n  aliases: [x]"])
def test_an_alias_stays_text_even_on_a_last_line_with_no_end(tmp_path, alias, ending):
    (path := tmp_path / "a.yaml").write_text(f"slice:\n  where: b\n  name: b{ending}")
    SpecCache.from_yaml(path).add_alias("slice", "b", alias)
    assert yaml.safe_load(path.read_text("utf-8"))["slice"]["aliases"][-1] == alias


def test_an_alias_of_a_spec_in_memory():
    specs = SpecCache.from_string(NEW)
    assert specs.add_alias("slice", "b", "bee") is None
    assert specs.get_slice("bee").aliases == ("bee",)


@pytest.mark.parametrize(
    ("alias", "edit", "message"),
    [
        ("A", {}, "already names the slice 'a'"),
        (" ", {}, "blank"),
        ("x\ny", {}, "cannot name a slice"),
        ("new", {"specs.yaml": HEAD + NEW.replace("é", "e")}, "has changed"),
        ("new", {"specs.yaml": HEAD}, "has changed"),
        ("new", {"more.yaml": "slice: {name: new, where: x}"}, "already names the slice 'new'"),
    ],
)
def test_an_alias_that_is_refused_changes_nothing(tmp_path, alias, edit, message):
    (path := tmp_path / "specs.yaml").write_text(HEAD + NEW, "utf-8")
    specs = SpecCache.from_folder(tmp_path)
    for name, text in edit.items():
        (tmp_path / name).write_text(text, "utf-8")
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        specs.add_alias("slice", "b", alias)
    assert (path.read_bytes(), specs.version) == (before, 0)


def test_aliases_that_an_anchor_shares_are_left_alone(tmp_path):
    text = "slice: {name: b, where: b, aliases: &x [x]}\nmetric: {name: m, aliases: *x, "
    (path := tmp_path / "a.yaml").write_text(text + "source: a.csv, numerator: COUNT(*)}")
    for kind, name in (("slice", "b"), ("metric", "m")):
        with pytest.raises(InputError, match="by hand"):
            SpecCache.from_yaml(path).add_alias(kind, name, "new")

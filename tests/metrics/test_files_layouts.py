"""Quoting, months as columns, and files in a catalog's folder that are no specs."""

from datetime import date

import pytest

from greenbook.core.errors import InputError
from greenbook.metrics import SpecCache
from greenbook.metrics.errors import SpecError


@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize(
    "values",
    [
        ['"Open ended', "b", "c"],
        ["a", "b", '"Open ended'],
        ['"Big" deal', "b", "c"],
        ['"Open', 'a 5" pipe', '"Quoted"'],
    ],
)
@pytest.mark.slow
def test_quotes_that_enclose_nothing_are_part_of_the_value(files, delimiter, values):
    source = files.save(f"k{delimiter}n\n" + "".join(f"{v}{delimiter}2\n" for v in values))
    assert files.rows(source) == [(value, 2) for value in values]
    assert "quotation marks as part of the values" in files.backend.notes(source)[0]


def test_a_quoted_tsv_file_stays_quoted(files):
    source = files.save('n\tk\n1\t"two\nlines"\n2\t"a ""b"""\n3\t"c\td"\n')
    assert files.rows(source) == [(1, "two\nlines"), (2, 'a "b"'), (3, "c\td")]
    assert files.backend.notes(source) == []
    with pytest.raises(InputError, match=r"line 2.*not closed"):
        files.rows(files.save('"k"\t"n"\n"a\t1\n"b"\t2\n'))


def test_two_readings_of_a_tsv_file_are_put_to_the_user(files):
    source = files.save('k\tn\n"Open\t1\nb\t2\n12"\t3\n')
    with pytest.raises(InputError, match=r"line 2.*`quotes: enclose` or `quotes: literal`"):
        files.rows(source)
    files.save("quotes: literal", "all.format.yaml")
    assert files.rows(source) == [('"Open', 1), ("b", 2), ('12"', 3)]
    files.save("quotes: enclose", "all.format.yaml")
    assert files.rows(source) == [("Open\t1\nb\t2\n12", 3)]


@pytest.mark.parametrize(
    ("content", "rows", "note"),
    [
        ('k,n\n"Open,1\n12",3\n', [("Open,1\n12", 3)], "lines 2 to 3 as one row"),
        ('k,n\n"Big" deal,1\n', [("Big deal", 1)], "text after a closing quote"),
    ],
)
def test_a_second_reading_of_a_csv_file_is_noted(files, content, rows, note):
    source = files.save(content)
    assert files.rows(source) == rows
    assert note in files.backend.notes(source)[0]


LONG = [("North", "2024-01", 1.5), ("North", "2024-02", 2000), ("South", "2024-02", 0)]


def test_months_as_columns(files):
    source = files.save(
        'region,2024-01,2024-02\nNorth,$1.50,"$2,000"\nSouth,,$-\nTotal,$1.50,$2000'
    )
    assert files.rows(source) == LONG
    assert list(files.backend.columns(source)) == ["region", "month", "value"]
    header = ["region", date(2024, 1, 31), date(2024, 2, 29)]
    assert files.rows(files.workbook(A=[header, ["North", 1.5, 2000], ["South", None, 0]])) == LONG


def test_a_stray_word_under_a_month_is_named_with_its_line(files):
    with pytest.raises(InputError, match="line 3: 'tbc'"):
        files.rows(files.save("region,2024-01,2024-02\nNorth,1,2\nSouth,3,tbc\n"))


def test_columns_that_specs_can_name_stay_until_the_setting_is_given(files):
    source = files.save("region,Jan-24,Feb-24,Total\nNorth,1,2,3\n")
    assert files.rows(source, '"Jan-24"') == [(1,)]
    assert "`unpivot: value`" in files.backend.notes(source)[0]
    files.save("unpivot: sales", "all.format.yaml")
    assert files.rows(source) == [("North", "Jan-24", 1), ("North", "Feb-24", 2)]
    assert list(files.backend.columns(source)) == ["region", "month", "sales"]


@pytest.mark.parametrize(
    "content", ["Ann,2024-01-31,2024-02-15\nBo,2024-01-30,2024-02-01\n", "a,202401\nb,7\nc,9\n"]
)
def test_rows_with_no_header_are_not_taken_for_months(files, content):
    with pytest.raises(InputError, match="looks like data"):
        files.rows(files.save(content))


@pytest.mark.parametrize(
    "content",
    [
        b"name: CI\non: push\nmetrics:\n  enabled: true\njobs:\n  a:\n    name: x\n",
        b"metrics:\n  script: make metrics\n",
        b"metric: accuracy\nname: run\n",
        b"triggers:\n  - entity_id: light.hall\n",
        b"metrics:\n  - name: a\n    type_params: {numerator: b}\n",
        b"table:\n  name: users\n  schema: public\n",
        b"table: users\nsource: db\n",
        "имя: сборка\n".encode("cp1251"),
        b"\0\1\2\3",
    ],
)
def test_other_files_in_the_folder_do_not_break_the_catalog(tmp_path, content):
    (tmp_path / "a.yaml").write_text("metric: {name: a, source: a.csv, numerator: SUM(n)}")
    (tmp_path / "ci.yml").write_bytes(content)
    (tmp_path / "gone.yaml").symlink_to("nowhere")
    (tmp_path / "loop.yaml").symlink_to("loop.yaml")
    assert list(SpecCache.from_folder(tmp_path).metrics) == ["a"]


@pytest.mark.parametrize(
    "content",
    [
        b"table:\n  name: a\n",
        b"table: {name: a, sorce: a.csv}",
        b"tables:\n  - name: a\n    source: a.csv\n",
        b"table:\n  name: a\n  source: [\n",
        b"version: 1\nsegment:\n  name: a\n  source: [\n",
        b"slice:\n  name: a\0\1\n  where: a\n",
    ],
)
def test_a_broken_spec_file_in_the_folder_is_reported(tmp_path, content):
    (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises((SpecError, InputError), match=r"a\.yaml"):
        SpecCache.from_folder(tmp_path)

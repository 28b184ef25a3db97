import re
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt

from greenbook.core.errors import InputError
from greenbook.metrics.sources.files.discovery import tables_in


def edit(source, member, change):
    with zipfile.ZipFile(source.place) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    changed = change(parts[member])
    assert changed != parts[member]
    with zipfile.ZipFile(source.place, "w") as archive:
        for name, text in (parts | {member: changed}).items():
            archive.writestr(name, text)


def merge(source, *ranges):
    book = openpyxl.load_workbook(source.place)
    for each in ranges:
        book.active.merge_cells(each)
    book.save(source.place)


def test_each_kind_of_cell_is_read_by_its_own_type(files):
    moment = datetime(2024, 1, 31, 23, 59, 59, 999000)
    source = files.workbook(
        A=[
            ["tiny", "big", "at", "clock", "took", "done", "id", "lookup"],
            [1.25e-12, 2**53, moment, time(9, 30), timedelta(hours=30.5), True, "007", "#N/A"],
            [1234.56789012345, -1, date(2024, 2, 1), time(0), timedelta(minutes=-15), False, 8, 2],
        ]
    )
    assert files.rows(source) == [
        (1.25e-12, 2**53, moment, "09:30:00", 30.5, True, "007", None),
        (1234.56789012345, -1, datetime(2024, 2, 1), "00:00:00", -0.25, False, "8", 2),
    ]
    assert "hours" in files.backend.notes(source)[0]


def test_a_reordered_workbook_is_checked_sheet_by_sheet(files):
    source = files.workbook(Good=[["k", "n"], ["a", 1]], Bad=[["k", "n"], ["a", 1], ["b", "=1+1"]])
    edit(source, "xl/workbook.xml", lambda s: re.sub(r"(<sheet .*?>)(<sheet .*?>)", r"\2\1", s))
    assert files.rows(files.source("book.xlsx", "Good")) == [("a", 1)]
    with pytest.raises(InputError, match="B3: the formula has no saved result"):
        files.rows(files.source("book.xlsx", "Bad"))


def with_formula(files, cell):
    source = files.workbook(A=[["k", "n"], ["a", 1], ["b", "=1+1"]])
    edit(source, "xl/worksheets/sheet1.xml", lambda s: re.sub(r'<c r="B3".*?</c>', cell, s))
    return source


@pytest.mark.parametrize(
    "cell",
    [
        "<c><f>1+1</f></c>",
        '<c s="0" r="B3">\n <f t="shared" si="0"/>\n</c>',
        '<c r="B3" t="str"><f>1+1</f></c>',
        '<c r="B3"><f>1+1</f><v>0</v></c>',  # as XlsxWriter saves it
    ],
)
def test_a_formula_with_no_result_is_found_however_it_was_written(files, cell):
    with pytest.raises(InputError, match="B3: the formula has no saved result"):
        files.rows(with_formula(files, cell))


def test_a_saved_result_is_read_even_if_it_is_zero_or_empty(files):
    source = with_formula(files, '<c r="B3" t="str"><f>""</f><v></v></c>')
    assert files.rows(source, "n") == [(1,), (None,)]
    source = with_formula(files, '<c r="B3"><f>1-1</f><v>0</v></c>')
    edit(source, "xl/workbook.xml", lambda s: s.replace('fullCalcOnLoad="1"', ""))
    assert files.rows(source, "n") == [(1,), (0,)]


def test_a_merged_cell_fills_its_rows(files):
    rows = [
        ["Sales report"],
        [],
        ["region", "day", "fee", "n"],
        ["North", date(2024, 1, 31), 5, 1],
        [None, None, None, 2],
        [None, date(2024, 2, 1), 6, 3],
        ["South", date(2024, 2, 1), 7, 4],
        ["Source: the till"],
    ]
    source = files.workbook(A=[[None, *row] for row in rows])
    merge(source, "B1:E2", "B4:B6", "C4:C5", "D4:D5", "B8:E9")
    assert files.rows(source) == [
        ("North", date(2024, 1, 31), 5, 1),
        ("North", date(2024, 1, 31), None, 2),
        ("North", date(2024, 2, 1), 6, 3),
        ("South", date(2024, 2, 1), 7, 4),
    ]
    assert "D4, once" in files.backend.notes(source)[0]


def test_an_xls_file(files):
    book = xlwt.Workbook()
    sheet, broken = book.add_sheet("Sales"), book.add_sheet("Broken")
    for column, name in enumerate(["place", "day", "amount"]):
        sheet.write(0, column, name)
        broken.write(0, column, name)
    sheet.write_merge(1, 2, 0, 0, "Café")
    for row, amount in ((1, 1 / 3), (2, -12)):
        sheet.write(row, 1, date(2024, 1, row), xlwt.easyxf(num_format_str="DD/MM/YY"))
        sheet.write(row, 2, amount)
    broken.write(1, 0, "Inn")
    broken.row(1).set_cell_error(2, "#DIV/0!")
    book.save(files.folder / "old.xls")
    good, bad = tables_in(files.folder)
    assert files.rows(good) == [("Café", date(2024, 1, 1), 1 / 3), ("Café", date(2024, 1, 2), -12)]
    with pytest.raises(InputError, match="C2 holds the error #DIV/0!"):
        files.rows(bad)


def test_an_xls_formula_with_no_result_is_refused(files):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    for row, cells in enumerate([("place", "n"), ("", 2), ("Inn", xlwt.Formula("B2*2"))]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(files.folder / "old.xls")
    with pytest.raises(InputError, match="B3: the formula has no saved result"):
        files.rows(files.source("old.xls"))


def test_other_formats_under_the_name_xls(files):
    assert files.rows(files.save("k\tn\na\t1\n", "text.xls")) == [("a", 1)]
    files.workbook(A=[["k", "n"], ["b", 2]])
    (files.folder / "book.xlsx").rename(files.folder / "book.xls")
    assert files.rows(files.source("book.xls")) == [("b", 2)]
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        files.rows(files.save(b"\xd0\xcf\x11\xe0 cut short", "cut.xls"))

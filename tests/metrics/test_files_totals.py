import random

import openpyxl
import pytest
from openpyxl.worksheet.table import Table

from greenbook.core.errors import InputError

pytestmark = pytest.mark.slow


def csv(rows):
    """Rows are split by bars. A star marks one that is not data."""
    return rows.replace("*", "").replace("|", "\n") + "\n"


SHEETS = {
    "below": "r,p,v|East,a,5|East,b,7|*East,Total,12|West,a,1|*West,Total,1|*Total,,13",
    "one group only": "r,p,v|East,a,5|East,b,7|*East,Total,12|West,a,1|West,b,3",
    "above": "r,p,v|*Grand total,,16|*East total,,12|East,a,5|East,b,7|*West total,,4|W,a,1|W,b,3",
    "nested": "r,c,p,v|E,x,a,1|E,x,b,2|*,,Subtotal,3|E,y,a,4|E,y,b,4|*,,Subtotal,8|*E total,,,11"
    "|W,z,a,2|W,z,b,7|*,,Subtotal,9|*W total,,,9|*Grand Total,,,20",
    "one column": "k,v|a,1|b,2|*Subtotal,3|c,4|d,5|*Subtotal,9|*Total,12",
    "unlabelled": "r,p,v|East,a,5|East,b,7|*East,,12|West,a,1|West,b,3|*West,,4|*,,16",
    "outline": "r,p,v|*East,,12|,a,5|,b,4|,c,3|*West,,4|,a,1|,b,3",
    "label last": "v,r,p|5,E,a|7,E,b|*12,E,Summe|1,W,a|2,W,b|*3,W,Summe",
    "among prices": "p,price,v|a,2,5|b,3,7|*,Total,12",
    "commas": "r;p;v|O;a;1.000,5|O;b;2,25|*O;Gesamt;1.002,75|W;a;1|W;b;2|*W;Gesamt;3",
    "rounded": "r,p,v|E,a,33.3|E,b,33.3|E,c,33.3|*E,合計,100.0",
    "with a rate": "r,rate,v|a,0.5,10|b,0.7,30|*Total,0.65,40|*Average,0.6,20",
    "world": "c,v|Chad,4|*World,15|Peru,5|Fiji,6",
    "world by year": "c,code,year,v|Chad,TCD,2019,4|Chad,TCD,2020,5|*World,WLD,2019,9"
    "|*World,WLD,2020,12|Zambia,ZMB,2019,5|Zambia,ZMB,2020,7",
    "any name by year": "c,year,v|"
    + "|".join(
        f"*Benelux,{y},{y - 1990}|BE,{y},{y - 1999}|NL,{y},8|LU,{y},1" for y in (2001, 2002, 2003)
    ),
    "margins": "sex,age,v|*All,All,10|*All,young,4|*All,old,6|*F,All,3|F,young,1|F,old,2"
    "|*M,All,7|M,young,3|M,old,4",
    "firm and total": "firm,land,v|BP,UK,4|Total,FR,5|Eni,IT,2|*Grand total,,11",
    "firm by chance": "firm,land,v|BP,UK,1|Eni,IT,2|Total,FR,3",
    "firm in the middle": "firm,v|BP,1|Eni,2|Total,3|Shell,9",
    "names": "p,kind,v|Total Care,soap,3|All Stars,shoe,1|World,news,2|Mint,soap,6",
    "empty by chance": "r,p,v|E,a,1|E,b,2|E,,3|W,a,4|W,b,1",
    "notes": "r,p,v|E,a,1|E,b,2|*Total,,3|*|*Source:,the till|*Figures are rough, and may change",
    "after the total": "r,p,v|E,a,1|E,b,2|*Total,,3|*Confidential",
    "after a caption": "r,p,v|E,a,1|E,b,2|*Source: the till|*Confidential",
    "stamp": "r,p,v|E,a,1|E,b,2|*Exported,2024-03-01",
}


@pytest.mark.parametrize("kind", SHEETS)
def test_only_the_rows_of_data_are_read(files, kind):
    lines = SHEETS[kind].split("|")
    data = [line for line in lines if not line.startswith("*")]
    source, clean = files.save(csv(SHEETS[kind])), files.save(csv("|".join(data)), "clean.csv")
    files.save("totals: keep", "clean.csv.format.yaml")
    assert files.rows(source) == files.rows(clean)
    assert len(files.rows(source)) == len(data) - 1
    assert bool(files.backend.notes(source)) == (data != lines)


@pytest.mark.parametrize(
    ("rows", "line", "data"),
    [
        ("r,p,v|E,a,5|E,b,7|Total,,40", 4, 2),
        ("r,p,v|E,a,5|E,b,7|E,Total,12|W,a,1|W,b,2|W,Total,3|N,a,1|N,b,1|N,Total,9", 10, 6),
        ("c,year,v|Chad,2019,4|Peru,2019,5|World,2019,700", 4, 2),
        ("c,v|BE,1204|NL,3310|LU,77|Benelux,4591", 5, 3),
    ],
)
def test_two_readings_are_refused_until_a_setting_decides(files, rows, line, data):
    source = files.save(csv(rows))
    with pytest.raises(InputError, match=f"line {line}: .*sum of.*totals: drop"):
        files.rows(source)
    files.save("totals: drop", "sales.csv.format.yaml")
    assert len(files.rows(source)) == data
    files.save("totals: keep\n", "sales.csv.format.yaml")
    assert len(files.rows(source)) == rows.count("|")


@pytest.mark.parametrize("seed", range(15))
def test_small_random_numbers_lose_no_row(files, seed):
    dice = random.Random(seed)
    firms = ["BP", "Eni", "Shell", "Total" if seed % 3 else ""]
    rows = [f"{f},{y},{dice.randint(0, 4)}" for y in range(2019, 2024) for f in firms]
    assert len(files.rows(files.save(csv("|".join(["firm,year,v", *rows]))))) == len(rows)


def test_totals_in_a_large_table(files):
    rows = [f"r{r},{p},{v}" for r in range(1500) for p, v in (("a", r), ("b", 2), ("Sum", r + 2))]
    source = files.save(csv("|".join(["r,p,v", *rows, f"Total,,{sum(range(1500)) + 3000}"])))
    assert files.rows(source, "count(*)") == [(3000,)]


def sheet(files, rows, *, tables=(), merged=(), totals=None):
    source = files.workbook(A=rows)
    book = openpyxl.load_workbook(source.place)
    for index, ref in enumerate(tables):
        book.active.add_table(Table(displayName=f"T{index}", ref=ref, totalsRowCount=totals))
    for ref in merged:
        book.active.merge_cells(ref)
    book.save(source.place)
    return source


def test_only_a_declared_table_is_read(files):
    rows = [["Rate", 3], ["k", "v"], ["a", 1, None, "aside"], ["b", 2], ["Most", 2], [], ["Aim", 9]]
    source = sheet(files, [[None, *row] for row in rows], tables=["B2:C5"], totals=1)
    assert files.rows(source) == [("a", 1), ("b", 2)]
    assert "'Rate 3' and 3 more" in files.backend.notes(source)[0]


def test_data_that_touches_a_table_and_two_tables_are_refused(files):
    rows = [["k", "v"], ["a", 1], ["b", 2], ["k", "v"], ["c", 3]]
    with pytest.raises(InputError, match="row 3 looks like data"):
        files.rows(sheet(files, rows[:3], tables=["A1:B2"]))
    with pytest.raises(InputError, match="several tables"):
        files.rows(sheet(files, rows, tables=["A1:B3", "A4:B5"]))


def test_a_merged_amount_counts_once_and_a_year_or_price_fills_its_rows(files):
    rows = [["item", "year", "price", "fee"], ["a", 2024, 3, 2000], ["b"], ["c"]]
    source = sheet(files, rows, merged=["B2:B4", "C2:C4", "D2:D4"])
    assert files.rows(source) == [("a", 2024, 3, 2000), ("b", 2024, 3, None), ("c", 2024, 3, None)]


def test_an_amount_merged_over_columns_of_numbers_is_refused(files):
    rows = [["k", "east", "west"], ["a", 1, 2], ["b", 9]]
    with pytest.raises(InputError, match="B3: a number is merged over several columns"):
        files.rows(sheet(files, rows, merged=["B3:C3"]))

from datetime import UTC, date, datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sqlglot import exp

from greenbook.core.errors import InputError
from greenbook.metrics import ConnectionManager, DataError, MetricCompute, SpecCache
from greenbook.metrics.sources.files.discovery import tables_in
from greenbook.metrics.specs.source import parse_source


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "team=a" / "it's [my] data"  # above the source, so it is no partition
    folder.mkdir(parents=True)
    return folder


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def read(folder, text, columns="*", where="true"):
    source = parse_source(text, folder)
    with ConnectionManager() as manager:
        backend = manager.backend_for(source)
        query = exp.select(columns).from_(backend.table(source)).where(where).order_by("n")
        return backend.run(query).to_pydict()


@pytest.mark.parametrize("writer", ["arrow", "duckdb"])
def test_what_a_writer_partitioned_comes_back(folder, writer):
    rows = pa.table(
        {
            "n": [1, 2, 3],
            "day": [date(2024, 1, 31), date(2024, 2, 1), None],
            "Sales Region": ["a/b=c 100%+é", "NA", None],
            "store": [7, -1, None],
            "paid": [True, False, None],
            "at": [datetime(2024, 1, 31, 21, 30)] * 3,
            "instant": [datetime(2024, 1, 31, 21, 30, tzinfo=UTC)] * 3,
        }
    )
    keys = rows.column_names[1:]
    if writer == "arrow":
        pq.write_to_dataset(rows, folder / "sales", partition_cols=keys)
    else:
        with duckdb.connect() as db:
            db.from_arrow(rows).write_parquet(str(folder / "sales"), partition_by=keys)
    for text in ("sales", "sales/", "sales/**/*.parquet"):
        assert read(folder, text) == rows.to_pydict()
    assert tables_in(folder) == tables_in(folder / "sales") == [parse_source("sales", folder)]


@pytest.mark.parametrize(
    ("key", "written", "expected"),
    [
        ("month", ["01", "12"], [1, 12]),
        ("zip", ["01234", "12345"], ["01234", "12345"]),
        ("state", ["01", "12"], ["01", "12"]),
        ("version", ["1.1", "1.10"], ["1.1", "1.10"]),
        ("rate", ["0.5", "1.0"], [0.5, 1.0]),
        ("day", ["2024-02-29", "2023-02-29"], ["2024-02-29", "2023-02-29"]),
        ("code", ["1", "x"], ["1", "x"]),
        ("share", ["50%", "a%E9"], ["50%", "a%E9"]),
    ],
)
def test_a_partition_is_text_unless_another_type_loses_nothing(folder, key, written, expected):
    for n, value in enumerate(written):
        save(folder / f"t/{key}={value}/0.parquet", n=[n])
    assert read(folder, "t")[key] == expected


def test_a_glob_keeps_the_files_own_columns_and_gains_the_rest(folder):
    save(folder / "t/year=2024/Region=eu/0.parquet", n=[1], region=["Europe"])
    expected = {"n": [1], "region": ["Europe"], "year": [2024]}
    for text in ("t/*/*/*.parquet", "t/year=2024/*/*.parquet", "t/year=2024/Region=eu/0.parquet"):
        assert read(folder, text) == expected
    save(folder / "t/loose.parquet", n=[2], region=["Asia"])
    assert read(folder, "t/**/*.parquet", "region") == {"region": ["Europe", "Asia"]}
    with pytest.raises(InputError, match=r"loose\.parquet has no column 'year'"):
        read(folder, "t/**/*.parquet", "year")


def test_only_finished_files_count_and_a_new_one_is_seen(folder):
    save(folder / "t.parquet/year=2023/000000_0", n=[1])
    save(folder / "t.parquet/_temporary/0/year=2023/part-0.parquet", n=[9])
    (folder / "t.parquet/_SUCCESS").touch()
    (folder / "t.parquet/latest").symlink_to("year=2023")
    (folder / "t.parquet/year=2023/.000000_0.crc").write_text("x")
    (folder / "specs.yaml").write_text(
        "metric: {name: total, source: t.parquet, numerator: SUM(n), where: year > 2000}"
    )
    with ConnectionManager() as manager:
        engine = MetricCompute(SpecCache.from_folder(folder), manager)
        assert engine.compute("total").to_pyarrow()["metric_value"].to_pylist() == [1]
        save(folder / "t.parquet/year=2024/part-0.parquet", n=[2])
        assert engine.compute("total").to_pyarrow()["metric_value"].to_pylist() == [3]


def test_a_filter_on_a_partition_skips_the_other_files(folder):
    for year in (2023, 2024):
        save(folder / f"t/year={year}/0.parquet", n=[year])
    damaged = folder / "t/year=2023/0.parquet"
    damaged.write_bytes(b"PAR1" + b"\xff" * 20 + damaged.read_bytes()[24:])  # its footer is whole
    assert read(folder, "t", where="year = 2024") == {"n": [2024], "year": [2024]}
    with pytest.raises(DataError, match="failed"):
        read(folder, "t")


def test_a_folder_that_is_not_one_table_is_refused(folder):
    save(folder / "shop/orders.parquet", n=[1], total=[2])
    save(folder / "shop/people.parquet", n=[1], name=["a"])
    assert tables_in(folder) == []
    save(folder / "delta/part-0.parquet", n=[1])
    (folder / "delta/_delta_log").mkdir()
    (folder / "empty").mkdir()
    for text, reason in [
        ("shop", "not one table"),
        ("delta", "Delta Lake"),
        ("empty", "no Parquet files"),
        ("shops/", "Did you mean 'shop'"),
        ("shops", "not a source"),
    ]:
        with pytest.raises(InputError, match=reason):
            read(folder, text)

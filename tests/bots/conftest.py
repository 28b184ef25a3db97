from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from greenbook import QueryBot, SpecCache
from greenbook.metrics.sources.files import convert as files
from greenbook.metrics.sources.files.sidecar import sidecars
from tests.support.provider import MODELS

SPECS = """
metric:
  name: revenue
  description: Money earned
  source: sales.csv
  numerator: SUM(amount)
  timestamp_col: day
  entities: [customer]
  format: currency:USD
---
metric:
  name: roas
  description: Revenue for each dollar spent
  source: sales.csv
  numerator: SUM(amount)
  denominator: SUM(spend)
  timestamp_col: day
  format: ratio
---
slice: {name: country, where: country}
---
slice: {name: industry, where: industry}
"""
TODAY = date(2024, 4, 10)


_converted = {}


@pytest.fixture(autouse=True)
def _each_csv_parsed_once(monkeypatch):
    """Most tests here write the same few files, and parsing them took a third of their time."""
    convert = files.convert

    def remembered(path, sheet, scratch, connection):
        if path.suffix != ".csv" or sheet or sidecars(path):
            return convert(path, sheet, scratch, connection)
        if (content := path.read_bytes()) in _converted:
            part, rows = _converted[content]
            (parquet := scratch / "rows.parquet").write_bytes(rows)
            return replace(part, label=str(path), parquet=str(parquet))
        part = convert(path, sheet, scratch, connection)
        if not (part.notes or any(column.problem for column in part.columns)):  # they name the file
            _converted[content] = part, Path(part.parquet).read_bytes()
        return part

    monkeypatch.setattr(files, "convert", remembered)


@pytest.fixture
def sales(tmp_path):
    """600 customers with one sale each, in February and March 2024."""
    rows = [
        f"2024-0{2 + n % 2}-{1 + n % 28:02},c{n},{['UK', 'USA', 'India'][n % 3]},"
        f"{'SaaS' if n % 5 else 'Retail'},{100 + n},{20 + 30 * (n % 2)}"
        for n in range(600)
    ]
    folder = tmp_path / "catalog"
    folder.mkdir()
    (folder / "sales.csv").write_text(
        "\n".join(["day,customer,country,industry,amount,spend", *rows])
    )
    (folder / "specs.yaml").write_text(SPECS)
    return folder


@pytest.fixture
def query_bot(sales, provider, monkeypatch, tmp_path):
    """Makes a QueryBot on the real SDKs, whose model the `provider` plays."""
    for name, value in {**provider.env, "GREENBOOK_HOME": str(tmp_path / "home")}.items():
        monkeypatch.setenv(name, value)

    def make(model=MODELS["chat"], **options):
        options = {"direct": False, "today": TODAY, "ibis": False} | options
        return QueryBot(model=model, spec_cache=SpecCache.from_folder(sales), **options)

    return make

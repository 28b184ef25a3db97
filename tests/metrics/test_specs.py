from dataclasses import replace

import pytest

from greenbook.metrics import SpecCache, SpecError, UnknownNameError
from greenbook.metrics.calendar import Calendar
from greenbook.metrics.specs.files import parse_specs
from greenbook.metrics.specs.model import Frame, TimeSpan
from greenbook.metrics.specs.source import Source

REVENUE = """\
metric:
  name: revenue
  source: sales.csv
  numerator: SUM(amount)
"""


def derived(name, expression):
    return f"metric:\n  name: {name}\n  expression: {expression}\n"


def test_the_example_catalog_loads_by_folder_and_by_paths(shared_data):
    specs = shared_data / "ads" / "specs"
    cache = SpecCache.from_yaml(
        metric_paths=str(specs / "metrics"),
        slice_paths=list((specs / "slices").iterdir()),
        segment_paths=specs / "segments",
    )
    assert cache.specs == SpecCache.from_folder(specs).specs
    assert cache.get_metric("CTR").denominator == "SUM(impressions)"
    assert cache.get_slice("region_by_type").cross_product == ("region", "campaign_type")
    assert cache.get_segment("company").columns == ("company",)


def test_every_scalar_stays_text():
    names = ["NO", "on", "007", "1e3", "null", "2024-01-01", "1:30"]
    values = "".join(f"    - {{name: {name}, where: true}}\n" for name in names)
    spec = SpecCache.from_string(f"slice:\n  name: off\n  values:\n{values}").get_slice("off")
    assert [value.name for value in spec.values] == names


def test_names_and_aliases_are_found_in_any_case():
    cache = SpecCache.from_string(segment_yaml=[REVENUE + "  aliases: [Net Sales]\n"])
    assert cache.get_metric("net sales") is cache.get_metric("REVENUE")
    assert cache.find("slice", "revenue") is None
    with pytest.raises(UnknownNameError, match="Did you mean 'revenue'"):
        cache.get_metric("revenu")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("duckdb://a.duckdb/t", ("duckdb", "a.duckdb", "t")),
        ("duckdb://dir/a.duckdb/t", ("duckdb", "dir/a.duckdb", "t")),
        ("duckdb:///abs/a.duckdb/t", ("duckdb", "/abs/a.duckdb", "t")),
        ("postgres://public/t", ("postgres", "public", "t")),
        ("spark://default/t", ("spark", "default", "t")),
        ("../data/*.csv.gz", ("file", "{}/data/*.csv.gz", "")),
        ("book.xlsx#Q1 #2", ("file", "{}/specs/book.xlsx", "Q1 #2")),
        ("no#1.PARQUET", ("file", "{}/specs/no#1.PARQUET", "")),
    ],
)
def test_sources(tmp_path, text, expected):
    (spec,) = parse_specs(REVENUE.replace("sales.csv", repr(text)), tmp_path / "specs" / "a.yaml")
    kind, place, table = expected
    assert spec.source == Source(kind, place.format(tmp_path.resolve()), table)


@pytest.mark.parametrize(
    ("lines", "frame"),
    [
        ("running: true", Frame(running="all")),
        ("running: year", Frame(running="year")),
        (
            "rolling: 3 months\n  shift: 1 week",
            Frame(None, TimeSpan(3, "month"), TimeSpan(1, "week")),
        ),
    ],
)
def test_frames(lines, frame):
    assert parse_specs(f"{REVENUE}  {lines}")[0].frame == frame


def test_specs_can_share_keys_through_an_anchor():
    text = "metric: {<<: &s {source: a.csv}, name: n, numerator: COUNT(*), denominator: }"
    (spec,) = parse_specs(text)
    assert (spec.source.kind, spec.denominator) == ("file", None)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (REVENUE + "  denominater: SUM(a)", 5, "Did you mean 'denominator'"),
        (REVENUE.replace("metric", "metrik"), 1, "Did you mean 'metric'"),
        (REVENUE + "  numerator: SUM(b)", 5, "on line 4 already"),
        (REVENUE + REVENUE, 5, "---"),
        (f"{REVENUE}---\n{REVENUE.replace('revenue', 'Revenue')}", 7, "duplicate"),
        (f"{REVENUE}---\n{derived('b', 'revenue')}  aliases: revenue", 9, "duplicate"),
        (f"{REVENUE}---\n{derived('b', 'revenu * 2')}", 8, "Did you mean 'revenue'"),
        (f"{derived('a', 'b')}---\n{derived('b', 'a + 1')}", 3, "a -> b -> a"),
        (derived("a", "a"), 3, "a -> a"),
        (derived("a", "b") + "  source: a.csv", 4, "Remove this line"),
        (REVENUE.replace("SUM(amount)", "amount"), 4, "does not aggregate"),
        (REVENUE + "  where: a IN (SELECT 1)", 5, "subquery"),
        (REVENUE + "  format: percent", 5, "Did you mean 'percentage'"),
        (REVENUE + "  rolling: 0 months", 5, "as in 3 months"),
        (REVENUE + "  running: yearly", 5, "Did you mean 'year'"),
        (REVENUE + "  where: [a, b]", 5, "one piece of text"),
        (REVENUE.replace("sales.csv", "duckbd://a/b"), 3, "Did you mean 'duckdb'"),
        (REVENUE.replace("sales.csv", "duckdb://sales"), 3, "duckdb://FILE/TABLE"),
        (REVENUE.replace("sales.csv", "sales"), 3, "not a source"),
        (REVENUE.replace("  source: sales.csv\n", ""), 2, "needs `source`"),
        (REVENUE + " format: [", 5, "not valid YAML"),
        ("metric:\nname: a", 2, "no key"),
        ("slice:\n  name: None\n  where: a", 2, "another name"),
        ("slice:\n  name: a|b\n  where: a", 2, "cannot name"),
        ("slice:\n  name: a\n  values:\n  - name: (other)\n    where: a", 4, "another name"),
        ("slice:\n  name: a\n  where: a\n  cross_product: [b, c]", 4, "exactly one"),
        ("slice:\n  name: a\n  cross_product: [b, c]", 3, "no slice 'b'"),
        ("settings:\n  week_start: mondy", 2, "Did you mean 'monday'"),
        ("settings: {}\n---\nsettings: {}", 3, "Keep one"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, text, line, words):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(SpecError) as caught:
        SpecCache.from_folder(tmp_path)
    assert str(caught.value).startswith(f"{tmp_path / 'a.yaml'}:{line}: ")
    assert words in str(caught.value)


def test_a_folder_passes_over_what_is_not_a_spec(tmp_path):
    for name, text in {
        "deep/er/a.yml": REVENUE,
        "settings.yaml": "settings: {week_start: tue, fiscal_year_start: 4, time_zone: Asia/Tokyo}",
        "connections.yaml": "metric: broken",
        ".old/a.yaml": REVENUE,
        "compose.yaml": "services:\n  web: {image: x}\nsettings: {debug: on}",
        "template.yaml": "{{ if .Values }}: [",
        "empty.yaml": "",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    cache = SpecCache.from_folder(tmp_path)
    assert (list(cache.metrics), cache.folder) == (["revenue"], tmp_path)
    assert cache.calendar == Calendar(1, 4, "Asia/Tokyo")
    with pytest.raises(SpecError, match="'services' is no key"):
        SpecCache.from_yaml(tmp_path / "compose.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_are_read_however_they_were_saved(tmp_path, encoding):
    text = f"{REVENUE}  description: Café sales in €\n".replace("\n", "\r\n")
    (tmp_path / "a.yaml").write_bytes(text.encode(encoding))
    assert SpecCache.from_folder(tmp_path).get_metric("revenue").description == "Café sales in €"


def test_changes_are_checked_and_all_or_nothing():
    cache = SpecCache.from_string([REVENUE, derived("b", "revenue"), derived("c", "B + revenue")])
    before, revenue = cache.specs, cache.get_metric("revenue")
    assert [spec.name for spec in cache.dependents(revenue)] == ["b", "c"]
    for change, words in [
        (lambda: cache.add(replace(revenue, name="new"), revenue), "duplicate"),
        (lambda: cache.update(replace(revenue, numerator="1; 2")), "second statement"),
        (lambda: cache.update(parse_specs(derived("b", "c"))[0]), "cycle"),
        (lambda: cache.remove(revenue), "used by b, c"),
    ]:
        with pytest.raises(SpecError, match=words):
            change()
        assert cache.specs == before
    cache.remove(cache.get_metric("c"))
    cache.update(replace(revenue, aliases=("sales",)))
    cache.add(*parse_specs(derived("d", "sales")))
    assert list(cache.metrics) == ["revenue", "b", "d"]


def test_reload_follows_the_files_unless_they_are_broken(tmp_path):
    cache = SpecCache.from_folder(tmp_path)
    (tmp_path / "a.yaml").write_text(REVENUE)
    cache.reload()
    (tmp_path / "b.yaml").write_text(derived("b", "missing"))
    with pytest.raises(SpecError):
        cache.reload()
    assert list(cache.metrics) == ["revenue"]

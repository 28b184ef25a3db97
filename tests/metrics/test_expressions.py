import duckdb
import pytest
from sqlglot import exp

from greenbook.metrics import QueryError
from greenbook.metrics.specs.expressions import parse_aggregate, parse_condition, parse_formula


@pytest.mark.parametrize(
    "text",
    [
        "a IN (1, 2) AND NOT b BETWEEN 3 AND 4",
        "s ILIKE '%X%' OR s IS NULL",
        "s = 'a;b -- c' OR s <> 'it''s'",
        "CASE WHEN a % 2 = 1 THEN b ELSE -b END > 0",
        "EXTRACT(YEAR FROM d) = 2024 AND date_part('month', d) = 3",
        "date_trunc('month', d) + INTERVAL 1 DAY < DATE '2025-01-01'",
        "d < current_date AND dayname(d) = 'Friday'",
        "TRY_CAST(s AS DECIMAL(10, 2)) IS NULL",
        "regexp_matches(lower(s) || 'y', '^x')",
        "coalesce(nullif(a, 1), b) // 2 = round(abs(b) / 2)",
        "a IS DISTINCT FROM b",
        "show = 1 AND comment = 2",
    ],
)
def test_a_condition_means_what_duckdb_makes_of_it(text):
    row = "1 a, 6 b, 'x' s, DATE '2024-03-01' d, 1 \"show\", 2 \"comment\""
    original = text.replace("show", '"show"')
    ours = parse_condition(text).sql("duckdb")
    with duckdb.connect() as database:
        assert database.execute(f"SELECT {ours}, {original} FROM (SELECT {row})").fetchone() == (
            True,
            True,
        )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("SELECT 1", "subquery"),
        ("a IN (SELECT a FROM t)", "subquery"),
        ("a = (FROM t)", "subquery"),
        ("EXISTS (SELECT 1)", "subquery"),
        ("a = ANY (SELECT 1)", "subquery"),
        ("a IN t", "IN without a list"),
        ("a = 1; DROP TABLE t", "second statement"),
        ("a = 1) OR (b = 2", "not one expression"),
        ("a, b", "not"),
        ("read_csv('x.csv') IS NULL", "read_csv"),
        ("read_parquet('x') IS NULL", "read_parquet"),
        ("\"READ_TEXT\"('x') IS NULL", "READ_TEXT"),
        ("s.getenv() = ''", "qualified"),
        ("unnest([1]) = 1", "not allowed"),
        ("range(3) = a", "not allowed"),
        ("generate_series(1, 3) = a", "not allowed"),
        ("random() < 0.5", "not allowed"),
        ("current_user = s", "not allowed"),
        ("version() = s", "not allowed"),
        *(
            (f"{name}('x') IS NULL", name)
            for name in (
                *("getenv", "current_setting", "getvariable", "nextval", "sleep_ms", "query"),
                *("pg_read_file", "pg_sleep", "set_config", "lo_import", "query_to_xml"),
                *("reflect", "java_method", "input_file_name", "identifier"),
            )
        ),
        ("a = ?", "placeholder"),
        ("a = $name", "placeholder"),
        ("#1 = 1", "placeholder"),
        ("t.a = 1", "qualified"),
        ("coalesce(*) = 1", "outside COUNT"),
        ("COLUMNS('a') > 1", "columns"),
        ("s::regclass IS NULL", "type"),
        ("date_trunc('day'', d) --', d) = d", "not allowed"),
        ("d > d - INTERVAL '1'' --' DAY", "not allowed"),
        ("unit price", "double quotes"),
        ("SUM(a) > 1", "about one row"),
        ("mean(a) > 1", "about one row"),
        ("a = 'open", "not a valid expression"),
        (" ", "empty"),
        pytest.param("(" * 5000 + "a" + ")" * 5000, "brackets|deeply", id="brackets"),
        pytest.param("a" + " + a" * 5000, "too deeply", id="chain"),
        pytest.param("a" * 60_000, "characters long", id="length"),
    ],
)
def test_a_condition_is_an_expression_and_nothing_more(text, reason):
    with pytest.raises(QueryError, match=reason):
        parse_condition(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("COUNT(*) FILTER (WHERE a > 1)", 2),
        ("SUM(a) - MAX(a)", 3),
        ("COUNT(DISTINCT a % 2)", 2),
        ("mean(a) * 2", 4),
        ("product(a)", 6),
        ("percentile_cont(0.5) WITHIN GROUP (ORDER BY a)", 2),
    ],
)
def test_aggregates(text, expected):
    query = f"SELECT {parse_aggregate(text).sql('duckdb')} FROM (VALUES (1), (2), (3)) t(a)"
    with duckdb.connect() as database:
        assert database.execute(query).fetchone() == (expected,)


@pytest.mark.parametrize(
    ("parse", "text", "reason"),
    [
        (parse_aggregate, "a + 1", "does not aggregate"),
        (parse_aggregate, "SUM(a) + b", "'b' outside"),
        (parse_aggregate, "SUM(AVG(a))", "inside an aggregate"),
        (parse_aggregate, "SUM(a) FILTER (WHERE b > mad(b))", "inside an aggregate"),
        (parse_aggregate, "SUM(a) OVER ()", "window"),
        (parse_aggregate, "LAG(a)", "window"),
        (parse_aggregate, "SUM(*)", "outside COUNT"),
        (parse_aggregate, "SUMM(a)", "Did you mean 'sum'"),
        (parse_aggregate, "SUM((SELECT 1))", "subquery"),
        (parse_formula, "SUM(revenue)", "aggregated already"),
        (parse_formula, "1 + 2", "names no metric"),
    ],
)
def test_aggregates_and_formulas_keep_to_their_level(parse, text, reason):
    with pytest.raises(QueryError, match=reason):
        parse(text)


def test_comments_are_dropped():
    assert parse_formula("/* net */ revenue - cost -- so far").sql() == "revenue - cost"


def test_each_caller_gets_a_tree_of_its_own():
    parse_aggregate("SUM(a)").set("this", exp.column("b"))
    tree = parse_aggregate("SUM(a)")
    assert (tree.sql(), tree.parent) == ("SUM(a)", None)

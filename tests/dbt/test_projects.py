"""Finding a project, its manifest and its connection, and the commands on it."""

import json
import os
import shutil
from importlib import import_module

import duckdb
import pytest
from metricflow.protocols.sql_client import SqlEngine

from greenbook import DefinitionBot, MetricCompute, QueryBot, SpecCache
from greenbook.agent import Status
from greenbook.core.errors import InputError
from greenbook.metrics.catalog.dbt.layer import _RENDERERS
from greenbook.metrics.dbt.compiler import preload

PROFILES = """
shop:
  target: "{{ env_var('SHOP_TARGET', 'dev') }}"
  outputs:
    dev: {type: duckdb, path: "{{ env_var('SHOP_FILE', 'db/data.duckdb') }}"}
    cloud: {type: snowflake, password: "{{ env_var('NOT_SET') }}"}
    server: {type: postgres, password: "{{ env_var('NOT_SET') }}"}
"""
METRICS = "metrics:\n  - {name: bookings, type: simple, type_params: {measure: bookings}}"
BOOKINGS = ("metrics", "compute", "bookings", "--format", "csv")


@pytest.fixture
def project(greenbook, bookings_folder):
    root = greenbook.cwd
    for folder in ("models", "target", "db"):
        (root / folder).mkdir()
    (root / "dbt_project.yml").write_text("name: shop\nprofile: shop")
    (root / "models/metrics.yml").write_text(METRICS)
    (root / "profiles.yml").write_text(PROFILES)
    shutil.copy(bookings_folder / "data.duckdb", root / "db")
    shutil.copy(bookings_folder / "semantic_manifest.json", root / "target")
    return root


def test_a_project_refuses_a_scope(project):
    with pytest.raises(InputError, match="dbt project has no access rules"):
        MetricCompute(SpecCache.from_folder(project), scope={"tenant": "acme"})


def change_manifest(project, name, **type_params):
    file = project / "target/semantic_manifest.json"
    manifest = json.loads(file.read_text())
    for model in manifest["semantic_models"]:
        for measure in model["measures"]:
            measure |= type_params if measure["name"] == name else {}
    next(each for each in manifest["metrics"] if each["name"] == name)["type_params"] |= type_params
    file.write_text(json.dumps(manifest))


@pytest.mark.slow
def test_list_compute_and_ask(greenbook, project):
    listed = greenbook.run("metrics", "list")
    assert (listed.stdout.count("\nmetric "), listed.stderr) == (113, "")
    assert "listing__country_latest" in listed.stdout
    flags = ("--by", "country_latest", "--top", "1", "--layout", "wide", "-C", "target")
    assert greenbook.run(*BOOKINGS, *flags).stdout.splitlines()[1].startswith("us,98")
    asked = greenbook.run("metrics", "ask", "-m", "mock", "bookings by country")
    assert "us 98" in asked.stdout
    assert "Used: bookings by listing__country_latest" in asked.stdout


@pytest.mark.slow
def test_a_project_loaded_ahead_is_not_used_once_its_manifest_changes(project):
    def bookings():
        engine = MetricCompute(SpecCache.from_folder(project))
        with engine.connections:
            return engine.compute("bookings").to_pyarrow()["metric_value"][0].as_py()

    preload(project)
    before = bookings()
    change_manifest(project, "bookings", expr="2")
    assert bookings() == 2 * before > 0


@pytest.mark.slow
def test_check_tries_each_metric_on_the_data(greenbook, project):
    change_manifest(project, "views", expr="no_such_column")
    checked = greenbook.run("metrics", "check")
    assert checked.status == 2
    assert "The metric 'views' fails." in checked.stdout
    assert "warning: The metric 'approximate_discrete_booking_value_p99'" in checked.stdout
    assert "'bookings'" not in checked.stdout


@pytest.mark.slow
def test_a_missing_stale_or_damaged_manifest_says_to_run_dbt_parse(greenbook, project):
    manifest = project / "target/semantic_manifest.json"
    later = manifest.stat().st_mtime + 5
    os.utime(project / "profiles.yml", (later, later))
    assert greenbook.run(*BOOKINGS).stderr == ""
    os.utime(project / "models/metrics.yml", (later, later))
    for command in (BOOKINGS, ("metrics", "ask", "-m", "mock", "bookings")):
        result = greenbook.run(*command)
        assert "287" in result.stdout
        assert (result.stdout + result.stderr).count("models/metrics.yml is newer") == 1
    for change in (lambda: manifest.write_text('{"metrics": ['), manifest.unlink):
        change()
        with pytest.raises(InputError, match="Run `dbt parse`"):
            SpecCache.from_folder(project)


@pytest.mark.slow
def test_a_new_manifest_is_followed_at_once(project):
    engine = MetricCompute(SpecCache.from_folder(project))
    with engine.connections:
        before = engine.compute("views").to_pyarrow()["metric_value"].to_pylist()
        change_manifest(project, "views", expr="10")
        after = engine.compute("views").to_pyarrow()["metric_value"].to_pylist()
    assert (before, after) == ([9], [90])


def value_of(engine, metric="bookings"):
    return engine.compute(metric).to_pyarrow()["metric_value"][0].as_py()


@pytest.mark.slow
def test_an_open_chat_names_a_manifest_that_has_become_stale(project):
    bot = QueryBot("test", SpecCache.from_folder(project), ibis=False)
    with bot.catalog.connections:
        assert "newer" not in bot.ask_sync("bookings").narrative
        (project / "models/metrics.yml").write_text(f"{METRICS}\n")
        assert "models/metrics.yml is newer" in bot.ask_sync("bookings").narrative
        bot.spec_cache.add_alias("metric", "bookings", "stays")
        change_manifest(project, "bookings", expr="2")
        answer = bot.ask_sync("stays").narrative
    assert "574" in answer
    assert "newer" not in answer


@pytest.mark.slow
def test_a_hidden_metric_serves_only_as_an_input(project):
    change_manifest(project, "bookings", is_private=True)
    engine = MetricCompute(SpecCache.from_folder(project))
    with engine.connections:
        assert "bookings" not in engine.specs.metrics
        assert value_of(engine, "bookings_per_booker") > 0
        with pytest.raises(InputError, match="no metric 'bookings'"):
            value_of(engine)


@pytest.mark.slow
def test_dotenv_chooses_the_target_as_it_does_for_dbt(project, monkeypatch):
    (project / "prod").mkdir()
    with duckdb.connect(shutil.copy(project / "db/data.duckdb", project / "prod")) as database:
        database.execute("INSERT INTO fct_bookings FROM fct_bookings")
    engine = MetricCompute(SpecCache.from_folder(project))
    with engine.connections:
        assert value_of(engine) == 287
        (project / ".env").write_text("STAGE=prod\nexport SHOP_FILE=${STAGE}/data.duckdb # live")
        assert value_of(engine) == 574
        assert "SHOP_FILE" not in os.environ
    for version, stage, expected in (
        ("1.11.3", None, 287),
        ("1.12.0", None, 574),
        ("2.0", "db", 287),
    ):
        metadata = {"metadata": {"dbt_version": version}}
        (project / "target/manifest.json").write_text(json.dumps(metadata))
        if stage:
            monkeypatch.setenv("STAGE", stage)
        engine = MetricCompute(SpecCache.from_folder(project))
        with engine.connections:
            assert value_of(engine) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "machine", "month"),
    [
        (", settings: {TimeZone: America/New_York}", "UTC", "2020-01"),
        (", settings: {timezone: Asia/Tokyo}", "America/New_York", "2020-02"),
        ("", "America/Los_Angeles", "2020-01"),
        ("", "UTC", "2020-02"),
    ],
)
def test_months_are_those_of_the_connections_zone(project, monkeypatch, setting, machine, month):
    monkeypatch.setenv("TZ", machine)
    (project / "profiles.yml").write_text(
        f"shop: {{outputs: {{dev: {{type: duckdb, path: db/data.duckdb{setting}}}}}}}"
    )
    with duckdb.connect(project / "db/data.duckdb") as database:
        database.execute(
            "CREATE OR REPLACE TABLE fct_bookings AS "
            "SELECT * REPLACE (TIMESTAMPTZ '2020-02-01 02:00+00' AS ds) FROM fct_bookings"
        )
    engine = MetricCompute(SpecCache.from_folder(project))
    with engine.connections:
        (row,) = engine.compute("bookings", period_type="monthly").to_pyarrow().to_pylist()
    assert (str(row["period_start_date"])[:10], row["metric_value"]) == (f"{month}-01", 287)


def test_a_definition_cannot_hold_a_second_statement(project):
    change_manifest(project, "views", expr="1) AS views; COMMIT; SELECT (1")
    with pytest.raises(InputError, match="semicolon"):
        MetricCompute(SpecCache.from_folder(project)).compute("views").to_table()


@pytest.mark.slow
def test_greenbook_specs_in_a_dbt_project_are_still_the_catalog(greenbook, project):
    (project / "own.csv").write_text("x\n20\n22\n")
    (project / "own.yaml").write_text(
        "metric: {name: bookings, source: own.csv, numerator: SUM(x)}"
    )
    result = greenbook.run(*BOOKINGS)
    assert result.stdout.splitlines()[1].endswith(",42.0")
    assert f"use -C {project / 'target'}" in result.stderr
    assert ",287" in greenbook.run(*BOOKINGS, "-C", "target").stdout


@pytest.mark.slow
def test_another_warehouse_is_refused_but_its_sql_is_printed(greenbook, project):
    for target, reason in (("cloud", "only on DuckDB and Postgres"), ("server", "NOT_SET")):
        env = {"SHOP_TARGET": target}
        refused = greenbook.run(*BOOKINGS, env=env)
        assert refused.status == 2
        assert reason in refused.stderr
        printed = greenbook.run("metrics", "compute", "bookings", "--sql", env=env)
        assert "FROM main.fct_bookings" in printed.stdout


@pytest.mark.slow
def test_connections_yaml_comes_before_the_profile(greenbook, project):
    (project / "connections.yaml").write_text("duckdb: db/data.duckdb")
    assert ",287" in greenbook.run(*BOOKINGS, env={"SHOP_TARGET": "cloud"}).stdout


def test_the_profile_is_looked_for_where_dbt_looks(project, monkeypatch, tmp_path):
    def sql():
        return MetricCompute(SpecCache.from_folder(project)).compute("median_booking_value").sql

    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".dbt").mkdir()
    (project / "profiles.yml").rename(tmp_path / ".dbt/profiles.yml")
    assert "PERCENTILE_CONT" in sql()
    monkeypatch.setenv("DBT_TARGET", "cluod")
    with pytest.raises(InputError, match=r"no target 'cluod'\. Did you mean 'cloud'"):
        sql()
    monkeypatch.setenv("DBT_PROFILES_DIR", str(tmp_path))
    (tmp_path / "profiles.yml").write_text("shop: {password: 'hunter2")
    with pytest.raises(InputError, match="not valid YAML") as refusal:
        sql()
    assert "hunter2" not in str(refusal.value)


def test_definition_bot_says_that_it_edits_no_dbt_project(engine):
    response = DefinitionBot("test", engine.specs).chat_sync("Add a metric for the largest booking")
    assert response.status is Status.refused
    assert "dbt project, which Greenbook does not edit" in response.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("views by user home state latest", "By user home state latest: CA 6; WA 3."),
        ("bookings by home state latest", "CA 95; TX 53"),
        ("bookings in cote d'ivoire", "53"),
        ("top listing by booking value", "l3141592"),
        ("revenue mtd in February 2020", "shows the first of its daily values"),
        ("views by home state", "Did you mean one of these?"),
        ("views in CA", "Did you mean one of these?"),
    ],
)
def test_questions(engine, question, said):
    bot = QueryBot("mock", engine.specs, engine.connections, ibis=False)
    assert said in bot.chat_sync(question).narrative


@pytest.mark.parametrize("adapter", _RENDERERS)
def test_metricflow_has_the_internal_classes_that_we_load_by_name(adapter):
    """MetricFlow has no stable Python API, which is why it is capped at one minor version."""
    module, name = _RENDERERS[adapter]
    assert getattr(import_module(f"metricflow.sql.render.{module}"), name)()
    assert adapter.upper() in SqlEngine.__members__

"""Record what this version stores and offers:  .venv/bin/python -m scripts.record_release

Run it once for each release. tests/test_released.py holds every later version to the records.
"""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from greenbook import QueryBot, SpecCache, __version__
from tests.support.command import Greenbook
from tests.support.provider import MODELS, Provider, Reply
from tests.support.surface import documented, surface

ROOT = Path(__file__).parents[1]
SALES = "day,customer,country,amount\n2024-01-05,a,US,10\n2024-02-09,b,DE,30\n2024-03-01,a,US,20\n"
SPECS = """\
metric: {name: revenue, aliases: [sales], source: sales.csv, numerator: SUM(amount),
  timestamp_col: day, entities: [customer], format: "currency:USD", where: amount > 0}
---
metric: {name: ticket, source: sales.csv, numerator: SUM(amount), denominator: COUNT(*),
  timestamp_col: day, running: year}
---
metric: {name: lagged, expression: revenue / 2, rolling: 2 months, shift: 1 month}
---
slice: {name: country, where: country}
---
slice: {name: size, values: [{name: large, where: amount >= 20}]}
---
slice: {name: both, cross_product: [country, size]}
---
segment: {name: home, source: sales.csv, entity_id: customer, join_keys: [customer], where: country}
---
settings: {week_start: Sunday, fiscal_year_start: February, time_zone: Europe/Paris}
"""
TENANTS = """\
table: {name: sales, source: ../catalog/sales.csv, columns: [day, amount], access: customer = :who}
---
metric: {name: revenue, table: sales, numerator: SUM(amount), timestamp_col: day}
"""
REPORT = """\
report:
  title: Sales
  as_of: data
  panels:
    - ask: revenue in January 2024
    - query: {metrics: [revenue], days: March 2024}
    - {title: All, sql: SELECT sum(amount) + 1 AS more FROM sales}
"""
COMPUTE = [
    "revenue",
    "ticket",
    "lagged",
    "--by",
    "both",
    "--segment",
    "home",
    "--period",
    "monthly",
]


def record_logbook(greenbook, provider):
    (greenbook.cwd / "note.txt").write_text("The code word is 緑.")
    provider.script(
        Reply(thinking="hmm", tool_calls=[("read_file", {"path": "note.txt"})]),
        "It names a colour.",
        "An undone reply.",
        Reply("Half of a", end="length"),
    )
    flags = ("-m", MODELS["messages"], "-s", "Be brief.", "-T", "read_file", "-f", "note.txt")
    terminal = greenbook.terminal("--chat", "kept", *flags)
    for line in ("What is in the note?", "/pin", "Go on", "/retry", "/quit"):
        terminal.wait_for_prompt()
        terminal.line(line)
    terminal.exit_status()


def main():
    folder = ROOT / "tests" / "released" / __version__
    (catalog := folder / "catalog").mkdir(parents=True)  # fails rather than rewrite a record
    (catalog / "sales.csv").write_text(SALES)
    (catalog / "specs.yaml").write_text(SPECS)
    (tenants := folder / "tenants").mkdir()
    (tenants / "specs.yaml").write_text(TENANTS)
    (tenants / "report.yaml").write_text(REPORT)
    shutil.copy(ROOT / "examples" / "config.toml", folder)
    (folder / "surface.txt").write_text("\n".join(documented(surface(), ROOT)) + "\n")
    with tempfile.TemporaryDirectory() as scratch, Provider() as provider:
        greenbook = Greenbook(Path(scratch), provider)
        record_logbook(greenbook, provider)
        computed = greenbook.run("metrics", "compute", "-C", catalog, *COMPUTE, "--format", "json")
        expected = {
            "messages": greenbook.export("kept"),
            "compute": COMPUTE,
            "rows": json.loads(computed.stdout),
        }
        with closing(sqlite3.connect(greenbook.home / "logbook.db")) as db:
            db.execute("VACUUM INTO ?", (str(folder / "logbook.db"),))
        os.environ["GREENBOOK_HOME"] = str(greenbook.home)
        bot = QueryBot("mock", SpecCache.from_folder(catalog))
        bot.chat_sync("revenue in January 2024")
        greenbook.close()
    for name, content in (("expected", expected), ("history", bot.dump_history())):
        (folder / f"{name}.json").write_text(json.dumps(content, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()

"""The sets of questions, each with its catalog and a database for its own SQL."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb
from pyarrow import parquet

from benchmarks.questions.gyms import write_tables
from greenbook import ConnectionManager, QueryBot, SpecCache
from greenbook.bots.query.testing import Question, ask_all, read_questions
from tests.support.flights import flight_tables

HERE = Path(__file__).parent
HOTEL = HERE.parents[1] / "examples" / "hotel"


@dataclass(frozen=True)
class QuestionSet:
    name: str
    catalog: Path
    database: duckdb.DuckDBPyConnection
    today: date
    questions: list[Question]

    def ask(self, model, *, direct=True):
        """The true SQL runs on a database of its own, so it shares no fault with the engine."""
        specs = SpecCache.from_folder(self.catalog)
        with ConnectionManager.for_catalog(self.catalog) as connections:
            bot = QueryBot(model, specs, connections, direct=direct, today=self.today, ibis=False)
            return ask_all(bot, self.questions, lambda sql: self.database.execute(sql).fetchall())


def hotel():
    database = duckdb.connect()
    for name in ("bookings", "hotels"):
        database.read_csv(str(HOTEL / f"{name}.csv")).to_table(name)
    database.execute("CREATE VIEW b AS FROM bookings JOIN hotels ON hotel_id = id")
    database.execute("CREATE VIEW s AS FROM b WHERE status = 'stayed'")
    return _read("hotel", HOTEL, database)


def flights(folder):
    """The catalog and its data are written to `folder`."""
    database = duckdb.connect()
    for name in ("flights", "airlines"):
        parquet.write_table(flight_tables()[name], folder / f"{name}.parquet")
        database.register(name, flight_tables()[name])
    database.execute("CREATE VIEW f AS FROM flights JOIN airlines USING (carrier)")
    (folder / "specs.yaml").write_bytes((HERE / "flights_catalog.yaml").read_bytes())
    return _read("flights", folder, database)


def gyms(folder):
    """The catalog and its data are written to `folder`."""
    write_tables(folder)
    database = duckdb.connect()
    for path in folder.glob("*.csv"):
        database.read_csv(str(path)).to_table(path.stem)
    (folder / "specs.yaml").write_bytes((HERE / "gyms_catalog.yaml").read_bytes())
    return _read("gyms", folder, database)


def _read(name, catalog, database):
    written = read_questions(HERE / f"{name}.yaml")
    return QuestionSet(name, catalog, database, written.today, written.questions)

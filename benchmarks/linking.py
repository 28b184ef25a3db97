"""How long it takes to find a question's words among many values.

.venv/bin/python -m benchmarks.linking
"""

import random
import statistics
import tempfile
from pathlib import Path
from time import perf_counter

import pyarrow as pa
from pyarrow import parquet

from greenbook import ConnectionManager, SpecCache
from greenbook.bots.query.plain.reader import PlainQuestion
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.data.catalog import MAX_VALUES, Catalog

VALUES, ROUNDS = 100_000, 9
SPECS = """
metric: {name: revenue, source: sales.parquet, numerator: SUM(amount)}
---
slice: {name: customer, where: customer}
"""


def names():
    chance = random.Random(1)

    def word():
        return "".join(chance.choice("bcdfgklmnprstvz") + chance.choice("aeiou") for _ in range(4))

    return [f"{word()} {word()}".title() for _ in range(VALUES)]


def seconds(work, *arguments):
    began = perf_counter()
    work(*arguments)
    return perf_counter() - began


def link(question, catalog):
    return PlainQuestion(question, Vocabulary(catalog)).understood


def main():
    customers = names()
    questions = {
        "No value": "top 5 customers by revenue",
        "A value": f"revenue for {customers[777]}",
        "A misspelt value": f"revenue for {customers[777][:-1]}x",
        "An unknown word": "revenue for Atlantis",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = pa.table({"customer": customers, "amount": [1] * VALUES})
        parquet.write_table(table, folder / "sales.parquet")
        (folder / "specs.yaml").write_text(SPECS)
        with ConnectionManager.for_catalog(folder) as connections:
            catalog = Catalog(SpecCache.from_folder(folder), connections)
            link("revenue", catalog)
            first = seconds(link, questions["A value"], catalog)
            print("| Question | Linking | Reading the column | Ratio |\n|---|---:|---:|---:|")
            for kind, question in questions.items():
                link(question, catalog)
                rounds = [
                    (
                        seconds(link, question, catalog),
                        seconds(
                            lambda: catalog.engine.values(["customer"], "revenue", limit=MAX_VALUES)
                        ),
                    )
                    for _ in range(ROUNDS)
                ]
                own, read = map(statistics.median, zip(*rounds, strict=True))
                print(f"| {kind} | {own * 1000:.1f} ms | {read * 1000:.0f} ms | {own / read:.2f} |")
    print(f"\nThe first question with a value, which reads and indexes them: {first * 1000:.0f} ms")


if __name__ == "__main__":
    main()

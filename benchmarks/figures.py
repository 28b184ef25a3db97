"""How often the number check passes an invented figure, and rejects a true one.

    .venv/bin/python -m benchmarks.figures [TRIALS [SEED]]

Results have 3, 5, 50 or 600 shops with log-normal revenue, or 24 months. An invented figure is what
the same sentence would truly say of rows drawn at random, moved by up to 30%, so its size and
precision are plausible. One that is a right rounding of the true amount is drawn again.
"""

import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from greenbook.bots.query.figures import check_reply
from greenbook.data.request import QueryRequest
from greenbook.data.result import Facts, QueryResult
from greenbook.metrics import with_dimension_columns
from greenbook.metrics.analysis.layout import COLUMNS

SIZES = (3, 5, 50, 600, "24 months")
TRIALS_PER_RESULT = 10


def compact(digits):
    def write(value):
        value = float(f"{value:.{digits}g}")
        scale, letter = (1e6, "M") if value >= 1e6 else (1e3, "K") if value >= 1e3 else (1, "")
        return f"${value / scale:g}{letter}"

    return write


cents = "${:,.2f}".format


@dataclass(frozen=True)
class SentenceForm:
    sentence: str
    write: Callable[[float], str]
    amount: Callable[[float, float, list[float]], float] = lambda a, b, values: a

    def invent(self, values, chance):
        a, b = chance.sample(values, 2)
        amount = self.amount(a, b, values)
        if "{a}" not in self.sentence:  # a row's value may be passed off as the total or an extreme
            amount = chance.choice([amount, a])
        return self.write(amount * chance.uniform(0.7, 1.3))

    def roundings(self, amount):
        """Both `$2K` and `$2.3K` are right for 2,310."""
        coarse = (compact(digits)(amount) for digits in (1, 2, 3))
        return {self.write(amount), *coarse}


FORMS = {
    "Named row, `$12,345.67`": SentenceForm("{a} brought in {x}.", cents),
    "Named row, `$12.3K`": SentenceForm("Revenue for {a} was {x}.", compact(3)),
    "Named row, `$12K`": SentenceForm("{a} came to about {x}.", compact(2)),
    "Share, `3.9%`": SentenceForm(
        "{a} is {x} of the total.", "{:.1%}".format, lambda a, b, v: a / sum(v)
    ),
    "Difference, `$12.3K`": SentenceForm(
        "{a} was {x} {way} than {b}.", compact(3), lambda a, b, v: abs(a - b)
    ),
    "Relative change, `39%`": SentenceForm(
        "{a} was {x} {way} than {b}.", "{:.0%}".format, lambda a, b, v: abs(a / b - 1)
    ),
    "Ratio, `4.9x`": SentenceForm(
        "{a} made {x} as much as {b}.", "{:.1f}x".format, lambda a, b, v: a / b
    ),
    "The total, `$12K`": SentenceForm("Revenue came to {x}.", compact(2), lambda a, b, v: sum(v)),
    "The highest, `$12K`": SentenceForm(
        "The best of them made {x}.", compact(2), lambda a, b, v: max(v)
    ),
    "The lowest, `$12K`": SentenceForm("The lowest was {x}.", compact(2), lambda a, b, v: min(v)),
    "No row named, `$12,345.67`": SentenceForm("One of them made {x}.", cents),
    "No row named, `$12.3K`": SentenceForm("One of them made {x}.", compact(3)),
    "No row named, `$12K`": SentenceForm("One of them made {x}.", compact(2)),
}


def generated(size, chance):
    """A result, and its values by the words that name each row."""
    if isinstance(size, int):
        values = {f"shop{n}": round(chance.lognormvariate(10, 1), 2) for n in range(size)}
        keys = [("all_time", None, "shop", name) for name in values]
        keys.append(("all_time", None, "none", "all"))
        request = QueryRequest(metrics=["revenue"], breakdowns=["shop"])
    else:
        months = [f"{2024 + n // 12}-{n % 12 + 1:02}" for n in range(24)]
        values = {month: round(chance.lognormvariate(10, 0.3), 2) for month in months}
        keys = [("monthly", f"{month}-01 00:00:00", "none", "all") for month in months]
        request = QueryRequest(metrics=["revenue"], period="monthly")
    amounts = [*values.values(), sum(values.values())]
    rows = [
        (unit, start, None, None, "revenue", "currency:USD", name, label, "none", "all", amount)
        for (unit, start, name, label), amount in zip(keys, amounts, strict=False)
    ]
    table = pa.table(dict(zip(COLUMNS, zip(*rows, strict=True), strict=True)))
    facts = Facts(request=request, sql="")
    return QueryResult("result", with_dimension_columns(table, None), facts), values


def measure(name, size, trials, seed=0):
    """The parts of invented figures that passed, and of true ones that were rejected."""
    form, chance = FORMS[name], random.Random(f"{name} {size} {seed}")
    passed = rejected = 0
    for trial in range(trials):
        if trial % TRIALS_PER_RESULT == 0:
            result, by_name = generated(size, chance)
            values = list(by_name.values())
        a, b = chance.sample(list(by_name), 2)
        amount = form.amount(by_name[a], by_name[b], values)
        invented = true = form.write(amount)
        while invented in form.roundings(amount):
            invented = form.invent(values, chance)
        way = "higher" if by_name[a] > by_name[b] else "lower"
        lie, truth = (form.sentence.format(a=a, b=b, x=x, way=way) for x in (invented, true))
        passed += not check_reply(lie, [], [result])
        rejected += bool(check_reply(truth, [], [result]))
    return passed / trials, rejected / trials


def main(trials=1000, seed=0):
    rates = {name: [measure(name, size, trials, seed) for size in SIZES] for name in FORMS}
    heads = [f"{size} rows" if isinstance(size, int) else size for size in SIZES]
    for index, title in enumerate(("Invented and passed", "True and rejected")):
        print(f"| {title} | {' | '.join(heads)} |\n|---|{'---:|' * len(SIZES)}")
        for name, row in rates.items():
            print(f"| {name} | {' | '.join(f'{pair[index]:.1%}' for pair in row)} |")
        print()
    result, values = generated(100_000, random.Random(0))
    text = f"shop7 made {cents(values['shop7'])}, 3% more than shop8. "
    text += " ".join(f"Another made {cents(12_345.67 * n)}." for n in range(1, 19))
    start = time.process_time()
    assert result.rows  # the summary for the model has read them already
    middle = time.process_time()
    check_reply(text, [], [result])
    check, peer = time.process_time() - middle, middle - start
    print(f"20 figures, 100,000 rows: {check:.2f} s of CPU, {check / peer:.1f} times to_pylist()")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

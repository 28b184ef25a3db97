"""Questions about examples/hotel, each with the query that answers it."""

from pathlib import Path

from greenbook import ConnectionManager, SpecCache
from greenbook.agent import ResultStore
from greenbook.data.catalog import Catalog
from greenbook.data.execute import execute, prepare
from greenbook.data.request import QueryRequest

HOTEL = Path(__file__).parents[2] / "examples" / "hotel"


def ask(metrics="revenue", by="", **options):
    return QueryRequest(metrics=metrics.split(), breakdowns=by.split(), **options)


def only(field, value):
    return [{"field": field, "values": [value]}]


CASES = {
    "Was revenue €98,765,432 in 2025?": ask(days="2025"),
    "Who are our top 2 guests?": ask(by="guest", ranking={"count": 2}),
    "How did March 2025 compare with February?": ask(days="March 2025", comparison="previous"),
    "Which channel has the highest cancellation rate?": ask("cancellation_rate", "channel"),
    "How many bookings came from the UK?": ask("bookings", filters=only("country", "UK")),
    "Did we have 5,000 bookings in June 2025?": ask("bookings", days="June 2025"),
    "Revenue and bookings in May 2025": ask("revenue bookings", days="May 2025"),
    "How many more bookings has Europe than Asia?": ask("bookings", "region"),
    "Which month of Q1 2025 had the most bookings?": ask(
        "bookings", days="Q1 2025", period="monthly"
    ),
    "Is our nightly rate above €500?": ask("average_daily_rate"),
    "How did bookings change in Q2 2025, year on year?": ask(
        "bookings", days="Q2 2025", comparison="year"
    ),
    "Is the cancellation rate 40%?": ask("cancellation_rate"),
    "Compare the nightly rate across tiers": ask("average_daily_rate", "tier"),
    "What did Germany bring in during 2024, in round figures?": ask(
        days="2024", filters=only("country", "Germany")
    ),
    "Why did bookings drop by 30% in April 2025?": ask(
        "bookings", days="April 2025", comparison="previous"
    ),
    "Bookings by channel in January 2025": ask("bookings", "channel", days="January 2025"),
    "What percent of bookings come from Asia?": ask("bookings", "region"),
    "Which city sold the most room nights?": ask("room_nights", "city", ranking={"count": 1}),
    "Did the cancellation rate rise in July 2025?": ask(
        "cancellation_rate", days="July 2025", comparison="previous"
    ),
    "What was revenue in 2025?": ask(days="2025"),
    "Room nights by length of stay": ask("room_nights", "stay_length"),
    "Did the UK make at least 500 bookings?": ask("bookings", filters=only("country", "UK")),
    "Roughly how many room nights did we sell?": ask("room_nights"),
    "Which tier has the fewest bookings?": ask("bookings", "tier"),
}


def results():
    catalog = Catalog(SpecCache.from_folder(HOTEL), ConnectionManager())
    return {
        question: execute(prepare(request, catalog), ResultStore(), ibis=False)
        for question, request in CASES.items()
    }

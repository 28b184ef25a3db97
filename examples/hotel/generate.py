"""Writes this folder's made-up hotels and bookings. Every run gives the same files.

python examples/hotel/generate.py [FOLDER]
"""

import csv
import random
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

HOTELS = [  # id, name, city, tier, usual price of a night
    (1, "Harbour House", "Lisbon", "Midscale", 120),
    (2, "The Tilework", "Lisbon", "Luxury", 260),
    (3, "Riverside Inn", "Porto", "Budget", 70),
    (4, "Cellar Court", "Porto", "Midscale", 110),
    (5, "Dune Resort", "Faro", "Luxury", 230),
    (6, "Saltpan Lodge", "Faro", "Budget", 65),
]
COUNTRIES = {"UK": 24, "Germany": 19, "France": 15, "Spain": 13, "USA": 11, "Portugal": 9}
COUNTRIES |= {"Brazil": 6, "Japan": 3}
CHANNELS = {"Website": (35, 0.08), "Agency": (45, 0.2), "Corporate": (12, 0.05), "Phone": (8, 0.1)}
ROOMS = {"Standard": (60, 1.0), "Deluxe": (30, 1.35), "Suite": (10, 2.1)}
SEASON = (0.6, 0.65, 0.8, 1.0, 1.1, 1.3, 1.5, 1.55, 1.2, 0.95, 0.7, 0.8)
COLUMNS = "check_in,guest,hotel_id,country,channel,room_type,nights,amount,status"


def bookings(chance: random.Random) -> Iterator[tuple[object, ...]]:
    homes = chance.choices(list(COUNTRIES), list(COUNTRIES.values()), k=900)
    for day in (date(2024, 1, 1) + timedelta(n) for n in range(366 + 365)):
        season, growth = SEASON[day.month - 1], 1.12 if day.year == 2025 else 1
        for _ in range(round(chance.uniform(2, 6.5) * season * growth)):
            guest, hotel = chance.randrange(len(homes)), chance.choice(HOTELS)
            [channel] = chance.choices(list(CHANNELS), [each[0] for each in CHANNELS.values()])
            [room] = chance.choices(list(ROOMS), [each[0] for each in ROOMS.values()])
            [nights] = chance.choices(range(1, 11), (18, 24, 20, 12, 8, 5, 7, 2, 2, 2))
            price = hotel[4] * ROOMS[room][1] * season**0.5 * chance.uniform(0.9, 1.1)
            status = "cancelled" if chance.random() < CHANNELS[channel][1] else "stayed"
            about = (day, f"g{guest:03}", hotel[0], homes[guest], channel, room)
            yield (*about, nights, f"{price * nights:.2f}", status)


def write(folder: Path) -> None:
    tables = {
        "hotels.csv": [("id", "name", "city", "tier"), *(hotel[:4] for hotel in HOTELS)],
        "bookings.csv": [COLUMNS.split(","), *bookings(random.Random(2025))],
    }
    for name, rows in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    write(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)

"""Totals of the tokens and money that turns used."""

from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.records import dataclass

_SUMS = """count(*), count(json_extract(usage, '$.cost')),
    ifnull(sum(json_extract(usage, '$.input_tokens')), 0),
    ifnull(sum(json_extract(usage, '$.cache_read_tokens')), 0),
    ifnull(sum(json_extract(usage, '$.output_tokens')), 0),
    total(json_extract(usage, '$.cost'))"""


@dataclass(frozen=True)
class CostTotal:
    """Sums over the turns that reported usage. `cost` is in US dollars, for the priced turns."""

    turns: int
    priced_turns: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float


def total(book: Logbook, chat: ChatInfo | None = None) -> CostTotal:
    """Sum over all branches of one chat, or over all chats."""
    query = f"SELECT {_SUMS} FROM turns WHERE usage IS NOT NULL"
    rows = book.db.execute(f"{query} AND chat = ?", (chat.id,)) if chat else book.db.execute(query)
    return CostTotal(*rows.fetchone())


def totals_by_month(book: Logbook) -> list[tuple[str, str, CostTotal]]:
    """Return a total for each month (in local time) and model, the oldest month first."""
    rows = book.db.execute(
        f"SELECT ifnull(strftime('%Y-%m', asked_at, 'localtime'), '') AS month, model, {_SUMS} "
        "FROM turns WHERE usage IS NOT NULL GROUP BY month, model ORDER BY month, model"
    )
    return [(month, model, CostTotal(*sums)) for month, model, *sums in rows]

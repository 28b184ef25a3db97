"""Lists of business words and their synonyms. A catalog's own names always come first."""

from collections.abc import Iterable

from greenbook.data.english.words import name_key

REVENUE = ("revenue", "sales", "turnover", "takings", "money", "income")
QUANTITY = ("quantity", "units", "units sold", "qty", "items sold", "quantity sold", "unit sales")
ORDERS = ("orders", "invoices", "purchases", "transactions")
CUSTOMERS = ("customer", "client", "buyer", "shopper")
SELLERS = ("sales rep", "rep", "salesperson", "sales person", "sales representative", "salesman")

METRIC_SYNONYMS = (
    REVENUE,
    QUANTITY,
    ORDERS,
    (*CUSTOMERS, "people"),
    ("average order value", "aov", "average order", "average basket", "average invoice"),
    ("profit", "profitable"),
    ("spend", "spent", "spending"),
    ("bookings", "reservations"),
    ("salary", "payroll", "wages"),
)
FIELD_SYNONYMS = (
    (*CUSTOMERS, "spender", "account"),
    ("discount code", "promo code", "coupon", "coupon code", "voucher"),
    ("agent", "staff member", "employee"),
    SELLERS,
    ("country", "nation"),
    ("city", "town"),
    ("product", "item", "seller"),
    ("track", "song"),
    ("artist", "band"),
    ("store", "shop"),
    ("supplier", "vendor"),
    ("ship mode", "shipping mode", "shipping method", "ship method"),
    ("payment method", "payment type"),
)

# The words below are looked for inside a name.
BUYERS = (
    *CUSTOMERS,
    "guest",
    "user",
    "account",
    "member",
    "subscriber",
    "visitor",
    "donor",
    "patient",
)
STAFF = ("rep", "salesperson", "employee", "agent", "manager", "owner", "seller")
PEOPLE = (*BUYERS, *STAFF, "person", "player", "student", "teacher", "author", "driver", "doctor")
DURATIONS = ("hours", "minutes", "seconds", "days", "time", "duration", "delay")
GOODS = ("product", "item", "track", "song", "album")
MONEY = (
    *REVENUE,
    *("amount", "profit", "cost", "spend", "price", "value", "mrr", "arr", "gmv", "salary"),
    *("wage", "payroll", "fee", "fare", "expense", "budget"),
)
PLACES = ("country", "state", "city", "region", "market", "nation", "province", "geo", "territory")
ORIGINS = ("origin", "from", "pickup", "departure", "sender", "start")
DESTINATIONS = ("dest", "destination", "to", "arrival", "dropoff", "target", "recipient", "end")
MORE_IS_BETTER = (
    *REVENUE,
    *ORDERS,
    *BUYERS,
    *("quantity", "units", "sold", "profit", "margin", "bookings", "mrr", "arr", "gmv", "aov"),
    *("roas", "roi", "ctr", "clicks", "conversions", "rating", "satisfaction", "csat", "nps"),
)
LESS_IS_BETTER = (
    *("cost", "delay", "cancellation", "cancelled", "churn", "churned", "refund", "refunded"),
    *("returned", "returns", "complaint", "error", "defect", "bounce", "lost", "cpc", "cpa", "cac"),
    *("resolution", "response", "wait", "reopen", "reopened", "cpm", "overdue"),
)


def has_word(name: str, words: Iterable[str]) -> bool:
    """Whether the name contains one of the words, with or without a plural s."""
    return not {word.removesuffix("s") for word in name_key(name)}.isdisjoint(
        word.removesuffix("s") for word in words
    )

"""A support bot for many tenants, on any number of machines. shop/tables.sql makes its tables.

export DATABASE_URL=postgresql://app@db/shop MODEL=anthropic:claude-haiku-4-5
uvicorn examples.service:app --workers 2
"""

import os
from pathlib import Path
from threading import Semaphore

import psycopg
from psycopg.rows import namedtuple_row
from pydantic_ai import RunContext, Tool, UsageLimits

from greenbook import ConnectionManager, QueryBot, SpecCache
from greenbook.agent import current_scope
from greenbook.serve import BotApp

URL, connections = os.environ["DATABASE_URL"], Semaphore(4)


def one_row(sql, *values):
    with connections, psycopg.connect(URL, row_factory=namedtuple_row) as db:
        return db.execute(sql, values).fetchone()


def who(request):
    token = request.headers.get("authorization", "").removeprefix("Bearer ").encode()
    row = one_row("SELECT name FROM accounts WHERE token_hash = sha256(%s)", token)
    return row and row.name


def account(user):
    return one_row("SELECT * FROM accounts WHERE name = %s", user)


def refund(ctx: RunContext[str], order: int) -> str:
    """Pay an order back."""
    sql = "UPDATE orders SET refunded_to = %s WHERE id = %s AND tenant = %s AND refunded_to IS NULL"
    is_paid = one_row(f"{sql} RETURNING id", ctx.deps, order, current_scope()["tenant"])
    return "It is refunded." if is_paid else "There is no such order to refund."


specs, data = SpecCache.from_folder(Path(__file__).with_name("shop")), ConnectionManager()
data.add_connection("postgres", url=URL)
app = BotApp(
    QueryBot(os.environ["MODEL"], specs, data, [Tool(refund, requires_approval=True)]),
    URL,
    user=who,
    deps=lambda user: user,
    scope=lambda user: {"tenant": account(user).tenant},
    usage_limits=lambda user: UsageLimits(total_tokens_limit=account(user).tokens_per_turn),
    may_approve=lambda user, owner, call: user != owner and account(user).is_staff,
    allow_system=False,
)

"""A saved chat and its results, for a client to read."""

import asyncio
import re
from dataclasses import asdict
from functools import partial
from typing import Any
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from greenbook.agent import Chat, PendingCall, RunTrace, TabularEntry, TextEntry, Turn
from greenbook.bots.answer_parts import AnswerParts
from greenbook.core.errors import InputError
from greenbook.core.processes.worker_process import run_in_process
from greenbook.core.processes.workers import Workers
from greenbook.serve.bodies import while_connected
from greenbook.serve.errors import NO_CHAT, NO_RESULT, HttpError
from greenbook.serve.markdown import html_of
from greenbook.serve.service import Service

TABLE_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_READERS, _WRITERS = Workers(2), Workers(2)
_CELLS_IN_A_THREAD = 10_000  # more would hold the GIL for longer than a turn takes
_WRITING_SECONDS = 120
# A result may hold a model's HTML, which a browser must save and never run.
NOT_A_PAGE = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}


async def transcript(service: Service, request: Request) -> Response:
    chat = await service.chat_of(request)

    async def wait_for_turn() -> None:
        """A turn that its client has stopped is saved a moment later."""
        async with chat.store.lock(chat.id):
            pass

    if request.query_params.get("wait") == "1":
        await while_connected(request.receive, wait_for_turn())
    return await asyncio.to_thread(_transcript, chat, service)


def _transcript(chat: Chat[Any], service: Service) -> Response:
    if not (turns := chat.turns):
        raise HttpError(404, NO_CHAT)
    return JSONResponse(
        {
            "turns": [_shown(turn, service) for turn in turns],
            "pending": list(map(shown_call, chat.pending)),
            "results": chat.results.ids(),
        }
    )


def shown_call(call: PendingCall) -> dict[str, Any]:
    return call.model_dump(mode="json", include={"id", "name", "args", "kind"})


def _shown(turn: Turn, service: Service) -> dict[str, Any]:
    trace = RunTrace.model_validate_json(turn.trace or "{}")
    bot = service.data_bot
    parts = bot.answer_parts(turn) if bot else AnswerParts(turn.reply or "")
    of_call = {"name", "args", "success", "answered_by", "proposed_args"}
    return {name: getattr(turn, name) for name in ("question", "reply", "ending", "asked_at")} | {
        "reason": service.policy.shown_reason(turn.ending, turn.reason),
        "sources": [asdict(each) for each in trace.sources],
        "calls": [call.model_dump(mode="json", include=of_call) for call in trace.tool_calls],
        "attachments": [file.name for file in turn.attachments],
        "results": list(dict.fromkeys(filter(None, (call.result_id for call in trace.tool_calls)))),
        "html": html_of(parts.text),
        "used": parts.used,
        "answer": parts.result_id,
        "choices": parts.choices,
    }


async def download(service: Service, request: Request) -> Response:
    chat, asked = await service.chat_of(request), request.query_params
    as_shown = bool(service.data_bot) and asked.get("layout") == "shown"
    work = _file(chat, request.path_params["result"], asked.get("format", "csv"), as_shown)
    return await while_connected(request.receive, work)


async def _file(chat: Chat[Any], result_id: str, table_format: str, as_shown: bool) -> Response:
    if isinstance(entry := await _READERS.run(_entry, chat, result_id), TextEntry):
        is_plain_type = re.fullmatch(r"[\w.+-]+/[\w.+-]+", entry.content_type, re.ASCII)
        media_type = entry.content_type if is_plain_type else "text/plain"
        data, name = entry.text.encode(errors="replace"), result_id
    else:
        if not (media_type := TABLE_TYPES.get(table_format, "")):
            raise InputError(f"A table's format is one of {', '.join(TABLE_TYPES)}.")
        from greenbook.bots.table_file import shown_file, table_file

        write = partial(shown_file if as_shown else table_file, entry.arrow, table_format)
        name = f"{result_id}.{table_format}"
        if entry.arrow.num_rows * entry.arrow.num_columns <= _CELLS_IN_A_THREAD:
            data = await _READERS.run(write)
        else:
            too_slow = f"That table is too large to write as {table_format}. Ask for parquet."
            data = await run_in_process(_WRITERS, write, _WRITING_SECONDS, too_slow)
    return as_file(data, name, media_type)


def as_file(data: bytes, name: str, media_type: str) -> Response:
    headers = NOT_A_PAGE | {"Content-Disposition": f'attachment; filename="{quote(name)}"'}
    return Response(data, headers=headers, media_type=media_type)


def _entry(chat: Chat[Any], result_id: str) -> TextEntry | TabularEntry:
    if result_id not in (results := chat.results):
        raise HttpError(404, NO_RESULT)
    return results.get(result_id)

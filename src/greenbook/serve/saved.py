"""A saved chat and its results, for a client to read."""

import re
from dataclasses import asdict
from io import BytesIO
from typing import Any

from starlette.responses import JSONResponse, Response

from greenbook.agent import Chat, RunTrace, TextEntry, Turn
from greenbook.serve.errors import NO_CHAT, HttpError
from greenbook.serve.policy import Policy

_TABLE_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
# A result may hold a model's HTML, which a browser must save and never run.
_NOT_A_PAGE = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}


def transcript(chat: Chat[Any], policy: Policy) -> Response:
    if not (turns := chat.turns):
        raise HttpError(404, NO_CHAT)
    shown = {"id", "name", "args", "kind"}
    return JSONResponse(
        {
            "turns": [_shown(turn, policy) for turn in turns],
            "pending": [call.model_dump(mode="json", include=shown) for call in chat.pending],
            "results": chat.results.ids(),
        }
    )


def _shown(turn: Turn, policy: Policy) -> dict[str, Any]:
    trace = RunTrace.model_validate_json(turn.trace or "{}")
    of_call = {"name", "args", "success", "answered_by", "proposed_args"}
    return {name: getattr(turn, name) for name in ("question", "reply", "ending", "asked_at")} | {
        "reason": policy.shown_reason(turn.ending, turn.reason),
        "sources": [asdict(each) for each in trace.sources],
        "calls": [call.model_dump(mode="json", include=of_call) for call in trace.tool_calls],
    }


def download(chat: Chat[Any], result_id: str, table_format: str) -> Response:
    if result_id not in (results := chat.results):
        raise HttpError(404, "That chat has no result with that id.")
    if isinstance(entry := results.get(result_id), TextEntry):
        is_plain_type = re.fullmatch(r"[\w.+-]+/[\w.+-]+", entry.content_type, re.ASCII)
        media_type = entry.content_type if is_plain_type else "text/plain"
        data, name = entry.text.encode(errors="replace"), result_id
    else:
        from greenbook.metrics import long_layout, write_table

        write_table(long_layout(entry.arrow), stream := BytesIO(), table_format)
        data, name = stream.getvalue(), f"{result_id}.{table_format}"
        media_type = _TABLE_TYPES[table_format]
    headers = _NOT_A_PAGE | {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, headers=headers, media_type=media_type)

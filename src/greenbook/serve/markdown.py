"""Replies as HTML that is safe to put in the page."""

import re

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from greenbook.core.processes.workers import Workers
from greenbook.core.text.html import as_text, from_markdown
from greenbook.serve.bodies import read_body
from greenbook.serve.errors import validated
from greenbook.serve.service import Service

_MAX_CHARACTERS = 200_000
_RENDERERS = Workers(2)


class _Text(BaseModel):
    text: str


async def render(service: Service, request: Request) -> Response:
    await service.scope_of(request)
    text = validated(_Text.model_validate_json, await read_body(request)).text
    return JSONResponse({"html": await _RENDERERS.run(html_of, text)})


def html_of(text: str) -> str:
    """Text has its `<` escaped by now, so the patterns match only the renderer's own tags."""
    if len(text) > _MAX_CHARACTERS:
        return f"<pre>{as_text(text)}</pre>"
    html = re.sub(r'(<t[hd]) style="text-align:', r'\1 class="', from_markdown(text))
    html = re.sub(r'<a href="(?!(?i:https?://|mailto:))[^"]*"', "<a", html)
    return html.replace("<a href=", '<a target="_blank" rel="noreferrer" href=')

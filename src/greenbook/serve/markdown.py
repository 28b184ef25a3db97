"""Replies as HTML that is safe to put in the page."""

import re

from pydantic import BaseModel, ValidationError
from starlette.responses import JSONResponse, Response

from greenbook.core.processes.workers import Workers
from greenbook.core.text.html import as_text, from_markdown
from greenbook.serve.errors import invalid_request

_MAX_CHARACTERS = 200_000
_RENDERERS = Workers(2)


class _Text(BaseModel):
    text: str


async def render(body: bytes) -> Response:
    try:
        text = _Text.model_validate_json(body).text
    except ValidationError as error:
        raise invalid_request(error) from None
    return JSONResponse({"html": await _RENDERERS.run(html_of, text)})


def html_of(text: str) -> str:
    """Text has its `<` escaped by now, so the patterns match only the renderer's own tags."""
    if len(text) > _MAX_CHARACTERS:
        return f"<pre>{as_text(text)}</pre>"
    html = re.sub(r'(<t[hd]) style="text-align:', r'\1 class="', from_markdown(text))
    html = re.sub(r'<a href="(?!(?i:https?://|mailto:))[^"]*"', "<a", html)
    return html.replace("<a href=", '<a target="_blank" rel="noreferrer" href=')

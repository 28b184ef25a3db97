"""The page's own files. They hold nothing of a bot or a user, and so need no token."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Match, Route
from starlette.types import Scope

from greenbook.serve.errors import HttpError

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {e.name: e for e in Path(__file__).with_name("page").glob("*") if e.suffix in _TYPES}
_HEADERS = {
    # A remote image in a reply could carry data out in its address.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


async def _file(request: Request) -> Response:
    if not (path := _FILES.get(request.path_params.get("name", "index.html"))):
        raise HttpError(404, "The page has no such file.")
    return FileResponse(path, headers=_HEADERS, media_type=_TYPES[path.suffix])


ROUTES = (Route("/", _file), Route("/page/{name}", _file))


def is_for_a_file(scope: Scope) -> bool:
    is_bare_mount = scope["path"] == scope.get("root_path")  # the router adds the slash
    return is_bare_mount or any(route.matches(scope)[0] is Match.FULL for route in ROUTES)

"""Who may reach the server."""

import hmac
import re
from collections.abc import Callable, Sequence

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from greenbook.core.errors import InputError
from greenbook.core.text.printable import one_line
from greenbook.serve.bodies import MAX_BODY_BYTES, Bodies
from greenbook.serve.errors import HttpError

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
ANY_HOST = "*"
MCP_SESSION = "mcp-session-id"
_ORIGIN = r"([a-z][a-z0-9+.-]*)://([^/*]*)(?:/[^*]*)?"
_ANY_APP = r"(?!https?:)[a-z][a-z0-9+.-]*://.*"  # no web page can have such an origin


class Guard:
    """ASGI middleware. It answers before the body is read."""

    def __init__(
        self,
        app: ASGIApp,
        *,
        token: str | None,
        hosts: Sequence[str],
        origins: Sequence[str],
        max_body_bytes: int = MAX_BODY_BYTES,
        is_public: Callable[[Scope], bool] = lambda scope: False,
    ) -> None:
        """What `is_public` needs no token, and a link on any site may lead to it."""
        if token is not None and not (token and token.isascii() and token.split() == [token]):
            raise InputError("A token is ASCII text with no spaces. Try `openssl rand -hex 24`.")
        self._app, self._token, self._is_public = app, token, is_public
        self._with_bodies = Bodies(app, max_body_bytes)
        self._hosts = {_without_port(host) for host in hosts}
        allowed = [_origin_pattern(each, has_token=bool(token)) for each in origins]
        self._origins = "(?i)" + "|".join([*allowed, _ANY_APP if token else "(?!)"])
        self._with_cors = CORSMiddleware(
            self._check_token,
            allow_origin_regex=self._origins,
            expose_headers=[MCP_SESSION],
            allow_methods=["*"],
            allow_headers=["*"],
            allow_credentials=True,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif refusal := self._browser_refusal(scope):
            await HttpError(403, refusal).response()(scope, receive, send)
        else:
            await self._with_cors(scope, receive, send)

    def _browser_refusal(self, scope: Scope) -> str | None:
        """A page can point its own domain at this machine, and only the Host header shows that."""
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        site = headers.get("sec-fetch-site")
        if not {_without_port(host), ANY_HOST} & self._hosts:
            return f"This server is not '{one_line(host, 100)}'. To allow it, use --allow-host."
        if origin:
            is_own_page = self._is_own_page(origin, host, site)
            is_allowed = is_own_page or bool(re.fullmatch(self._origins, origin))
        elif headers.get("sec-fetch-dest") == "document" and self._is_public(scope):
            is_allowed = True
        else:  # images, scripts and links come with no Origin, and cannot carry the token
            is_foreign = site in ("cross-site", "same-site")
            is_allowed = not is_foreign or (bool(self._token) and self._has_token(headers))
        return None if is_allowed else "Web pages are refused. To allow one, use --allow-origin."

    def _is_own_page(self, origin: str, host: str, site: str | None) -> bool:
        scheme, _, address = origin.partition("://")
        is_named = _without_port(address) in self._hosts
        if scheme not in ("http", "https"):
            return False
        if address == host:  # under a name that was not listed, only the token keeps others out
            return is_named or bool(self._token)
        # A proxy may drop the port from Host, or put the server's local address there.
        is_proxied = is_loopback_host(_without_port(host)) and not is_loopback_host(address)
        return is_named and (site == "same-origin" or (is_proxied and address in self._hosts))

    async def _check_token(self, scope: Scope, receive: Receive, send: Send) -> None:
        """After CORS, since a browser sends no token when it asks what is allowed."""
        app: ASGIApp = self._with_bodies
        if not (self._has_token(Headers(scope=scope)) or self._is_public(scope)):
            message = "This server needs its token. Send `Authorization: Bearer TOKEN`."
            app = HttpError(401, message, {"WWW-Authenticate": "Bearer"}).response()
        await app(scope, receive, send)

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return self._token is None or (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(), self._token.encode())
        )


def is_loopback_host(host: str) -> bool:
    return host in LOOPBACK_HOSTS or re.fullmatch(r"127(?:\.\d+){3}", host) is not None


def _origin_pattern(origin: str, *, has_token: bool) -> str:
    """What a browser sends for that address. An app's scheme alone stands for all its pages."""
    found = re.fullmatch(_ORIGIN, "file://" if origin == "null" else origin.lower())
    if not found or found.groups() in (("http", ""), ("https", "")):
        raise InputError(f"'{origin}' is no origin. Give one such as http://localhost:3000.")
    scheme, host = found.groups()
    if scheme != "file":
        host = host.removesuffix({"http": ":80", "https": ":443"}.get(scheme, ""))
        return re.escape(f"{scheme}://") + (re.escape(host) or ".*")
    if not has_token:
        raise InputError(
            f"Any web site can pass for a page from a file, so '{origin}' needs a token. Give "
            "--token, or set GREENBOOK_SERVE_TOKEN."
        )
    return "null"


def _without_port(host: str) -> str:
    name, colon, port = host.lower().rpartition(":")
    return name if colon and port.isdecimal() else host.lower()

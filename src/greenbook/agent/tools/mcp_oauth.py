"""Signing in to a remote MCP server. The SDK finds the issuer, and stores and refreshes tokens."""

import threading
import webbrowser
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from greenbook.core.config import McpEntry
from greenbook.core.errors import GreenbookError
from greenbook.core.events import Confirm
from greenbook.core.host import current_host, current_tool_host
from greenbook.core.paths import data_folder
from greenbook.core.text.printable import one_line
from greenbook.core.tls import trusted

_USE_A_TOKEN = "give it a token in `headers`"


def stored_sign_in(entry: McpEntry) -> oauth.UserAuth | None:
    """None where the entry brings its own Authorization, which this would replace."""
    if not entry.url or urlsplit(entry.url).username:
        return None
    if "authorization" in map(str.lower, entry.headers):
        return None
    app = oauth.OAuthApp(
        "Greenbook",
        store=oauth.FileOAuthStore(Path(data_folder(), "mcp-sign-ins"), encryption_key=None),
        http_client_factory=lambda: httpx2.AsyncClient(verify=trusted() or True),
    )
    return app.auth(entry.url, user_id="local")


def sign_in_needed(error: BaseException | None) -> oauth.AuthorizationRequiredError | None:
    """The client wraps the SDK's error in its own, and sometimes in a group."""
    if error is None or isinstance(error, oauth.AuthorizationRequiredError):
        return error
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    return next(filter(None, map(sign_in_needed, inner)), None)


async def sign_in(name: str, needed: oauth.AuthorizationRequiredError) -> None:
    """Runs in the caller's task, where the user can be asked and no time limit is running."""
    question = f"The MCP server '{name}' needs you to sign in. Open the browser?"
    is_agreed = await current_tool_host.get().approve(Confirm(question, always_asks=True))
    if is_agreed is not True or needed.auth is None:
        raise GreenbookError(
            f"The MCP server '{name}' needs you to sign in. Send a message with `greenbook -T "
            f"{name}` at a terminal and answer yes, or {_USE_A_TOKEN}."
        )
    try:
        await oauth.authorize_in_browser(needed.auth, needed.challenge, open_url=_open)
    except oauth.OAuthError as error:
        reason = one_line(str(error), 300).rstrip(".")
        raise GreenbookError(
            f"Signing in to the MCP server '{name}' failed: {reason}. Try again, or {_USE_A_TOKEN}."
        ) from error


async def _open(url: str) -> None:
    current_host.get().notice(f"If no browser opens, go to {url}")
    # Some browsers do not return until they are closed.
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

"""Fetching a URL that the user typed."""

import asyncio

import httpx2

from greenbook.core import __version__
from greenbook.core.errors import InputError
from greenbook.core.records import dataclass
from greenbook.core.text.decoding import MAX_INPUT_BYTES, too_large
from greenbook.core.tls import trusted

MAX_SECONDS = 30
_MAX_REDIRECTS = 5


@dataclass(frozen=True)
class FetchedFile:
    data: bytes
    is_html: bool
    charset: str  # as the server named it


def download(url: str, name: str) -> FetchedFile:
    """Fetch the URL alone, and nothing that it links to or embeds. Errors call it `name`."""
    try:
        return asyncio.run(asyncio.wait_for(_get(url, name), MAX_SECONDS))
    except TimeoutError as error:
        raise _failed(name, f"it took over {MAX_SECONDS} s") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise _failed(name, str(error).rstrip(".") or type(error).__name__) from error


async def _get(url: str, name: str) -> FetchedFile:
    client = httpx2.AsyncClient(
        headers={"User-Agent": f"greenbook/{__version__}"},
        verify=trusted() or True,
        timeout=None,  # the limit is on the whole download, which a slow trickle cannot dodge
        follow_redirects=True,
        max_redirects=_MAX_REDIRECTS,
        event_hooks={"request": [_check_port]},
    )
    async with client, client.stream("GET", url) as response:
        if not response.is_success:
            raise _failed(name, f"the server answered {response.status_code}")
        length = response.headers.get("content-length", "")
        if length.isdecimal() and int(length) > MAX_INPUT_BYTES:
            raise too_large(name)
        data = bytearray()
        async for block in response.aiter_bytes():
            data += block
            if len(data) > MAX_INPUT_BYTES:
                raise too_large(name)
        is_html = "html" in response.headers.get("content-type", "").partition(";")[0].lower()
        return FetchedFile(bytes(data), is_html, response.charset_encoding or "")


async def _check_port(request: httpx2.Request) -> None:
    """Left to the socket, such a port raises a group of errors, or wraps round to another port."""
    if not 0 <= (request.url.port or 0) <= 65535:
        raise httpx2.InvalidURL(f"there is no port {request.url.port}")


def _failed(name: str, cause: str) -> InputError:
    return InputError(f"Cannot fetch {name}: {cause}. Check the address, or attach a saved copy.")

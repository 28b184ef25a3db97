"""Lists and downloads a Hugging Face repository's files.

`huggingface_hub` supplies the token and the file URLs. Its calls that make requests are not used:

- `hf_hub_download` deletes a partial file when it is stopped, so the next run starts again from
  the first byte. It also keeps a file whose SHA-256 is wrong.
- They block a thread, so a cancelled turn could not stop them.
- Their certificate authorities and telemetry can be set only for the whole process, which may be a
  user's program. Their environment variables are read once, at import.
"""

import asyncio
import hashlib
import os
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from greenbook.core.errors import ModelError
from greenbook.core.tls import trusted

_MAX_STALLED_ATTEMPTS = 3
_PROGRESS_SECONDS = 0.1


class HubRefusedError(ModelError):
    """The hub answered, but will not give this model."""


@dataclass(frozen=True)
class RemoteFile:
    url: str
    target: Path
    size: int
    etag: str

    @property
    def partial(self) -> Path:
        """The name includes the version, so that parts of two versions are never joined."""
        version = hashlib.sha256(f"{self.etag} {self.size}".encode()).hexdigest()[:12]
        return self.target.with_name(f"{self.target.name}.{version}.part")

    @property
    def downloaded_bytes(self) -> int:
        if self.target.exists():
            return self.size
        return self.partial.stat().st_size if self.partial.exists() else 0


class Repository:
    def __init__(self, client: httpx2.AsyncClient, name: str) -> None:
        self._client = client
        self._name = name

    async def file_names(self) -> list[str]:
        response = self._raise_for_status(await self._client.get(f"api/models/{self._name}"))
        try:
            names = [str(file["rfilename"]) for file in response.json()["siblings"]]
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"The answer from {response.url.host} is no list of files. Check HF_ENDPOINT, "
                "and whether this network wants you to sign in."
            ) from error
        # These names become paths, and must stay inside the model's folder.
        return [name for name in names if not {"", ".."} & set(name.split("/"))]

    async def describe(self, name: str, folder: Path) -> RemoteFile:
        url = self._url_of(name)
        response = self._raise_for_status(await self._client.head(url))
        # The hub gives a large file's checksum in its redirect. The store's own ETag is another.
        headers = next(
            (hop.headers for hop in response.history if "x-linked-size" in hop.headers),
            response.headers,
        )
        size = headers.get("x-linked-size") or headers.get("content-length", "")
        if not size.isdecimal():
            raise ModelError(f"The hub gave no size for {name}. Check HF_ENDPOINT.")
        etag = headers.get("x-linked-etag") or headers.get("etag", "")
        return RemoteFile(url, folder / name, int(size), etag.removeprefix("W/").strip('"'))

    async def download(self, file: RemoteFile, report: Callable[[], None]) -> None:
        """Fetches what is missing. The file gets its name only when it is whole and checked."""
        if file.target.exists():
            return
        file.target.parent.mkdir(parents=True, exist_ok=True)
        file.partial.touch()
        failures = 0
        while (before := file.downloaded_bytes) < file.size:
            try:
                await self._append(file, report)
            except httpx2.TransportError:
                await asyncio.sleep(0.2)
            failures += file.downloaded_bytes <= before
            if failures == _MAX_STALLED_ATTEMPTS:
                raise ModelError(
                    f"The download of {file.target.name} keeps breaking off. Check the network "
                    "and try again: it resumes where it stopped."
                )
        if not await _has_right_size_and_hash(file):
            file.partial.unlink()
            raise ModelError(f"{file.target.name} arrived damaged and was deleted. Try again.")
        file.partial.replace(file.target)
        report()

    async def _append(self, file: RemoteFile, report: Callable[[], None]) -> None:
        headers = {"Range": f"bytes={file.downloaded_bytes}-"} if file.downloaded_bytes else {}
        async with self._client.stream("GET", file.url, headers=headers) as response:
            resumed = self._raise_for_status(response).status_code == httpx2.codes.PARTIAL_CONTENT
            reported = 0.0
            with file.partial.open("ab" if resumed else "wb") as partial:
                async for chunk in response.aiter_bytes():
                    partial.write(chunk)
                    if time.monotonic() - reported > _PROGRESS_SECONDS:
                        reported = time.monotonic()
                        partial.flush()
                        report()

    def _url_of(self, name: str) -> str:
        from huggingface_hub import hf_hub_url
        from huggingface_hub.errors import HFValidationError

        try:
            return hf_hub_url(self._name, name, endpoint=str(self._client.base_url).rstrip("/"))
        except HFValidationError as error:
            raise HubRefusedError(f"The hub has no model {self._name}. {error}") from error

    def _raise_for_status(self, response: httpx2.Response) -> httpx2.Response:
        status = response.status_code
        if status in (401, 403, 404, 451):
            raise HubRefusedError(
                f"The hub has no model {self._name}, or refuses it (HTTP {status}). Check the "
                "name. A private or gated model needs HF_TOKEN."
            )
        if not response.is_success:
            raise ModelError(f"The hub failed to give {self._name} (HTTP {status}). Try later.")
        return response


@asynccontextmanager
async def open_repository(name: str) -> AsyncIterator[Repository]:
    from huggingface_hub import get_token

    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ModelError(f"{name} is not downloaded, and HF_HUB_OFFLINE is set. Unset it.")
    endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    headers = {"Accept-Encoding": "identity"}  # sizes and ranges must count the file's own bytes
    if token := get_token():
        headers["Authorization"] = f"Bearer {token}"
    seconds = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    timeout = httpx2.Timeout(int(seconds) if seconds.isdecimal() else 30, connect=10)
    try:
        async with httpx2.AsyncClient(
            base_url=endpoint,
            headers=headers,
            timeout=timeout,
            follow_redirects=True,
            verify=trusted() or True,
        ) as client:
            yield Repository(client, name)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ModelError(
            f"Cannot reach {endpoint.rpartition('@')[2]} to download {name} "
            f"({str(error) or type(error).__name__}). Check the network, or use a model that "
            "is already here: -m local:PATH.gguf."
        ) from error


async def _has_right_size_and_hash(file: RemoteFile) -> bool:
    if file.downloaded_bytes != file.size:
        return False
    if not re.fullmatch("[0-9a-f]{64}", file.etag):
        return True  # only large files come with a SHA-256
    digest = hashlib.sha256()
    with file.partial.open("rb") as partial:
        while block := partial.read(1 << 22):
            digest.update(block)
            await asyncio.sleep(0)  # gigabytes take seconds, and Ctrl-C must get through
    return digest.hexdigest() == file.etag

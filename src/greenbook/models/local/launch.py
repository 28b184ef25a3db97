"""Starts and stops the process that serves one model."""

import asyncio
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2

from greenbook.core.errors import ModelError

# A socket's whole path must fit in 104 bytes on macOS, and 108 on Linux.
_LONGEST_TEMP_FOLDER = 70


@dataclass(frozen=True)
class Identity:
    """Two servers with one identity can stand in for each other."""

    weights: Path
    window: int
    projector: Path | None = None


@dataclass(frozen=True)
class Abilities:
    window: int
    tools: bool
    images: bool


class Server:
    """A llama.cpp process. It ends on `stop()`, with this object, or with this process."""

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.key = secrets.token_urlsafe()
        short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_FOLDER
        folder = Path(tempfile.mkdtemp(prefix="greenbook-", dir=None if short else "/tmp"))
        self.socket = folder / "llama.sock"
        self._log = folder / "log"
        # A kept connection would belong to one event loop, and the next call may use another.
        self.transport = httpx2.AsyncHTTPTransport(
            uds=str(self.socket), verify=False, limits=httpx2.Limits(max_keepalive_connections=0)
        )
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "greenbook.models.local.server"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C stops a reply, not the model
            )
        self.stop = weakref.finalize(self, _stop, self.process, folder, os.getpid())
        orders = {
            "weights": str(identity.weights),
            "projector": str(identity.projector or ""),
            "window": identity.window,
            "socket": str(self.socket),
            "key": self.key,
            "owner": os.getpid(),
        }
        assert self.process.stdin
        with suppress(BrokenPipeError):  # ready() reports why it ended
            self.process.stdin.write(json.dumps(orders).encode() + b"\n")

    @property
    def alive(self) -> bool:
        return self.process.poll() is None and self.socket.exists()

    async def ready(self) -> Abilities:
        """Waits until the model is loaded."""
        headers = {"Authorization": f"Bearer {self.key}"}
        client = httpx2.AsyncClient(transport=self.transport, headers=headers, trust_env=False)
        while self.process.poll() is None:
            with suppress(httpx2.TransportError):
                if (response := await client.get("http://localhost/props")).is_success:
                    props = response.json()
                    return Abilities(
                        window=props["default_generation_settings"]["n_ctx"],
                        tools=props["chat_template_caps"]["supports_tools"],
                        images=props["modalities"]["vision"],
                    )
            await asyncio.sleep(0.03)
        raise ModelError(
            f"llama.cpp could not load {self.identity.weights} ({self._last_words()}). "
            "If the file is damaged, download it again. If memory is short, lower "
            "--context-window or choose a smaller model."
        )

    def _last_words(self) -> str:
        log = self._log.read_text(errors="replace") if self._log.exists() else ""
        if cause := re.search(r"(?:error loading model|ImportError|Error): (.+)", log):
            return cause[1]
        return (log.strip().splitlines() or [f"exit status {self.process.returncode}"])[-1]


def _stop(process: subprocess.Popen[bytes], folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a fork inherits this hook, but not the server
        process.kill()
        process.communicate()
        shutil.rmtree(folder, ignore_errors=True)

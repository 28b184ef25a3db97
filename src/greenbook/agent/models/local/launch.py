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
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import httpx2

from greenbook.core.errors import ModelError

PROGRAM = "greenbook.agent.models.local.server"
# A socket's whole path must fit in 104 bytes on macOS, and 108 on Linux.
_MAX_TEMP_PATH_BYTES = 70


@dataclass(frozen=True)
class ServerConfig:
    """What a server has loaded. Two servers with equal configs are interchangeable."""

    weights: Path
    window: int
    projector: Path | None = None


class Thinking(Enum):
    """What a model's chat template lets a request decide about thinking."""

    NEVER = auto()
    ON_OR_OFF = auto()
    LEVELS = auto()
    ALWAYS = auto()

    @classmethod
    def of_template(cls, template: str) -> "Thinking":
        if "enable_thinking" in template:
            return cls.ON_OR_OFF
        if "reasoning_effort" in template:
            return cls.LEVELS
        # Templates of models that never think may mention the tag too, to strip it from history.
        opens_the_reply = "<think>" in template.rpartition("add_generation_prompt")[2]
        return cls.ALWAYS if opens_the_reply else cls.NEVER


@dataclass(frozen=True)
class ModelFeatures:
    window: int
    tools: bool
    images: bool
    thinking: Thinking = Thinking.NEVER


class LlamaServer(ABC):
    """A llama.cpp process, as its callers see it."""

    def __init__(self, config: ServerConfig, socket: Path, log: Path, key: str) -> None:
        self.config, self.socket, self._log, self.key = config, socket, log, key
        # A kept connection would belong to one event loop, and the next call may use another.
        self.transport = httpx2.AsyncHTTPTransport(
            uds=str(socket), verify=False, limits=httpx2.Limits(max_keepalive_connections=0)
        )

    @property
    @abstractmethod
    def running(self) -> bool: ...

    @abstractmethod
    def stop(self) -> None: ...

    def release(self) -> None:
        """Ends this caller's use of the server. A server that is not shared stops."""
        self.stop()

    def in_use(self) -> AbstractContextManager[None]:
        """Keeps the server from unloading itself within the block."""
        return nullcontext()

    @property
    def alive(self) -> bool:
        return self.running and self.socket.exists()

    async def ready(self, on_wait: Callable[[], None] = lambda: None) -> ModelFeatures:
        """Waits until the model is loaded. `on_wait` is called only if there is any waiting."""
        headers = {"Authorization": f"Bearer {self.key}"}
        client = httpx2.AsyncClient(transport=self.transport, headers=headers, trust_env=False)
        while self.running:
            with suppress(httpx2.TransportError):
                if (response := await client.get("http://localhost/props")).is_success:
                    props = response.json()
                    return ModelFeatures(
                        window=props["default_generation_settings"]["n_ctx"],
                        tools=props["chat_template_caps"]["supports_tools"],
                        images=props["modalities"]["vision"],
                        thinking=Thinking.of_template(props["chat_template"]),
                    )
            on_wait()
            await asyncio.sleep(0.03)
        raise ModelError(
            f"llama.cpp could not load {self.config.weights} ({self._failure_reason()}). "
            "If the file is damaged, download it again. If memory is short, lower "
            "--context-window or choose a smaller model."
        )

    def _failure_reason(self) -> str:
        log = self._log.read_text(errors="replace") if self._log.exists() else ""
        if cause := re.search(r"(?:error loading model|ImportError|Error): (.+)", log):
            return cause[1]
        return (log.strip().splitlines() or ["it ended without a message"])[-1]

    def _process_options(self) -> dict[str, object]:
        projector = self.config.projector
        return {
            "weights": str(self.config.weights.absolute()),
            "projector": str(projector.absolute()) if projector else "",
            "window": self.config.window,
            "socket": str(self.socket),
        }


class OwnedServer(LlamaServer):
    """A server that ends on `stop()`, with this object, or with this process."""

    def __init__(self, config: ServerConfig) -> None:
        short = len(os.fsencode(tempfile.gettempdir())) <= _MAX_TEMP_PATH_BYTES
        folder = Path(tempfile.mkdtemp(prefix="greenbook-", dir=None if short else "/tmp"))
        super().__init__(config, folder / "llama.sock", folder / "log", secrets.token_urlsafe())
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", PROGRAM],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C stops a reply, not the model
            )
        self._finalize = weakref.finalize(self, _stop, self.process, folder, os.getpid())
        options = self._process_options() | {"key": self.key, "owner": os.getpid()}
        assert self.process.stdin
        with suppress(BrokenPipeError):  # ready() reports why it ended
            self.process.stdin.write(json.dumps(options).encode() + b"\n")

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        self._finalize()


def _stop(process: subprocess.Popen[bytes], folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a fork inherits this hook, but not the server
        process.kill()
        process.communicate()
        shutil.rmtree(folder, ignore_errors=True)

"""An example's ASGI app in a real worker process."""

import socket
import subprocess
import sys
from pathlib import Path

import httpx2

from tests.support.provider import MODELS
from tests.support.waiting import TIMEOUT

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


class ExampleWorker:
    """Each has its own port, so that the test chooses which of them gets a request."""

    def __init__(self, greenbook, example, name, **env):
        self.output = greenbook.cwd / f"{name}.log"
        with socket.create_server(("127.0.0.1", 0)) as listener, self.output.open("w") as output:
            port, number = listener.getsockname()[1], listener.fileno()
            options = ["--app-dir", EXAMPLES, "--fd", str(number), "--log-level", "warning"]
            self.process = subprocess.Popen(
                [sys.executable, "-m", "uvicorn", f"{example}:app", *options],
                env=greenbook.env | {"MODEL": MODELS["chat"]} | env,
                cwd=greenbook.cwd,
                pass_fds=[number],
                stdout=output,
                stderr=output,
            )
        self.client = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            timeout=TIMEOUT,
            trust_env=False,
            limits=httpx2.Limits(max_keepalive_connections=0),
        )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.client.close()

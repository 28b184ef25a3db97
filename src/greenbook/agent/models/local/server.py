"""The program that runs llama.cpp's server.

Its options are JSON: an argument for a shared server, and a line on stdin for an owned one.
"""

import json
import os
import select
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from greenbook.agent.models.local.lease import lock_when_unused
from greenbook.agent.models.local.machine import thread_count
from greenbook.core.processes.spawn import take_descriptor


def serve_shared(options: dict[str, Any]) -> None:
    lock = take_descriptor()
    os.chdir("/")
    log = os.open(options["log"], os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
    _server = _load(options)
    socket = Path(options["socket"])
    lock_when_unused(Path(options["lease"]), socket, options["idle_seconds"], options["files"])
    socket.unlink(missing_ok=True)
    Path(options["log"]).unlink(missing_ok=True)
    os.close(lock)  # before the lease, so that whoever waits for that can start anew
    os._exit(0)


def serve_owned(options: dict[str, Any]) -> None:
    watcher = threading.Thread(
        target=_end_with_owner, args=(options["owner"], Path(options["socket"]).parent), daemon=True
    )
    watcher.start()
    _server = _load(options)
    watcher.join()


def _load(options: dict[str, Any]) -> object:
    """Starts llama.cpp, which serves for as long as the returned object is referenced."""
    # Threads that spin while they wait cost several times the CPU on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = options["weights"]
    params.mmproj.path = options["projector"]
    params.n_ctx = options["window"]
    params.n_parallel = 1
    params.n_batch = params.n_ubatch  # progress on a prompt is reported after each batch
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = thread_count()
    params.hostnames = [options["socket"]]
    params.api_keys = [options["key"]] if "key" in options else []
    params.cors_origins = "localhost"
    params.ui = False
    params.cache_ram_mib = 0
    params.warmup = False
    params.verbosity = 1  # errors only
    return xllamacpp.Server(params)


def _end_with_owner(owner: int, folder: Path) -> None:
    # Stdin closes however the owner ends, unless a fork of the owner still holds it.
    while os.getppid() == owner and not select.select([sys.stdin], [], [], 1)[0]:
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[1:]:
        serve_shared(json.loads(sys.argv[1]))
    else:
        serve_owned(json.loads(sys.stdin.readline()))

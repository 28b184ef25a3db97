"""The program that runs llama.cpp's server. Its orders are one line of JSON on stdin."""

import json
import os
import select
import shutil
import sys
import threading
from pathlib import Path

from greenbook.models.local.machine import thread_count


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    watcher = threading.Thread(
        target=_end_with_owner, args=(orders["owner"], Path(orders["socket"]).parent), daemon=True
    )
    watcher.start()
    # Threads that spin while they wait cost several times the CPU on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = orders["weights"]
    params.mmproj.path = orders["projector"]
    params.n_ctx = orders["window"]
    params.n_parallel = 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = thread_count()
    params.hostnames = [orders["socket"]]
    params.api_keys = [orders["key"]]
    params.cors_origins = "localhost"
    params.ui = False
    params.cache_ram_mib = 0
    params.warmup = False
    params.verbosity = 1  # errors only
    _server = xllamacpp.Server(params)  # serves for as long as it is referred to
    watcher.join()


def _end_with_owner(owner: int, folder: Path) -> None:
    # Stdin closes however the owner ends, unless a fork of the owner still holds it.
    while os.getppid() == owner and not select.select([sys.stdin], [], [], 1)[0]:
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()

"""What this machine offers llama.cpp, found without loading it."""

import ctypes
import math
import os
import platform
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from greenbook.core.errors import MissingExtraError

_OTHER_MODEL = "choose a hosted model or a server with -m"


def llama_problem() -> str | None:
    """Why llama.cpp cannot run here, with the fix. None if nothing is in its way."""
    if not all(map(find_spec, ("xllamacpp", "openai", "huggingface_hub", "gguf"))):
        error = MissingExtraError("The local model", "local")
        return f"{error} (llama.cpp has no wheel for musl systems; there, {_OTHER_MODEL})"
    if sys.platform == "linux" and platform.machine() == "x86_64":
        flags = _read(Path("/proc/cpuinfo")).split()
        if "flags" in flags and "avx2" not in flags:
            return (
                "The local model needs a processor with AVX2, and this one has none. "
                f"Turn it on if this is a virtual machine, or {_OTHER_MODEL}."
            )
    if sys.platform == "linux":
        try:
            ctypes.CDLL("libgomp.so.1")
        except OSError:
            return (
                "The local model needs the system library libgomp.so.1. Install it with "
                "'apt install libgomp1' or 'dnf install libgomp'."
            )
    return None


def thread_count(root: Path = Path("/")) -> int:
    """One thread for each core that may be used: any more only wait for each other."""
    if hasattr(os, "sched_getaffinity"):
        cpus = root / "sys/devices/system/cpu"
        cores = {
            _read(cpus / f"cpu{cpu}/topology/thread_siblings_list") or cpu
            for cpu in os.sched_getaffinity(0)
        }
        return min([len(cores), *_quotas(root)])
    # Half is near the number of performance cores, or of physical ones, on a Mac.
    return max(1, (os.cpu_count() or 2) // 2)


def _quotas(root: Path) -> list[int]:
    """The CPU limits of this process's control group and of each group above it."""
    groups = root / "sys/fs/cgroup"
    limits = []
    for line in [*_read(root / "proc/self/cgroup").splitlines(), "0::/"]:
        own = Path(line.split(":", 2)[-1].lstrip("/"))
        for group in (own, *own.parents):
            cgroup_v1 = groups / "cpu" / group
            limit = _read(groups / group / "cpu.max") or (
                f"{_read(cgroup_v1 / 'cpu.cfs_quota_us')} {_read(cgroup_v1 / 'cpu.cfs_period_us')}"
            )
            with suppress(ValueError):  # "max", or no such group
                quota, period = map(int, limit.split())
                if quota > 0:
                    limits.append(max(1, math.floor(quota / period)))
    return limits


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""

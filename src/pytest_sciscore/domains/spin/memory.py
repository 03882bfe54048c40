"""How much memory a solver may use, and the refusal of what would not fit."""

import math
import resource
from contextlib import suppress
from pathlib import Path

import psutil

from pytest_sciscore.domains.spin.system import InstanceError


def free_memory() -> int:
    """Bytes, within the machine's, the container's and the process's limits."""
    limits = [psutil.virtual_memory().available]
    used = psutil.Process().memory_info()
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space - used.vms)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()) - used.rss)
    return max(0, int(min(limits)))


def require_memory(needed: int, free: int, n_sites: int) -> None:
    if needed > free:
        raise InstanceError(
            f"{n_sites} sites would not fit in memory: the solver needs {_amount(needed)} and "
            f"{_amount(free)} is free. Use fewer sites, or free_fermion_traces for an XX chain"
        )


def _amount(size: int) -> str:
    if size >= 2**50:
        return f"about 1e{math.log10(size) - math.log10(2**30):.0f} GiB"
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"

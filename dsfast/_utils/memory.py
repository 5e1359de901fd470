"""Refusing work that cannot fit, since the system may kill a process instead of refusing it."""

import os
from contextlib import suppress

_NOT_WORTH_ASKING = 2**27
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class TooLargeError(MemoryError, ValueError):
    """A request needs more memory than this process can have."""


def require_memory(n_bytes: float, what: str, advice: str = "") -> None:
    if n_bytes > _NOT_WORTH_ASKING and n_bytes > (limit := _limit()):
        raise TooLargeError(
            f"{what} would take about {n_bytes / 1e9:,.1f} GB of memory, and this process "
            f"can have {limit / 1e9:,.1f} GB. {advice}".rstrip()
        )


def _limit() -> int:
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError), open(path) as file:
            limits.append(int(file.read()))
    return min(limits)

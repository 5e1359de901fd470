"""Refusing work that cannot fit, since the system may kill a process instead of refusing it."""

import os
import sys
from contextlib import suppress

from ..errors import TooLargeError

_NOT_WORTH_ASKING = 2**27
_OWN_GROUPS, _GROUPS = "/proc/self/cgroup", "/sys/fs/cgroup"


def require_memory(n_bytes: float, what: str, advice: str = "") -> None:
    if n_bytes > _NOT_WORTH_ASKING and n_bytes > (limit := _limit()):
        raise TooLargeError(
            f"{what} would take about {n_bytes / 1e9:,.1f} GB of memory, and this process "
            f"can have {limit / 1e9:,.1f} GB. {advice}".rstrip()
        )


def _limit() -> int:
    if sys.platform == "win32":  # which itself refuses an allocation that passes any other limit
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # a MEMORYSTATUSEX: its size, then the physical memory
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            raise ctypes.WinError()
        return status[1]
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space)
    groups = {"/"}  # a container sees its own group as the root
    with suppress(OSError), open(_OWN_GROUPS) as file:
        for _, controllers, group in (line.rstrip().split(":", 2) for line in file):
            while group not in groups and (not controllers or "memory" in controllers):
                groups.add(group)
                group = os.path.dirname(group)  # a limit holds for all the groups below it
    for group in groups:
        for path in (f"{group}/memory.max", f"/memory{group}/memory.limit_in_bytes"):
            with suppress(OSError, ValueError), open(_GROUPS + path) as file:
                limits.append(int(file.read()))
    return min(limits)

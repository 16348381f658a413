"""Settings of the C allocator that suit torch on a CPU."""

import ctypes
import platform

TRIM_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -4, -8  # from malloc.h


def keep_freed_memory() -> None:
    """Let glibc reuse large blocks, rather than fault in fresh pages for every activation."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(TRIM_THRESHOLD, 2**31 - 1)
        ctypes.CDLL(None).mallopt(MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(ARENA_MAX, 1)  # a thread's own arena always gives memory back

"""Starting and ending the processes that measure."""

import multiprocessing
import os
from multiprocessing.context import SpawnContext
from pathlib import Path

# glibc hands every large array back to the system, and fetching it afresh adds a third to a study's time.
_KEEP_MEMORY = f"glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:glibc.malloc.trim_threshold={768 * 2**20}"
# torch's threads wait for each other in a busy loop. At its usual length, one other busy process on two cores
# makes a radiograph take 30 times as long.
_SPINS = "5000"


def spawning() -> SpawnContext:
    """A fork would copy the parent's threads and sockets, and cannot use a GPU."""
    os.environ.setdefault("GLIBC_TUNABLES", _KEEP_MEMORY)
    os.environ.setdefault("GOMP_SPINCOUNT", _SPINS)
    try:
        os.chdir(Path.cwd())
    except OSError:
        # A new process enters this folder by its path, which under `sudo -u` may be closed to it.
        os.chdir("/")
    return multiprocessing.get_context("spawn")


def end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)

"""Running a task over many items, on local cores or a Dask cluster. An item that crashes fails alone."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from queue import LifoQueue
from typing import Any, Protocol

from node.text import cause
from node.work.processes import end_with_parent, spawning
from pipelines.errors import InputError

_BYTES_PER_WORKER = 2 * 2**30
_WORKERS_PER_GPU = 4
WORKER_NUMBER = "SHOULDER_NODE_WORKER"


@dataclass(frozen=True)
class Crash:
    reason: str


class Runner(Protocol):
    def run(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
        """Each item with its result or its `Crash`, as they finish."""

    def close(self) -> None: ...


class LocalRunner:
    """Each process has an executor of its own, because one that dies breaks its executor."""

    def __init__(self, workers: int | None, timeout_seconds: int) -> None:
        self._cores = (
            len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        )
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        self._chosen, self._timeout_seconds = workers, timeout_seconds
        self._workers = workers or max(1, min(self._cores, memory // _BYTES_PER_WORKER))
        self._processes: dict[int, ProcessPoolExecutor] = {}
        self._make_slots()

    def _make_slots(self) -> None:
        self._drivers = ThreadPoolExecutor(self._workers)
        # A process starts with its first task, so the one that was last at work goes first.
        self._idle: LifoQueue[int] = LifoQueue()
        for number in reversed(range(self._workers)):
            self._idle.put(number)

    def share_gpus(self, count: Callable[[str], int], device: str) -> int:
        """Have a worker count the GPUs, and keep few workers for them: each holds a CUDA context."""
        [(_, gpus)] = self.run(count, [device])
        if isinstance(gpus, Crash):
            return 0
        if gpus and not self._chosen:
            self._drivers.shutdown()
            self._workers = min(self._workers, _WORKERS_PER_GPU * gpus, max(gpus, self._cores // 2))
            self._make_slots()
        return gpus

    def run(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
        pending = {self._drivers.submit(self._run_one, task, item): item for item in items}
        for future in as_completed(pending):
            yield pending.pop(future), future.result()

    def close(self) -> None:
        self._drivers.shutdown(cancel_futures=True)
        for process in self._processes.values():
            process.shutdown()

    def _run_one(self, task: Callable[[Any], Any], item: Any) -> Any:
        number = self._idle.get()
        try:
            if number not in self._processes:
                threads = max(1, self._cores // self._workers)
                self._processes[number] = ProcessPoolExecutor(1, spawning(), _prepare, (number, threads))
            return self._processes[number].submit(_within, self._timeout_seconds, task, item).result()
        except BrokenExecutor:
            self._processes.pop(number).shutdown()
            return Crash(
                f"The worker crashed, ran out of memory, or took over {self._timeout_seconds} seconds."
            )
        except Exception as error:
            return _crash(error)
        finally:
            self._idle.put(number)


class DaskRunner:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask. In the checkout: pip install '.[cluster]'") from error
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"No Dask scheduler answers at {address}.") from error

    def run(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
        from distributed import KilledWorker, as_completed

        pending = dict(zip(self._client.map(task, items, pure=False), items, strict=True))
        suspects = []
        for future in as_completed(pending, loop=self._client.loop):
            try:
                result = future.result()
            except KilledWorker:
                if len(items) > 1:
                    suspects.append(pending.pop(future))
                    continue
                result = Crash("It crashed every worker that tried it.")
            except Exception as error:
                result = _crash(error)
            yield pending.pop(future), result
        # Dask blames a worker's death on all that it had queued, so each gets a try on its own.
        for item in suspects:
            yield from self.run(task, [item])

    def close(self) -> None:
        self._client.close()


def _crash(error: Exception) -> Crash:
    return Crash(f"The worker failed: {cause(error).rstrip('.')}.")


def _prepare(number: int, threads: int) -> None:
    os.environ[WORKER_NUMBER] = str(number)
    for limit in ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(limit, str(threads))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, with no traceback
    threading.Thread(target=end_with_parent, daemon=True).start()


def _within(seconds: int, task: Callable[[Any], Any], item: Any) -> Any:
    signal.alarm(seconds)  # with no handler this ends the process, even inside compiled code
    try:
        return task(item)
    finally:
        signal.alarm(0)

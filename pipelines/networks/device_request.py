"""Which device is wanted. This needs no torch, which takes seconds to import."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
DEVICE_NAMES = r"auto|cpu|cuda(:\d{1,2})?"
# torch, the driver, cuDNN and cuBLAS each say it in their own way. On a full card the last two cannot
# initialise, and cuDNN finds no "engine" or "algorithm" that has room to work.
_OUT_OF_MEMORY = re.compile(
    r"CUDA (driver )?(error: )?out of memory|CU(DNN|BLAS)_STATUS_(\w*ALLOC|NOT_INITIALIZED)"
    r"|[Uu]nable to find (an engine|a valid cuDNN algorithm)"
)


@dataclass
class DeviceRequest:
    """Once a model has been loaded, `description` names the device that it got."""

    setting: str
    description: str | None = None


_request: ContextVar[DeviceRequest | None] = ContextVar("device", default=None)


def current_request() -> DeviceRequest:
    return _request.get() or DeviceRequest("auto")


@contextmanager
def using_device(setting: str) -> Iterator[DeviceRequest]:
    """Models that are loaded or trained within the block go to this device."""
    token = _request.set(DeviceRequest(setting))
    try:
        yield current_request()
    finally:
        _request.reset(token)


def with_cpu_in_reserve(measure: Callable[[], T]) -> T:
    """If the GPU runs out of memory, measure once more on the CPU."""
    try:
        return measure()
    except RuntimeError as error:
        if not _OUT_OF_MEMORY.search(str(error)):
            raise
    # Outside the handler, whose traceback holds the failed attempt's tensors.
    with using_device("cpu"):
        return measure()

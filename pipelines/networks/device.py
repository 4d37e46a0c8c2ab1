"""Where the networks run: on an NVIDIA GPU that has proved to work, or on the CPU."""

import re
import warnings
from dataclasses import dataclass
from functools import cache

import torch

from pipelines.errors import InputError
from pipelines.networks.device_request import DEVICE_NAMES, current_request

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class ChosenDevice:
    """`description` is for the operator, and says why a GPU is not used where one might be expected."""

    device: torch.device
    description: str


@cache
def choose_device(setting: str = "auto") -> ChosenDevice:
    """With "auto", a GPU that does not work gives way to the CPU. With "cuda" or "cuda:N" it is an error."""
    if not re.fullmatch(DEVICE_NAMES, setting):
        raise InputError(f"There is no device {setting!r}. Give auto, cpu, cuda, or a GPU such as cuda:1.")
    if setting == "cpu":
        return ChosenDevice(_CPU, "the CPU")
    gpu = torch.device("cuda", int(setting.partition(":")[2] or 0))
    if not (fault := _fault_of(gpu)):
        return ChosenDevice(gpu, f"GPU {gpu.index} ({torch.cuda.get_device_name(gpu)})")
    if setting != "auto":
        raise InputError(f"The device {setting} cannot be used, because {fault}.")
    return ChosenDevice(_CPU, f"the CPU, because {fault}")


def _fault_of(gpu: torch.device) -> str | None:
    """torch calls a card available even if it has no kernels for it, so one operation is tried."""
    if not torch.backends.cuda.is_built():
        return "this PyTorch was built without CUDA"
    try:
        with warnings.catch_warnings(action="ignore"):
            if not torch.cuda.is_available():
                return "PyTorch finds no NVIDIA GPU with a working driver"
            ones = torch.ones(1, 1, 3, 3, dtype=torch.float16, device=gpu)
            torch.conv2d(ones, ones).sum().item()
    except RuntimeError as error:
        return f"GPU {gpu.index} failed a trial ({str(error).strip().partition(chr(10))[0].rstrip('.')})"
    return None


def best_device() -> torch.device:
    request = current_request()
    chosen = choose_device(request.setting)
    request.description = chosen.description
    return chosen.device


def half_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware computes in it."""
    native = (
        torch.cuda.is_bf16_supported(False)
        if device.type == "cuda"
        else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)

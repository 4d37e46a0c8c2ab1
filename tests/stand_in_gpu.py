"""A stand-in for a GPU. It computes on the CPU, and refuses what CUDA would refuse.

A tensor counts as being on the GPU if its storage is marked, so views and parameters keep their device.
"""

import warnings
from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pipelines.networks import device

GPU = torch.device("cuda", 0)
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _placed(tensor, gpu):
    """A copy on the GPU or on the CPU, unless the tensor is there already."""
    if on_gpu(tensor) != gpu:
        tensor = tensor.clone()
        tensor.untyped_storage().on_gpu = gpu
    return tensor


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


class _Operations(TorchDispatchMode):
    """Sees every operation, those of a backward pass included."""

    count = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name, inputs = function.overloadpacket.__name__, _tensors(arguments, options)
        # Data may be copied either way, and a tensor on the GPU takes indices and scalars from the CPU.
        if name == "copy_":
            inputs = inputs[:1]
        elif name in _INDEXING and on_gpu(inputs[0]):
            inputs = _tensors(arguments[0], arguments[2:])
        gpu = any(map(on_gpu, inputs))
        if gpu and not all(on_gpu(each) or each.ndim == 0 or not each.numel() for each in inputs):
            raise RuntimeError(f"Expected all tensors of {name} to be on the same device.")
        output = function(*arguments, **(options or {}))
        self.count += gpu
        for each in _tensors(output) if gpu else ():
            each.untyped_storage().on_gpu = True
        return output


class _Calls(TorchFunctionMode):
    """Sees the calls that name a device, or ask for one."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = dict(options or {}), getattr(function, "__name__", "")
        if function == Tensor.device.__get__ and on_gpu(arguments[0]):
            return GPU
        if name in ("numpy", "__array__") and on_gpu(arguments[0]):
            raise TypeError("A tensor on the GPU cannot be converted to numpy. Use Tensor.cpu() first.")
        if name in ("device", "_parse_to"):
            return function(*arguments, **options)
        target = "cpu" if name == "cpu" else options.get("device")
        if name == "to" and len(arguments) > 1 and isinstance(arguments[1], str | torch.device):
            target, arguments = arguments[1], (arguments[0], "cpu", *arguments[2:])
        elif name == "to" and len(arguments) > 1 and isinstance(arguments[1], Tensor):
            target = GPU if on_gpu(arguments[1]) else "cpu"
        elif name == "new_tensor" and not target and on_gpu(arguments[0]):
            target = GPU
        if options.get("device"):
            options["device"] = "cpu"
        output = function(*arguments, **options)
        return _placed(output, str(target).startswith("cuda")) if target else output


@contextmanager
def stand_in_gpu(unusable=()):
    """Within the block, on this thread, "auto" and "cuda" choose the stand-in. Gives a count of its work."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*CUDA.*")
        patch.setattr(device, "_fault_of", lambda gpu: "it has no kernels" if gpu.index in unusable else None)
        patch.setattr(torch.cuda, "get_device_name", lambda gpu: "stand-in")
        patch.setattr(torch.cuda, "is_bf16_supported", lambda emulated: False)
        device.choose_device.cache_clear()
        try:
            with _Calls(), _Operations() as operations:
                yield operations
        finally:
            device.choose_device.cache_clear()

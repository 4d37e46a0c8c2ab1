"""A trained network, rearranged to run faster with the same answers."""

import copy
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

_CONVOLUTIONS = (nn.Conv2d, nn.Conv3d)
_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d)


class _OneDnnConvolution(nn.Module):
    """torch leaves a single small volume to a routine that takes seven times as long as oneDNN's."""

    def __init__(self, convolution: nn.Conv2d | nn.Conv3d) -> None:
        super().__init__()
        layout = torch.channels_last if convolution.weight.ndim == 4 else torch.channels_last_3d
        self.convolution = convolution
        self.layout = layout
        self.weights = {
            dtype: convolution.weight.detach().to(dtype).contiguous(memory_format=layout)
            for dtype in (torch.float32, torch.bfloat16)
        }

    def forward(self, features: Tensor) -> Tensor:
        own = self.convolution
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        return torch.mkldnn_convolution(
            features.to(dtype, memory_format=self.layout),
            self.weights[dtype],
            own.bias,
            own.padding,  # type: ignore[arg-type]
            own.stride,
            own.dilation,
            own.groups,
        )


class _Halving(nn.Module):
    """Maximum pooling without the indices, on which torch's own spends most of its time."""

    def forward(self, features: Tensor) -> Tensor:
        for axis in range(2, features.ndim):
            features = torch.maximum(*features.unfold(axis, 2, 2).unbind(-1))
        return features


def for_inference(network: nn.Module, device: torch.device) -> nn.Module:
    """A copy in which each convolution also does the batch normalisation that is declared after it."""
    network = copy.deepcopy(network).eval()
    for parent in list(network.modules()):
        children = [*parent.named_children(), ("", nn.Identity())]
        for (name, layer), (next_name, next_layer) in pairwise(children):
            if isinstance(layer, nn.MaxPool3d) and layer.kernel_size == 2:
                parent.add_module(name, _Halving())
            if not isinstance(layer, _CONVOLUTIONS):
                continue
            if isinstance(next_layer, _NORMS) and type(next_layer) in _NORMS:
                layer = fuse_conv_bn_eval(layer, next_layer)
                parent.add_module(next_name, nn.Identity())
            has_one_dnn = device.type == "cpu" and torch.backends.mkldnn.is_available()
            parent.add_module(name, _OneDnnConvolution(layer) if has_one_dnn else layer)
    return network

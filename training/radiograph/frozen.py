"""A faster copy of a network's encoder, for training that leaves the encoder as it is."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from pipelines.networks.store import Model
from pipelines.radiograph.network import MapNetwork


class _QuantisedConvolution(nn.Module):
    """In 8-bit integers, which takes half the time. Its input must not be negative."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        weight, self._bias = convolution.weight, convolution.bias
        # With the weights' eighth bit, AVX2's sums of two products would overflow.
        self._steps = weight.abs().amax(dim=(1, 2, 3)).clamp(min=1e-8) / 63
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._geometry = (convolution.stride, convolution.padding, convolution.dilation, convolution.groups)
        whole = (weight / self._steps[:, None, None, None]).round().to(torch.int8)
        self._weight = torch.ops.onednn.qconv_prepack(whole, self._steps, 1.0, 0, *self._geometry, None)

    def forward(self, features: Tensor) -> Tensor:
        step = max(features.permute(0, 2, 3, 1).max().item(), 1e-8) / 255
        whole = torch.add(0.5, features.float(), alpha=1 / step).to(torch.uint8)
        weights = (self._weight, self._steps, self._zeros, self._bias)
        return torch.ops.onednn.qconv_pointwise(
            whole, step, 0, *weights, *self._geometry, 1.0, 0, torch.float32, "none", [], None
        )


def frozen_copy(model: Model) -> MapNetwork:
    """On an x86 CPU its residual blocks compute in 8 bits, which moves a landmark by about 0.1 pixels."""
    network = copy.deepcopy(model.network).requires_grad_(False)
    assert isinstance(network, MapNetwork)
    network.conv1, network.bn1 = fuse_conv_bn_eval(network.conv1, network.bn1), nn.Identity()  # type: ignore[assignment]
    if model.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        for block in (*network.layer1, *network.layer2, *network.layer3):
            for convolution, norm in (("conv1", "bn1"), ("conv2", "bn2")):
                fused = fuse_conv_bn_eval(getattr(block, convolution), getattr(block, norm))
                block.add_module(convolution, _QuantisedConvolution(fused))
                block.add_module(norm, nn.Identity())
    return network

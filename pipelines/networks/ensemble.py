"""Networks of one shape that answer together."""

from typing import Any

import torch
from torch import Tensor, nn


class Ensemble(nn.ModuleList):
    """The mean of its members' outputs, which are tensors or tuples of them."""

    def forward(self, batch: Tensor) -> Any:
        outputs = [member(batch) for member in self]
        if isinstance(outputs[0], Tensor):
            return torch.stack(outputs).mean(dim=0)
        return tuple(torch.stack(parts).mean(dim=0) for parts in zip(*outputs, strict=True))

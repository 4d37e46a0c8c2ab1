"""How the networks see CT values."""

import torch
from torch import Tensor


def windows(hu: Tensor) -> Tensor:
    """A batch of images as three channels: soft tissue, air to bone, and where there are data."""
    known = ~hu.isnan()
    hu = hu.nan_to_num(-1000.0)
    return torch.stack([hu.clamp(-200, 200) / 100, hu.clamp(-600, 1000) / 400, known.to(hu.dtype)], dim=1)


def with_positions(channels: Tensor, positions_mm: Tensor) -> Tensor:
    """Add channels that tell each pixel where in the frame it lies."""
    positions = positions_mm.to(channels).movedim(-1, 0) / 50
    return torch.cat([channels, positions.expand(len(channels), *positions.shape)], dim=1)

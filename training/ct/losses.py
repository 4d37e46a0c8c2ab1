"""Losses that the CT networks share."""

import torch
from torch import Tensor

from pipelines.ct.alignment import heat_moments
from pipelines.ct.sampling import Grid


def segmentation_loss(logits: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """Cross-entropy and Dice, over the pixels whose class is known (not −1)."""
    # A row for each class is several times faster than a column.
    log_probability = logits.transpose(0, 1).contiguous().flatten(1).float().log_softmax(dim=0)
    known, classes = (classes >= 0).flatten().float(), classes.flatten().clamp(min=0)
    right = log_probability.gather(0, classes[None])[0]
    overlap, counts = (
        known.new_zeros(len(log_probability)).index_add(0, classes, each)
        for each in (right.exp() * known, known)
    )
    dice = (2 * overlap + 1) / ((log_probability.exp() * known).sum(dim=1) + counts + 1)
    return {"entropy": -(right * known).sum() / counts.sum(), "dice": 1 - dice[1:].mean()}


def keypoint_loss(logits: Tensor, points_mm: Tensor, grid: Grid, sigma_mm: float) -> dict[str, Tensor]:
    """Cross-entropy with a Gaussian at each point that is not NaN, and the distance of the heatmap's mean."""
    known = ~points_mm.isnan().any(dim=-1)
    logits, points_mm = logits.float()[known].contiguous(), points_mm[known]
    with torch.autocast(logits.device.type, enabled=False):
        distances = torch.cdist(points_mm, grid.points().reshape(-1, 3).to(points_mm))
        heat = (-((distances / sigma_mm).clamp(max=7.5) ** 2) / 2).softmax(dim=-1)
        found_mm, _ = heat_moments(logits, grid)
    return {
        "heat": -(heat * logits.flatten(1).log_softmax(dim=-1)).sum(dim=-1).mean(),
        "distance": (found_mm - points_mm).norm(dim=-1).mean() / sigma_mm,
    }

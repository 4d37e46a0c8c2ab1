"""Losses that the CT networks share."""

import torch
from torch import Tensor

from pipelines.ct.keypoints import heat_moments
from pipelines.ct.sampling import Grid


def segmentation_loss(logits: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """Cross-entropy and Dice, over the pixels whose class is known (not −1)."""
    # A row for each class, and weights in place of a selection of pixels, are several times faster.
    log_probability = logits.transpose(0, 1).contiguous().flatten(1).float().log_softmax(dim=0)
    classes = classes.flatten()
    truth = (classes == torch.arange(len(log_probability), device=classes.device)[:, None]).float()
    probability, counts = log_probability.exp() * (classes >= 0), truth.sum(dim=1)
    dice = (2 * (probability * truth).sum(dim=1) + 1) / (probability.sum(dim=1) + counts + 1)
    return {"entropy": -(log_probability * truth).sum() / counts.sum(), "dice": 1 - dice[1:].mean()}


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

"""The glenoid's articular face, as a surface."""

import numpy as np
import torch
from torch import Tensor

from pipelines.ct.sampling import Grid
from pipelines.findings import Frame, Points


def face_frame(scapula: Frame, rim_mm: Points) -> Frame:
    top, bottom, front, back = rim_mm
    up = (top - bottom) / np.linalg.norm(top - bottom)
    normal = np.cross(front - back, up)
    normal /= np.linalg.norm(normal)
    return Frame(
        scapula.to_patient((top + bottom) / 2), *np.stack([normal, np.cross(up, normal), up]) @ scapula.axes
    )


def read_surface(logits: Tensor, grid: Grid) -> tuple[Tensor, Tensor, Tensor]:
    """For each ray along the grid's first axis: where it meets the face, the variance of that, and the
    logit of its meeting the face at all."""
    levels = grid.points()[:, :1, :1, 0].to(logits.device)
    chances = logits[:, 0].softmax(dim=1)
    height = (chances * levels).sum(dim=1)
    return height, (chances * levels**2).sum(dim=1) - height**2, (chances * logits[:, 1]).sum(dim=1)


def fit_slopes(height_mm: Tensor, weights: Tensor, grid: Grid) -> Tensor:
    """Of each surface's least-squares plane, along the grid's last two axes."""
    across = grid.points()[0, ..., 1:].flatten(0, 1).to(weights.device)
    weights = weights.flatten(1)[..., None]
    centred = across - (weights * across).sum(dim=1, keepdim=True) / weights.sum(dim=1, keepdim=True)
    weighted = (weights * centred).mT
    return torch.linalg.solve(weighted @ centred, weighted @ height_mm.flatten(1)[..., None])[..., 0]

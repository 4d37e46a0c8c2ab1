"""Samples into batches, and losses over targets that are NaN where unknown."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipelines.radiograph.crops import Picture, network_input
from training.loop import Batch

Sample = tuple[Picture, Mapping[str, Any]]


def collate(samples: Sequence[Sample]) -> Batch:
    pictures, targets = zip(*samples, strict=True)
    columns = {name: np.array([target[name] for target in targets], np.float32) for name in targets[0]}
    return {"image": network_input(pictures)} | {name: torch.from_numpy(a) for name, a in columns.items()}


def one_hot(value: str | None, classes: Sequence[str]) -> list[float]:
    """All zero for an unknown class, which then costs nothing."""
    return [float(value == name) for name in classes]


def known_mean(loss: Callable[..., Tensor], predicted: Tensor, target: Tensor) -> Tensor:
    known = target.isfinite()
    return (loss(predicted, target.nan_to_num(), reduction="none") * known).sum() / known.sum().clamp(min=1)


def sign_loss(logits: Tensor, target: Tensor) -> Tensor:
    return known_mean(functional.binary_cross_entropy_with_logits, logits, target)

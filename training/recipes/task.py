"""A task is what differs between the networks that a recipe can train: their samples and losses."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from torch import Tensor, nn

from pipelines.findings import Points
from pipelines.networks.ensemble import Ensemble
from pipelines.networks.store import Settings
from pipelines.radiograph.crops import Picture, similarity
from training.loop import Batch
from training.recipes.settings import PaperRecipe
from training.sets.cases import Case


class Task(ABC):
    """The result replaces the shipped `model`. Each fold trains a network for each of `parts`."""

    model: str
    settings: Settings
    parts: Sequence[str] = ("network",)

    @abstractmethod
    def choose(self, cases: Sequence[Case]) -> list[Case]:
        """Those that have the labels which this network learns from."""

    @abstractmethod
    def samples(self, case: Case, rng: np.random.Generator) -> Mapping[str, Sequence[Any]]:
        """For each part, what `batch` draws from."""

    @abstractmethod
    def network(self) -> nn.Module:
        """One part, as it is before training."""

    @abstractmethod
    def batch(self, samples: Sequence[Any], rng: np.random.Generator) -> Batch: ...

    @abstractmethod
    def losses(self, network: nn.Module, batch: Batch) -> Mapping[str, Tensor]: ...

    def assemble(self, folds: Sequence[Sequence[nn.Module]]) -> tuple[nn.Module, Settings]:
        """The model that the node loads, from the parts of each fold."""
        members = [self.member(parts) for parts in folds]
        if len(members) == 1:
            return members[0], self.settings
        return Ensemble(members), {**self.settings, "members": len(members)}

    def member(self, parts: Sequence[nn.Module]) -> nn.Module:
        return parts[0]


def random_pose(recipe: PaperRecipe, side: int, rng: np.random.Generator, mirrored: bool = False) -> Points:
    """An affine that scales and turns a square about its middle."""
    middle = np.full(2, (side - 1) / 2)
    scale, degrees = rng.uniform(-1, 1, 2) * [recipe.scale, recipe.rotation_deg]
    return similarity(middle, 1 + scale, degrees, mirrored) @ similarity(-middle)


def posed(picture: np.ndarray, pose: Points, side: int, beyond: float = 0) -> Picture:
    return cv2.warpAffine(picture.astype(np.float32), pose[:2], (side, side), borderValue=beyond)

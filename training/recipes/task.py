"""A task is what differs between the networks that a recipe can train: their samples and losses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn
from torch.utils.data import default_collate

from pipelines.errors import InputError
from pipelines.models import Models
from pipelines.networks.ensemble import Ensemble
from pipelines.networks.store import SHIPPED, Settings, settings_of
from pipelines.networks.unet import build_unet
from training.loop import Batch
from training.recipes.settings import BaseRecipe
from training.sets.cases import Case


class Task(ABC):
    """The result replaces the shipped `model`, and has its settings except for `own_settings`. Each fold
    trains a network for each of `parts`. `data` is the project's data folder, if the cases come from it."""

    model: str
    own_settings: ClassVar[Settings] = {}
    parts: Sequence[str] = ("network",)
    sample: Callable[..., Batch]
    losses: Callable[..., Mapping[str, Tensor]]

    def __init__(self, recipe: BaseRecipe, cases: Sequence[Case], out: Path, data: Path | None) -> None:
        self.recipe, self.out, self.data = recipe, out, data
        self.cases = [case for case in cases if not case.held_out and self.learns_from(case)]
        if not self.cases:
            raise InputError(f"The set has no case to train the {recipe.network} network on.")
        self.settings = {**settings_of(SHIPPED / self.model), **self.own_settings}
        self.rng = np.random.default_rng(recipe.seed)
        self._read_once = cache(self.read)

    @cached_property
    def shipped(self) -> Models:
        return Models.load()

    @property
    def start(self) -> Path | None:
        """The model whose weights the training loop gives each network."""
        return SHIPPED / self.model if self.recipe.start == "shipped" else None

    @abstractmethod
    def learns_from(self, case: Case) -> bool: ...

    def read(self, case: Case) -> Sequence[Any]:
        """The sources that one case gives. It is called once for each case."""
        return []

    def sources(self, cases: Sequence[Case], part: str) -> Any:
        """What `batch` draws from."""
        return [each for case in cases for each in self._read_once(case)]

    def network(self) -> nn.Module:
        return build_unet(self.settings)

    def batch(self, sources: Any, rng: np.random.Generator) -> Batch:
        """One sample from each of `batch_size` random sources."""
        drawn = rng.integers(len(sources), size=self.recipe.batch_size)
        return default_collate([self.sample(sources[index], rng) for index in drawn])

    def assemble(
        self, folds: Sequence[Sequence[nn.Module]], cases: Sequence[Case]
    ) -> tuple[nn.Module, Settings]:
        """The model that the node loads, from the parts of each fold and the cases that they learnt from."""
        members = [self.member(parts) for parts in folds]
        if len(members) == 1:
            return members[0], self.settings
        return Ensemble(members), {**self.settings, "members": len(members)}

    def member(self, parts: Sequence[nn.Module]) -> nn.Module:
        return parts[0]

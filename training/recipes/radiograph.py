"""The tasks for radiographs: our landmarks, and the paper's heatmaps and views."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.errors import InputError
from pipelines.findings import Points
from pipelines.networks.ensemble import Ensemble
from pipelines.networks.paper_radiograph import (
    PAPER_VIEWS,
    Paired,
    build_paper_network,
    paper_input,
    stretched,
)
from pipelines.networks.store import LIMITS, SHIPPED, Settings, load_model
from pipelines.radiograph.crops import Picture, apply, inverse, similarity
from pipelines.radiograph.finder import survey
from pipelines.radiograph.geometry import INFERIOR, SUPERIOR, TUBEROSITY
from pipelines.radiograph.landmarks import fit_joint
from pipelines.radiograph.network import MapNetwork, build_network
from pipelines.radiograph.networks import FINDER, LANDMARKS
from training.loop import Batch, random_batch
from training.radiograph import landmarker
from training.radiograph.batches import collate
from training.radiograph.examples import placed
from training.recipes.settings import HeatmapsRecipe, LandmarksRecipe, ViewsRecipe
from training.recipes.task import Task, posed, random_pose
from training.sets.cases import Case


class _RadiographTask(Task):
    def __init__(self) -> None:
        self._finder = load_model(SHIPPED / FINDER, build_network)
        self._shipped = load_model(SHIPPED / self.model, build_network)
        self.settings = dict(self._shipped.settings)
        if LIMITS in self.settings:
            # The rim network would move the rims back from where the new labels have them.
            self.settings[LIMITS] = {**self.settings[LIMITS], "rim_weight": 0.0}

    def choose(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if case.landmarks_px]

    def _as_served(self, case: Case) -> tuple[Picture, list[Points]]:
        """The picture that the node would measure, and each rater's points on it."""
        seen = survey(case.read_radiograph(), self._finder)
        to_picture = inverse(seen.to_stored)
        return (seen.picture, [apply(to_picture, points) for points in case.landmarks_px.values()])


class LandmarksTask(_RadiographTask):
    """Only the layers that draw the heatmaps learn. A hospital's clean AP views would make the others forget
    prostheses, dislocations and oblique views."""

    model = LANDMARKS

    def __init__(self, recipe: LandmarksRecipe) -> None:
        super().__init__()
        self._recipe = recipe

    def samples(self, case: Case, rng: np.random.Generator) -> Mapping[str, Sequence[Any]]:
        picture, labels = self._as_served(case)
        mean = np.mean(labels, axis=0)
        mirrored = bool(np.linalg.det(mean[[SUPERIOR, TUBEROSITY]] - mean[INFERIOR]) < 0)
        to_picture = fit_joint(mean, similarity(mirrored=mirrored))
        example = replace(placed(picture.clip(0, 1), to_picture, "ap"), located=True)
        return {
            "network": [replace(example, landmarks=apply(inverse(to_picture), points)) for points in labels]
        }

    def network(self) -> nn.Module:
        network = load_model(SHIPPED / self.model, build_network).network
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(name.startswith(("narrow.", "merge.", "maps.")))
        return network

    def batch(self, samples: Sequence[Any], rng: np.random.Generator) -> Batch:
        drawn = rng.integers(len(samples), size=self._recipe.batch_size)
        return collate([landmarker.sample(samples[index], rng) for index in drawn])

    def losses(self, network: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        assert isinstance(network, MapNetwork)
        # Batch normalisation keeps the shipped statistics, which come from far more images.
        maps = network.eval().decode(network.encode(batch["image"]))
        with torch.autocast(maps.device.type, enabled=False):
            return landmarker.point_losses(maps, batch)


class _PaperTask(_RadiographTask):
    def __init__(self, recipe: HeatmapsRecipe | ViewsRecipe) -> None:
        super().__init__()
        self._recipe = recipe
        self._paper = {"task": recipe.network, "encoder": recipe.encoder, "size": recipe.size}

    def network(self) -> nn.Module:
        logging.getLogger("timm").setLevel(logging.ERROR)  # It warns that an encoder needs no classifier.
        try:
            return build_paper_network(self._paper, pretrained=self._recipe.start == "imagenet")
        except Exception as error:  # timm and the hub's client have no common base class
            raise InputError(
                f"The encoder {self._recipe.encoder} cannot be made or downloaded: {error}"
            ) from error

    def batch(self, samples: Sequence[Any], rng: np.random.Generator) -> Batch:
        return random_batch(samples, self._posed, self._recipe.batch_size, rng)

    def _posed(self, sample: Any, rng: np.random.Generator) -> Batch:
        (square, label), size = sample, self._recipe.size
        pose = random_pose(self._recipe, size, rng, mirrored=rng.random() < 0.5)
        return {"image": paper_input(posed(square, pose, size)), "target": self.target(label, pose)}

    def target(self, label: Any, pose: Points) -> Tensor:
        return torch.tensor(label)

    def assemble(self, folds: Sequence[Sequence[nn.Module]]) -> tuple[nn.Module, Settings]:
        network = Paired(self._shipped.network, Ensemble(map(self.member, folds)))
        return network, {**self.settings, "paper": {**self._paper, "members": len(folds)}}


class HeatmapsTask(_PaperTask):
    model = LANDMARKS
    _recipe: HeatmapsRecipe

    def samples(self, case: Case, rng: np.random.Generator) -> Mapping[str, Sequence[Any]]:
        picture, labels = self._as_served(case)
        square, to_picture = stretched(picture, self._recipe.size)
        return {
            "network": [(square.astype(np.float16), apply(inverse(to_picture), points)) for points in labels]
        }

    def target(self, label: Any, pose: Points) -> Tensor:
        offsets = torch.arange(self._recipe.size) - torch.tensor(apply(pose, label)).float()[..., None]
        across, down = torch.exp(offsets.square() / (-2 * self._recipe.sigma_px**2)).unbind(dim=1)
        return down[:, :, None] * across[:, None]

    def losses(self, network: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        weights = 1 + self._recipe.peak_weight * batch["target"]
        # In hundredths, so that the curve's five decimals still show it late in a run.
        return {"weighted_mse": 100 * (weights * (network(batch["image"]) - batch["target"]).square()).mean()}


class ViewsTask(_PaperTask):
    model = FINDER

    def choose(self, cases: Sequence[Case]) -> list[Case]:
        if lacking := [view for view in PAPER_VIEWS if all(case.view != view for case in cases)]:
            raise InputError(f"The set has no radiograph to train on whose view is {' or '.join(lacking)}.")
        return [case for case in cases if case.view in PAPER_VIEWS]

    def samples(self, case: Case, rng: np.random.Generator) -> Mapping[str, Sequence[Any]]:
        picture, _ = self._as_served(case)
        square, _ = stretched(picture, self._recipe.size)
        return {"network": [(square.astype(np.float16), PAPER_VIEWS.index(case.view))]}

    def losses(self, network: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        return {"entropy": functional.cross_entropy(network(batch["image"]), batch["target"])}

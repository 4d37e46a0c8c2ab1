"""The papers' networks: a U-Net for each muscle, heatmaps of the landmarks, and a classifier of views."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.ct.anatomy import AIR_HU
from pipelines.ct.channels import windows
from pipelines.ct.section import PIXEL_MM, cut_section
from pipelines.errors import InputError
from pipelines.findings import Muscle, Points
from pipelines.networks.ensemble import Ensemble
from pipelines.networks.muscle_unets import MuscleUNet, MuscleUNets
from pipelines.networks.paper_radiograph import (
    PAPER_VIEWS,
    Paired,
    build_paper_network,
    paper_input,
    stretched,
)
from pipelines.networks.store import LIMITS, SHIPPED, Settings, load_model
from pipelines.radiograph.crops import Picture, apply, inverse, similarity
from pipelines.radiograph.network import build_network
from training.ct.painting import outline_mask
from training.loop import Batch
from training.radiograph.tasks import OnLandmarks, OnViews, RadiographTask
from training.recipes.settings import EncoderRecipe, HeatmapsRecipe, MuscleUNetsRecipe, PaperRecipe
from training.recipes.task import Task
from training.sets.cases import Case


def _random_pose(recipe: PaperRecipe, side: int, rng: np.random.Generator, mirrored: bool = False) -> Points:
    """An affine that scales and turns a square about its middle."""
    middle = np.full(2, (side - 1) / 2)
    scale, degrees = rng.uniform(-1, 1, 2) * [recipe.scale, recipe.rotation_deg]
    return similarity(middle, 1 + scale, degrees, mirrored) @ similarity(-middle)


def _posed(picture: np.ndarray, pose: Points, side: int, beyond: float = 0) -> Picture:
    return cv2.warpAffine(picture.astype(np.float32), pose[:2], (side, side), borderValue=beyond)


class MuscleUNetsTask(Task):
    model, parts = "ct_outliner", tuple(Muscle)
    recipe: MuscleUNetsRecipe

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        unet = {"size": self.recipe.size, "widths": self.recipe.widths}
        self.settings = {"pixel_mm": PIXEL_MM, "muscle_unet": unet, LIMITS: self.settings[LIMITS]}

    def learns_from(self, case: Case) -> bool:
        return bool(case.outlined)

    def read(self, case: Case) -> Sequence[Any]:
        """Each rater's outline, once as it is and then in other poses."""
        hu, sources = cut_section(case.read_volume(), case.frame).hu, []
        for shoulder in case.shoulders.values():
            for muscle, outline in shoulder.outlines_mm.items():
                poses = [
                    _random_pose(self.recipe, max(hu.shape), self.rng) for _ in range(self.recipe.copies - 1)
                ]
                mask = outline_mask(outline)
                sources += [(muscle, hu, mask, pose) for pose in [np.eye(3), *poses]]
        return sources

    def sources(self, cases: Sequence[Case], part: str) -> Any:
        return [rest for muscle, *rest in super().sources(cases, part) if muscle == part]

    def network(self) -> nn.Module:
        return MuscleUNet(**self.settings["muscle_unet"])

    def sample(self, source: Any, _: np.random.Generator) -> Batch:
        hu, mask, pose = source
        return {
            "hu": torch.from_numpy(_posed(hu, pose, max(hu.shape), AIR_HU)),
            "mask": torch.from_numpy(_posed(mask, pose, max(hu.shape))),
        }

    def losses(self, network: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        logits, mask = network(windows(batch["hu"]))[:, 0], batch["mask"]
        probability = logits.sigmoid()
        return {
            "entropy": functional.binary_cross_entropy_with_logits(logits, mask),
            "dice": 1 - (2 * (probability * mask).sum() + 1) / (probability.sum() + mask.sum() + 1),
        }

    def member(self, parts: Sequence[nn.Module]) -> nn.Module:
        return MuscleUNets(parts)


class _EncoderTask(RadiographTask):
    recipe: EncoderRecipe

    @property
    def _paper(self) -> Settings:
        return {"task": self.recipe.network, "encoder": self.recipe.encoder, "size": self.recipe.size}

    def network(self) -> nn.Module:
        logging.getLogger("timm").setLevel(logging.ERROR)  # It warns that an encoder needs no classifier.
        try:
            return build_paper_network(self._paper, pretrained=self.recipe.start == "imagenet")
        except Exception as error:  # timm and the hub's client have no common base class
            raise InputError(
                f"The encoder {self.recipe.encoder} cannot be made or downloaded: {error}"
            ) from error

    def sample(self, source: Any, rng: np.random.Generator) -> Batch:
        (square, label), size = source, self.recipe.size
        pose = _random_pose(self.recipe, size, rng, mirrored=rng.random() < 0.5)
        return {"image": paper_input(_posed(square, pose, size)), "target": self.target(label, pose)}

    def target(self, label: Any, pose: Points) -> Tensor:
        return torch.tensor(label)

    def assemble(
        self, folds: Sequence[Sequence[nn.Module]], cases: Sequence[Case]
    ) -> tuple[nn.Module, Settings]:
        shipped = load_model(SHIPPED / self.model, build_network).network
        paper = {**self._paper, "members": len(folds)}
        return Paired(shipped, Ensemble(map(self.member, folds))), {**self.settings, "paper": paper}


class HeatmapsTask(_EncoderTask, OnLandmarks):
    recipe: HeatmapsRecipe

    def read(self, case: Case) -> Sequence[Any]:
        picture, labels = self.as_served(case)
        square, to_picture = stretched(picture, self.recipe.size)
        return [(square.astype(np.float16), apply(inverse(to_picture), points)) for points in labels]

    def target(self, label: Any, pose: Points) -> Tensor:
        offsets = torch.arange(self.recipe.size) - torch.tensor(apply(pose, label)).float()[..., None]
        across, down = torch.exp(offsets.square() / (-2 * self.recipe.sigma_px**2)).unbind(dim=1)
        return down[:, :, None] * across[:, None]

    def losses(self, network: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        weights = 1 + self.recipe.peak_weight * batch["target"]
        # In hundredths, so that the curve's five decimals still show it late in a run.
        return {"weighted_mse": 100 * (weights * (network(batch["image"]) - batch["target"]).square()).mean()}


class PaperViewsTask(_EncoderTask, OnViews):
    def read(self, case: Case) -> Sequence[Any]:
        square, _ = stretched(self.as_served(case)[0], self.recipe.size)
        return [(square.astype(np.float16), PAPER_VIEWS.index(case.view))]

    def losses(self, network: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        return {"entropy": functional.cross_entropy(network(batch["image"]), batch["target"])}

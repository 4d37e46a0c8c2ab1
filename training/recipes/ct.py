"""The tasks for CT: our outliner, and the paper's network for each muscle."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.ct.anatomy import AIR_HU
from pipelines.ct.channels import windows
from pipelines.ct.section import PIXEL_MM, cut_section
from pipelines.findings import Muscle
from pipelines.networks.muscle_unets import MuscleUNet, MuscleUNets
from pipelines.networks.store import LIMITS, SHIPPED, load_model
from pipelines.networks.unet import build_unet
from training.ct import outliner
from training.ct.painting import outline_mask
from training.loop import Batch, random_batch
from training.recipes.settings import MuscleUNetsRecipe, OutlinerRecipe
from training.recipes.task import Task, posed, random_pose
from training.sets.cases import Case
from training.sets.sections import scan_near

_CUTS_IN_ALL, _CUTS_PER_CASE = 6000, 24


class _CtTask(Task):
    model = "ct_outliner"

    def __init__(self) -> None:
        self._shipped = load_model(SHIPPED / self.model, build_unet)

    def choose(self, cases: Sequence[Case]) -> list[Case]:
        chosen = [case for case in cases if case.shoulders]
        self._count = len(chosen)
        return chosen


class OutlinerTask(_CtTask):
    def __init__(self, recipe: OutlinerRecipe) -> None:
        super().__init__()
        self._recipe, self.settings = recipe, self._shipped.settings

    def samples(self, case: Case, rng: np.random.Generator) -> Mapping[str, Sequence[Any]]:
        scan, shoulders = scan_near(case.read_volume(), case.frame), list(case.shoulders.values())
        count = max(1, min(_CUTS_PER_CASE, _CUTS_IN_ALL // self._count) // len(shoulders))
        return {"network": [outliner.cut_near(scan, shoulder, rng) for shoulder in shoulders * count]}

    def network(self) -> nn.Module:
        network = build_unet(self.settings)
        if self._recipe.start == "shipped":
            network.load_state_dict(self._shipped.network.state_dict())
            network.down[: self._recipe.frozen_levels].requires_grad_(False)
        return network.to(memory_format=torch.channels_last)

    def batch(self, samples: Sequence[Any], rng: np.random.Generator) -> Batch:
        recipe = self._recipe
        patch_px = (recipe.patch_height_mm, recipe.patch_width_mm)
        return outliner.draw_batch(samples, rng, recipe.batch_size, recipe.lowered_share, patch_px)

    def losses(self, network: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        return outliner.outliner_losses(network, batch)


class MuscleUNetsTask(_CtTask):
    parts = tuple(Muscle)

    def __init__(self, recipe: MuscleUNetsRecipe) -> None:
        super().__init__()
        self._recipe, unet = recipe, {"size": recipe.size, "widths": recipe.widths}
        self.settings = {"pixel_mm": PIXEL_MM, "muscle_unet": unet, LIMITS: self._shipped.settings[LIMITS]}

    def samples(self, case: Case, rng: np.random.Generator) -> Mapping[str, Sequence[Any]]:
        """Each rater's outline, once as it is and then in other poses."""
        hu = cut_section(case.read_volume(), case.frame).hu
        samples: dict[str, list[Any]] = defaultdict(list)
        for shoulder in case.shoulders.values():
            for muscle, outline in shoulder.outlines_mm.items():
                poses = [
                    random_pose(self._recipe, max(hu.shape), rng) for _ in range(self._recipe.copies - 1)
                ]
                mask = outline_mask(outline)
                samples[str(muscle)] += [(hu, mask, pose) for pose in [np.eye(3), *poses]]
        return samples

    def network(self) -> nn.Module:
        return MuscleUNet(**self.settings["muscle_unet"])

    def batch(self, samples: Sequence[Any], rng: np.random.Generator) -> Batch:
        return random_batch(samples, self._posed, self._recipe.batch_size, rng)

    @staticmethod
    def _posed(sample: Any, _: np.random.Generator) -> Batch:
        hu, mask, pose = sample
        return {
            "hu": torch.from_numpy(posed(hu, pose, max(hu.shape), AIR_HU)),
            "mask": torch.from_numpy(posed(mask, pose, max(hu.shape))),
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

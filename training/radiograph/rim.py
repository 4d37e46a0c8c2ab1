"""Fitting the rim network, on narrow crops round the glenoid."""

import itertools
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.networks.store import SHIPPED
from pipelines.radiograph.crops import apply, inverse, similarity
from pipelines.radiograph.landmarks import ANGLE_UNIT_DEG
from pipelines.radiograph.networks import LANDMARKS, RIM
from pipelines.radiograph.rim import crop_to_glenoid, from_glenoid
from training.loop import Batch
from training.radiograph.examples import ExampleSource
from training.radiograph.exposure import process
from training.radiograph.landmarker import draw, point_losses
from training.radiograph.tasks import OnProjections, as_sample, known_mean

SIZE, STRIDE = 96, 4
SETTINGS = {"network": {"maps": 2, "scores": 1, "stride": STRIDE}, "size": SIZE, "extent_heights": [1.0, 1.7]}
SHARES = {"ap": 80, "real ap": 14, "abducted": 2, "fracture": 3, "real altered": 1}


class RimTask(OnProjections):
    model, own_settings = RIM, SETTINGS

    @property
    def start(self) -> Path:
        """The landmark network: the one in the output folder, or else the shipped one."""
        return (self.out if (self.out / LANDMARKS).exists() else SHIPPED) / LANDMARKS

    def sample(self, source: ExampleSource, rng: np.random.Generator) -> Batch:
        examples = (draw(source, SHARES, rng) for _ in itertools.count())
        example = next(each for each in examples if np.isfinite(each.landmarks[:2]).all())
        place = similarity(rng.normal(0, 0.05, 2), np.exp(rng.normal(0, 0.07)), rng.normal(0, 6))
        place[:2, :2] += rng.normal(0, 0.03, (2, 2))
        to_joint = from_glenoid(example.landmarks, mirrored=False) @ place @ crop_to_glenoid(SETTINGS)
        return as_sample(
            process(example.draw(to_joint, SIZE), rng, blur_px=1.3 if example.extent is None else 0.6),
            points=apply(inverse(to_joint), example.landmarks[:2]) / STRIDE,
            weights=example.weights[:2],
            obliquity=[example.obliquity_deg / ANGLE_UNIT_DEG],
        )

    def losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        maps, obliquity = network(batch["image"])
        with torch.autocast(maps.device.type, enabled=False):
            error = known_mean(functional.l1_loss, obliquity, batch["obliquity"])
            return point_losses(maps, batch) | {"obliquity": 0.7 * error}

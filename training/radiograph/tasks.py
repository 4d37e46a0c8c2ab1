"""What the tasks of the radiograph networks share: samples, and losses over targets that may be NaN."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import default_collate

from pipelines.errors import InputError
from pipelines.findings import Points
from pipelines.networks.paper_radiograph import PAPER_VIEWS
from pipelines.networks.store import LIMITS
from pipelines.radiograph.crops import Picture, apply, inverse, network_input
from pipelines.radiograph.finder import survey
from pipelines.radiograph.network import build_network
from pipelines.radiograph.networks import FINDER, LANDMARKS
from training.loop import Batch
from training.radiograph.examples import ExampleSource, real_examples
from training.radiograph.library import training_library
from training.recipes.task import Task
from training.sets.cases import Case

_ENCODER = "resnet18.a1_in1k"
# These layers see only edges and texture. Leaving them as they are saves a third of the time.
_FIRST_LAYERS = ("conv1.", "bn1.", "layer1.")


def as_sample(picture: Picture, **targets: ArrayLike) -> Batch:
    tensors = {name: torch.from_numpy(np.array(target, np.float32)) for name, target in targets.items()}
    return {"image": network_input([picture])[0], **tensors}


def one_hot(value: str | None, classes: Sequence[str]) -> list[float]:
    """All zero for an unknown class, which then costs nothing."""
    return [float(value == name) for name in classes]


def known_mean(loss: Callable[..., Tensor], predicted: Tensor, target: Tensor) -> Tensor:
    known = target.isfinite()
    return (loss(predicted, target.nan_to_num(), reduction="none") * known).sum() / known.sum().clamp(min=1)


def sign_loss(logits: Tensor, target: Tensor) -> Tensor:
    return known_mean(functional.binary_cross_entropy_with_logits, logits, target)


class RadiographTask(Task):
    """When it fine-tunes, only the layers whose names begin with one of `tuned` learn."""

    tuned: tuple[str, ...] = ("",)

    def as_served(self, case: Case) -> tuple[Picture, list[Points]]:
        """The picture that the node would measure, and each rater's points on it."""
        seen = survey(case.read_radiograph(), self.shipped.radiograph.finder)
        return seen.picture, [apply(inverse(seen.to_stored), points) for points in case.landmarks_px.values()]

    def network(self) -> nn.Module:
        network = build_network(self.settings)
        if self.start:
            for name, parameter in network.named_parameters():
                parameter.requires_grad_(name.startswith(self.tuned) and not name.startswith(_FIRST_LAYERS))
        else:
            import timm

            weights = timm.create_model(_ENCODER, pretrained=True, in_chans=1).state_dict()
            weights["conv1.weight"] = weights["conv1.weight"].repeat(1, 2, 1, 1) / 2
            network.load_state_dict(weights, strict=False)
        return network.to(memory_format=torch.channels_last)


class OnLandmarks(RadiographTask):
    model = LANDMARKS

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # The rim network would move the rims back from where the new labels have them.
        self.settings[LIMITS] = {**self.settings[LIMITS], "rim_weight": 0.0}

    def learns_from(self, case: Case) -> bool:
        return bool(case.landmarks_px)


class OnViews(RadiographTask):
    model = FINDER

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if lacking := [view for view in PAPER_VIEWS if all(case.view != view for case in self.cases)]:
            raise InputError(f"The set has no radiograph to train on whose view is {' or '.join(lacking)}.")

    def learns_from(self, case: Case) -> bool:
        return case.view in PAPER_VIEWS


class OnProjections(RadiographTask):
    """Learns from all the project's radiographs, and from projections of its CTs."""

    data: Path

    def learns_from(self, case: Case) -> bool:
        return case.kind == "radiograph"

    def sources(self, cases: Sequence[Case], part: str) -> ExampleSource:
        return ExampleSource(training_library(self.data), real_examples(self.data / "radiographs"))

    def batch(self, sources: ExampleSource, rng: np.random.Generator) -> Batch:
        return default_collate([self.sample(sources, rng) for _ in range(self.recipe.batch_size)])

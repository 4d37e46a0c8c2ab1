"""All the trained networks, loaded once."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from pipelines.ct.guidance import UNGUIDED, Guidance
from pipelines.ct.locator import find_scapulae
from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.errors import InputError
from pipelines.findings import Finding, ModelId, Points, Thresholds
from pipelines.images import Radiograph, Volume
from pipelines.networks.device_request import current_request
from pipelines.networks.retired import pass_over_retired
from pipelines.networks.store import SHIPPED
from pipelines.radiograph.networks import RadiographModels
from pipelines.radiograph.pipeline import measure_radiographs


@dataclass(frozen=True)
class Models:
    """No number depends on the labels of the scan's own voxels, so a caller may do without them."""

    ct: CtModels
    radiograph: RadiographModels
    folder: Path | None = None
    with_voxel_labels: bool = True

    @property
    def ids(self) -> tuple[ModelId, ...]:
        return (*self.ct.ids, *self.radiograph.ids)

    def find_notches(self, volume: Volume) -> Points:
        """Roughly where each scapula's spinoglenoid notch lies."""
        return np.array(
            [detection.frame.notch_mm for detection in find_scapulae(volume, self._wanted.ct.locator)]
        )

    def measure_ct(
        self, volume: Volume, thresholds: Thresholds, guidance: Guidance = UNGUIDED
    ) -> list[Finding]:
        return measure_ct(volume, self._wanted.ct, thresholds, self.with_voxel_labels, guidance)

    def measure_radiographs(self, images: Iterable[Radiograph]) -> list[Finding]:
        return measure_radiographs(images, self._wanted.radiograph)

    @property
    def _wanted(self) -> "Models":
        """These models, unless they are on a GPU that has run out of memory for this study."""
        if current_request().setting != "cpu" or self.ct.locator.device.type == "cpu":
            return self
        torch.cuda.empty_cache()
        return self._on_cpu

    @cached_property
    def _on_cpu(self) -> "Models":
        return Models.load(self.folder)

    @classmethod
    def load(cls, folder: Path | None = None) -> "Models":
        """Each model that `folder` holds takes the place of the shipped one of that name."""
        names = sorted(model.name for model in SHIPPED.iterdir() if model.is_dir())
        if folder and not pass_over_retired(folder) and not any((folder / name).is_dir() for name in names):
            raise InputError(f"{folder} holds none of the models {', '.join(names)}.")
        return cls(CtModels.load(folder or SHIPPED), RadiographModels.load(folder or SHIPPED), folder)

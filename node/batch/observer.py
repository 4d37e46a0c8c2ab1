"""What the output files need of the images, noted as they pass to the networks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from node.batch.masks import ScanGrid
from pipelines.ct.guidance import UNGUIDED, Guidance
from pipelines.findings import CuffFinding, Declined, Finding, Points, Thresholds, VoxelLabels
from pipelines.images import Radiograph, Volume
from pipelines.outcome import Measurer

_PREVIEW_PX = 800
_PREVIEW_HU = (-300, 1500)


@dataclass
class Observer:
    """A `Measurer`. `previews` show the images by their source, for findings that have no picture of them.

    `acquisitions` have what a volume file, which has no tags, tells of how it was made.
    """

    models: Measurer
    previews: dict[str, Image.Image] = field(default_factory=dict)
    grids: dict[VoxelLabels, ScanGrid] = field(default_factory=dict)
    acquisitions: dict[str, dict[str, float]] = field(default_factory=dict)

    def find_notches(self, volume: Volume) -> Points:
        return self.models.find_notches(volume)

    def measure_ct(
        self, volume: Volume, thresholds: Thresholds, guidance: Guidance = UNGUIDED
    ) -> list[Finding]:
        findings = self.models.measure_ct(volume, thresholds, guidance)
        self.acquisitions[volume.source] = {"slice_mm": round(float(volume.slice_mm), 3)}
        for finding in findings:
            if isinstance(finding, CuffFinding) and finding.voxel_labels:
                self.grids[finding.voxel_labels] = ScanGrid(volume.hu.shape, volume.to_patient)
            elif isinstance(finding, Declined) and volume.source not in self.previews:
                self.previews[volume.source] = _front_view(volume)
        return findings

    def measure_radiographs(self, images: Iterable[Radiograph]) -> list[Finding]:
        return self.models.measure_radiographs(self._previewed(images))

    def _previewed(self, images: Iterable[Radiograph]) -> Iterator[Radiograph]:
        for image in images:
            step = max(1, min(image.pixels.shape) // _PREVIEW_PX)
            self.previews[image.source] = _fitted(image.pixels[::step, ::step], image.pixel_aspect)
            yield image


def _front_view(volume: Volume) -> Image.Image:
    """A maximum intensity projection, with the head at the top and the patient's right on the left."""
    steps = volume.to_patient[:3, :3]
    directions = np.abs(steps / volume.spacing_mm)
    depth = int(directions[1].argmax())
    across, down = sorted({0, 1, 2} - {depth}, key=lambda axis: directions[2, axis])
    view = volume.hu.transpose(depth, down, across)[::2].max(axis=0)
    view = view[:: -1 if steps[2, down] > 0 else 1, :: 1 if steps[0, across] > 0 else -1]
    return _fitted(np.interp(view, _PREVIEW_HU, (0, 1)), volume.spacing_mm[down] / volume.spacing_mm[across])


def _fitted(pixels: np.ndarray, pixel_aspect: float) -> Image.Image:
    size = np.array([pixels.shape[1], pixels.shape[0] * pixel_aspect])
    width, height = np.ceil(size * _PREVIEW_PX / size.max()).astype(int)
    picture = Image.fromarray((255 * pixels.clip(0, 1)).astype(np.uint8))
    return picture.resize((width, height), Image.Resampling.BILINEAR)

"""The four premorbid outlines on a section."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipelines.ct.channels import windows, with_positions
from pipelines.ct.composition import largest_island, within_distance
from pipelines.ct.section import PIXEL_MM, section_points
from pipelines.findings import Mask, Muscle, Thresholds
from pipelines.networks.store import Model

# The outliner's classes are the background, the muscles in their order, and normal bone.
BONE = len(Muscle) + 1
BONE_REACH_MM = 0.5
BONE_EDGE_MM = 0.6
RIM_MM = 1.3

Image = NDArray[np.float32]


def outliner_input(hu: Tensor, pixel_mm: float) -> Tensor:
    return with_positions(windows(hu), section_points(pixel_mm)[..., 1:])


def read_sections(sections: Sequence[Image], outliner: Model) -> Image:
    """The outliner's probabilities on its own grid, indexed [section, class, row, column]."""
    pixel_mm = outliner.settings["pixel_mm"]
    scale = PIXEL_MM / pixel_mm
    hu = np.stack([cv2.resize(hu, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for hu in sections])
    logits = outliner(outliner_input(torch.from_numpy(hu), pixel_mm))
    return logits.softmax(dim=1).cpu().numpy()


grown = partial(within_distance, pixel_mm=PIXEL_MM)


def premorbid_outlines(
    hu: Image, probabilities: Image, thresholds: Thresholds, least: float | None = None
) -> dict[Muscle, Mask]:
    """Each muscle's largest piece, kept clear of normal bone and of the blurred edges of its neighbours."""
    dense = hu > thresholds.bone_above_hu
    bone = dense & grown(_region(probabilities, BONE, hu.shape), BONE_REACH_MM)
    allowed = ~bone & (dense | ~grown(bone, BONE_EDGE_MM))
    solid = hu >= thresholds.fat_below_hu
    return {
        muscle: largest_island(_without_rim(_region(probabilities, index, hu.shape, least) & allowed, solid))
        for index, muscle in enumerate(Muscle, 1)
    }


def _region(probabilities: Image, index: int, shape: tuple[int, ...], least: float | None = None) -> Mask:
    """Where a class is the likeliest, or else where it reaches `least`, on a grid of `shape`."""
    bar = least or np.delete(probabilities, index, axis=0).max(axis=0)
    return cv2.resize(probabilities[index] - bar, shape[::-1], interpolation=cv2.INTER_LINEAR) > 0


def _without_rim(outline: Mask, solid: Mask) -> Mask:
    """Drop the film of solid pixels that a neighbour leaves along an outline, where only fat lies within.

    It would close a ring round that fat, and turn atrophy into fatty infiltration.
    """
    rim = grown(~outline, RIM_MM)
    return outline & ~(rim & solid & ~grown(solid & ~rim, 1.5 * RIM_MM))

"""A stock of DRRs, projected once for a run, so that drawing a training scene is cheap."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from training.ct.cases import LABELS, Shoulder, read_bones, read_landmarks, read_shoulders, with_volumes
from training.radiograph.bones import BoneCloud
from training.radiograph.drr import (
    HumerusDrr,
    ScapulaDrr,
    Stored,
    project_chests,
    project_humerus,
    project_scapula,
)
from training.radiograph.specimens import AtlasBones, Scapula, Segmented, cut_humerus, cut_scapula

THICKEST_SLICE_MM = 4.5
CHEST_YAWS_DEG = (-68, -60, -52, -44, -35, -20, -8, 0, 8, 18, 26, 33, 40, 48, 85, 95)
_RESURFACED = 0.7
_SHAPES = 1300


@dataclass(frozen=True, eq=False)
class Specimens:
    scapulae: list[Scapula]
    humeri: list[BoneCloud]
    clavicle: BoneCloud
    chests: list[list[Stored]]


@dataclass(frozen=True, eq=False)
class Library:
    """`chests` is indexed [patient, entry of `CHEST_YAWS_DEG`].

    `steep` views have the tube too high or too low for an AP view, but not enough for an axillary one.
    """

    ap: Sequence[ScapulaDrr]
    steep: Sequence[ScapulaDrr]
    y: Sequence[ScapulaDrr]
    axillary: Sequence[ScapulaDrr]
    humeri: Sequence[HumerusDrr]
    prostheses: Sequence[HumerusDrr]
    children: Sequence[HumerusDrr]
    chests: Stored


def collect(shoulders: Sequence[Shoulder], images: Path, labels: Path, atlas: AtlasBones) -> Specimens:
    """The bones that are whole and sharp enough. Those from thin slices are listed twice."""
    specimens = Specimens([], [], atlas.clavicle(), [])
    for volume, group in with_volumes(shoulders, images):
        if volume.slice_mm > THICKEST_SLICE_MM:
            continue
        ct = Segmented(volume, read_bones(group[0].case, labels))
        copies = 2 if volume.slice_mm < 2 else 1
        specimens.chests.append(project_chests(ct, list(CHEST_YAWS_DEG)))
        for shoulder in group:
            landmarks = read_landmarks(shoulder, labels / "landmarks")
            if landmarks.get("acromion_complete"):
                specimens.scapulae.extend([cut_scapula(ct, shoulder.frame, landmarks)] * copies)
            if "shaft_direction" in landmarks and "tuberosity_direction" in landmarks:
                specimens.humeri.extend([cut_humerus(ct, shoulder.frame, landmarks, atlas)] * copies)
    return specimens


def _views(rng: np.random.Generator) -> list[tuple[str, tuple[float, float]]]:
    """Each view's group, and its (yaw, pitch): true APs, ordinary APs, and one of the rarer views."""
    loose = rng.uniform(8, 55) if rng.random() < 0.65 else rng.uniform(-35, -8)
    yaws = rng.normal(0, 4), rng.normal(4, 10), rng.uniform(18, 48), loose
    rare = [
        ("y", (rng.uniform(66, 115), rng.normal(10, 10))),
        ("axillary", (rng.normal(0, 14), rng.choice([-1, 1]) * rng.uniform(62, 115))),
        ("steep", (rng.uniform(-15, 45), rng.choice([rng.uniform(-55, -15), rng.uniform(36, 62)]))),
    ]
    frontal = [("ap", (yaw, float(np.clip(rng.normal(11, 12), -16, 38)))) for yaw in yaws]
    return [*frontal, rare[rng.integers(len(rare))]]


def project_library(specimens: Specimens, shapes: int, rng: np.random.Generator) -> Library:
    scapulae: dict[str, list[ScapulaDrr]] = {"ap": [], "steep": [], "y": [], "axillary": []}
    for index in range(shapes):
        scapula = specimens.scapulae[index % len(specimens.scapulae)]
        groups, views = zip(*_views(rng), strict=True)
        drrs = project_scapula(scapula, specimens.clavicle, list(views), rng, rng.random() < _RESURFACED)
        for group, drr in zip(groups, drrs, strict=True):
            scapulae[group].append(drr)

    def humeri(count: int, prosthesis: bool = False, child: bool = False) -> list[HumerusDrr]:
        bones = rng.integers(len(specimens.humeri), size=count)
        return [project_humerus(specimens.humeri[index], rng, prosthesis, child) for index in bones]

    few = max(1, shapes // 12)
    return Library(
        **scapulae,
        humeri=humeri(shapes // 3),
        prostheses=humeri(few, prosthesis=True),
        children=humeri(few, child=True),
        chests=np.array(specimens.chests),
    )


def training_specimens(data: Path) -> Specimens:
    """From the training CTs and the atlas."""
    atlas = AtlasBones(data / "atlas")
    specimens = collect(read_shoulders(), data / "ct" / "train", LABELS, atlas)
    specimens.scapulae.extend([atlas.scapula()] * 2)
    specimens.humeri.extend([atlas.humerus()] * 3)
    return specimens


def training_library(data: Path) -> Library:
    return project_library(training_specimens(data), _SHAPES, np.random.default_rng(0))

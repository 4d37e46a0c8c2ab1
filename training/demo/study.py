"""Writes the demo study, and says what a perfect reader would measure in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipelines.findings import Frame, Muscle, Points, Ratios
from pipelines.radiograph.geometry import acromion_index, critical_shoulder_angle
from training.demo import ct, dicom, radiograph
from training.demo.mean_shoulder import MeanShoulder
from training.demo.phantom import soft_tissue_hu

_NOTCH_MM = (-135.0, 45.0, -40.0)


@dataclass(frozen=True, eq=False)
class DemoTruth:
    """`ratios` are those of the CT before noise is added, at the default thresholds."""

    study_uid: str
    files: tuple[Path, ...]
    frame: Frame
    ratios: Mapping[Muscle, Ratios]
    landmarks_px: Points
    csa_deg: float
    acromion_index: float


def generate_study(folder: Path, seed: int = 0) -> DemoTruth:
    """Write a right shoulder's CT and true AP radiograph. `seed` fixes the pixels; UIDs are always new."""
    rng = np.random.default_rng(seed)
    shoulder, visit = MeanShoulder.load(), dicom.Visit()
    frame = Frame(np.array(_NOTCH_MM), *shoulder.axes)
    soft_hu = soft_tissue_hu(shoulder, rng)
    volume = ct.scan_phantom(shoulder, soft_hu, frame)
    images = [
        *dicom.ct_series(visit, ct.with_noise(volume, rng)),
        dicom.radiograph(visit, radiograph.project_phantom(shoulder, soft_hu, rng), radiograph.PIXEL_MM),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    files = tuple(folder / f"{image.Modality.lower()}_{image.InstanceNumber:03}.dcm" for image in images)
    for image, path in zip(images, files, strict=True):
        image.save_as(path, enforce_file_format=True)
    landmarks = radiograph.landmarks_px(shoulder)
    return DemoTruth(
        study_uid=visit.study_uid,
        files=files,
        frame=frame,
        ratios=ct.true_ratios(shoulder, volume, frame),
        landmarks_px=landmarks,
        csa_deg=critical_shoulder_angle(landmarks),
        acromion_index=acromion_index(landmarks),
    )

"""The same shoulder as another scanner or radiographer would have imaged it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from pipelines.ct.sampling import Scan, block_affine, transform
from pipelines.findings import Frame, Points
from pipelines.images import NO_DATA, Volume
from training.fields import with_values

Rescan = Callable[[Volume, Frame], Volume]


def cropped(volume: Volume, frame: Frame, width_mm: float) -> Volume:
    """A square field on the shoulder, from slices that are stored axially."""
    centre = transform(np.linalg.inv(volume.to_patient), frame.to_patient(np.array([5.0, 0, 0])))
    half = np.array([np.inf, width_mm / 2, width_mm / 2]) / volume.spacing_mm
    low, high = (np.clip(centre + sign * half, 0, volume.hu.shape).astype(int) for sign in (-1, 1))
    hu = volume.hu[tuple(map(slice, low, high))]
    return replace(volume, hu=hu, to_patient=volume.to_patient @ block_affine(low))


def regridded(volume: Volume, spacing_mm: Points) -> Volume:
    step = spacing_mm / volume.spacing_mm
    to_patient = volume.to_patient @ np.diag([*step, 1])
    shape = ((np.array(volume.hu.shape) - 1) / step).astype(int)
    scan, plane = Scan.of(volume), np.moveaxis(np.indices([1, *shape[1:]]), 0, -1)[0]
    points = torch.tensor(transform(to_patient, plane)).float()
    slices = [scan.sample(points + points.new_tensor(k * to_patient[:3, 0])) for k in range(shape[0])]
    hu = torch.stack(slices).round().nan_to_num(NO_DATA).short().numpy()
    return replace(volume, hu=hu, to_patient=to_patient, slice_mm=max(volume.slice_mm, spacing_mm[0]))


def _filtered(volume: Volume, change: Callable[[np.ndarray], np.ndarray]) -> Volume:
    return with_values(volume, change(np.where(volume.hu == NO_DATA, -1000, volume.hu).astype(np.float32)))


def _erased(volume: Volume, normal: Points, through_mm: Points) -> Volume:
    """Nothing beyond a plane."""
    slope = normal @ volume.to_patient[:3]
    k, j, i = np.ogrid[tuple(map(slice, volume.hu.shape))]
    beyond = (slope[0] * k + slope[3] - normal @ through_mm) + slope[1] * j > -slope[2] * i
    return replace(volume, hu=np.where(beyond, np.int16(NO_DATA), volume.hu))


def cut_below(volume: Volume, point_mm: Points, distance_mm: float) -> Volume:
    return _erased(volume, np.array([0.0, 0, -1]), point_mm - [0, 0, distance_mm])


def moved(volume: Volume, linear: Points) -> Volume:
    return replace(volume, to_patient=block_diag(linear, 1) @ volume.to_patient)


def thickened(volume: Volume, frame: Frame, slice_mm: float) -> Volume:
    volume = cropped(volume, frame, 250)
    # A box as thick as the new slice has this much more variance than one as thick as the old.
    sigma = np.sqrt(max(0.0, slice_mm**2 - volume.slice_mm**2) / 12) / volume.spacing_mm[0]
    volume = _filtered(volume, lambda hu: ndimage.gaussian_filter(hu, [sigma, 0, 0]))
    return regridded(volume, np.array([slice_mm, *volume.spacing_mm[1:]]))


def sharpened(volume: Volume, frame: Frame) -> Volume:
    """A bone kernel: edge enhancement, and 45 HU more of fine noise."""
    rng = np.random.default_rng(0)
    return _filtered(
        cropped(volume, frame, 250),
        lambda hu: (
            2 * hu - ndimage.gaussian_filter(hu, [0, 1, 1]) + 45 * rng.standard_normal(hu.shape, np.float32)
        ),
    )


def with_pixels(volume: Volume, frame: Frame, pixel_mm: float) -> Volume:
    return regridded(cropped(volume, frame, 180), np.array([volume.spacing_mm[0], pixel_mm, pixel_mm]))


def with_thin_slices(volume: Volume, frame: Frame) -> Volume:
    """Slices of 0.6 mm, with the noise that they add. They are interpolated, and so no sharper."""
    volume, rng = regridded(volume, np.array([0.6, *volume.spacing_mm[1:]])), np.random.default_rng(0)
    return replace(
        _filtered(volume, lambda hu: hu + 18 * rng.standard_normal(hu.shape, np.float32)), slice_mm=0.6
    )


def recalibrated(fat_hu: float, muscle_hu: float, bone_hu: float) -> Rescan:
    """Another voltage or contrast phase, in which what read −100, 55 and 1,000 HU reads these."""
    before, after = [-1000, -100, 55, 1000, 3071], [-1000, fat_hu, muscle_hu, bone_hu, 3071]
    return lambda volume, frame: _filtered(volume, lambda hu: np.interp(hu, before, after))


RESCANS: dict[str, Rescan] = {
    "mirrored": lambda volume, frame: moved(cropped(volume, frame, 250), np.diag([-1.0, 1, 1])),
    "rotated by 20°": lambda volume, frame: moved(
        cropped(volume, frame, 250), Rotation.from_rotvec([11.5, 11.5, 11.6], degrees=True).as_matrix()
    ),
    "15 cm field": lambda volume, frame: cropped(volume, frame, 150),
    "25 cm field": lambda volume, frame: cropped(volume, frame, 250),
    "cut below the cuff": lambda volume, frame: cut_below(cropped(volume, frame, 250), frame.notch_mm, 92),
    "cut at the medial border": lambda volume, frame: _erased(
        cropped(volume, frame, 250), -frame.lateral, frame.to_patient(np.array([-55.0, 0, 0]))
    ),
    "0.35 mm pixels": lambda volume, frame: with_pixels(volume, frame, 0.35),
    "1.45 mm pixels": lambda volume, frame: with_pixels(volume, frame, 1.45),
    "3 mm slices": lambda volume, frame: thickened(volume, frame, 3.0),
    "4 mm slices": lambda volume, frame: thickened(volume, frame, 4.0),
    "sharp kernel": sharpened,
}
THICKER: dict[str, Rescan] = {
    f"{mm:g} mm slices": partial(thickened, slice_mm=mm) for mm in (2.0, 2.5, 3.0, 3.75)
}
FOR_FAT: dict[str, Rescan] = {
    "as scanned": lambda volume, frame: volume,
    "0.6 mm slices": with_thin_slices,
    "4 mm slices": RESCANS["4 mm slices"],
    "sharp kernel": sharpened,
    "intravenous contrast": recalibrated(-97, 72, 1010),
    "100 kV": recalibrated(-113, 59, 1150),
    "140 kV": recalibrated(-91, 52, 900),
}

"""Stored CT values to Hounsfield units, with everything outside the scanned field marked as no data."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.errors import UnsuitableError
from pipelines.findings import Mask
from pipelines.images import NO_DATA, Volume

PADDING_HU = -2000
_SAMPLED_SLICES = 24
_ALONG_THE_TABLE = np.cos(np.radians(1))


class NoBodyError(UnsuitableError):
    """The values show no tissue or no bone, as in a scan of air or of a water phantom."""


def to_hu(stored: NDArray, slope: float = 1.0, intercept: float = 0.0) -> NDArray[np.int16]:
    if stored.dtype in (np.int16, np.uint16) and stored.ndim == 2 and slope == 1 and intercept % 1 == 0:
        # Nearly every scanner's values, which need no detour through floating point.
        whole = cv2.add(stored, float(intercept), dtype=cv2.CV_16S)
        _blank(whole, whole <= PADDING_HU)
        return whole
    hu = stored.astype(np.float32)
    hu *= slope
    hu += intercept
    np.rint(hu, out=hu)
    hu[~(hu > PADDING_HU)] = NO_DATA  # written so that NaN counts as padding
    return np.minimum(hu, np.iinfo(np.int16).max, out=hu).astype(np.int16)


def mark_filling(volume: Volume) -> None:
    """Mark, in place, the constant with which a scanner filled the image outside the scanned field."""
    sample = volume.hu[:: max(1, len(volume.hu) // _SAMPLED_SLICES)]
    ends = (slice(3), slice(-3, None))
    patches = np.concatenate([sample[:, rows, columns] for rows in ends for columns in ends])
    corners = patches[patches.min(axis=(1, 2)) == patches.max(axis=(1, 2)), 0, 0]
    values, counts = np.unique(corners[corners != NO_DATA], return_counts=True)
    if not len(values):
        return
    filling = values[np.argmax(counts)]
    # The field is a cylinder. Its section is the same in all slices only if they follow the table.
    follows_table = abs(volume.to_patient[2, 0]) > _ALONG_THE_TABLE * volume.spacing_mm[0]
    field = _field_round(np.asarray(_is_scanned(sample, filling).any(axis=0))) if follows_table else None
    for image in volume.hu:
        filled = image == filling
        if not filled.any():
            continue
        if field is None:
            filled &= ~_hull(_is_scanned(image, filling))
        elif not filled.all():
            filled &= ~field
        _blank(image, filled)


def _blank(image: NDArray[np.int16], where: Mask) -> None:
    """In place. numpy's masked copy takes several times as long."""
    image[:] = cv2.copyTo(np.full_like(image, NO_DATA), where.view(np.uint8), np.ascontiguousarray(image))


def _is_scanned(hu: NDArray[np.int16], filling: int) -> Mask:
    return (hu != filling) & (hu != NO_DATA)


def _outlines(mask: Mask) -> Sequence[NDArray]:
    return cv2.findContours(mask.astype(np.uint8, order="C"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _hull(mask: Mask) -> Mask:
    if not mask.any():
        return mask
    corners = cv2.convexHull(np.concatenate(_outlines(mask)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, 1).astype(bool)


def _field_round(scanned: Mask) -> Mask:
    """Noise in the air shows the field's shape, which is convex. Where the air is constant too, only the
    body shows, and the smallest circle round it stands in for the field."""
    if not (outlines := _outlines(scanned)):
        return scanned
    corners = cv2.convexHull(np.concatenate(outlines))
    if max(map(cv2.contourArea, outlines)) >= 0.97 * cv2.contourArea(corners):
        return _hull(scanned)
    (column, row), radius = cv2.minEnclosingCircle(corners)
    rows, columns = np.ogrid[: scanned.shape[0], : scanned.shape[1]]
    return np.hypot(rows - row, columns - column) <= radius + 0.5


def check_hounsfield(volume: Volume) -> None:
    """Refuse values that were shifted, normalised or windowed, or that never came from a CT."""
    sample = volume.hu[tuple(slice(None, None, max(1, size // 64)) for size in volume.hu.shape)]
    sample = sample[sample != NO_DATA]
    body = sample[sample > -400]
    error = UnsuitableError
    if not len(body):
        lacking, error = "no tissue", NoBodyError
    elif np.mean(sample < -60) < 0.005:
        lacking = "neither fat nor air"
    elif np.mean(np.abs(body) < 160) < 0.4:
        lacking = "too little soft tissue"
    elif body.max() < 300:
        lacking, error = "no bone", NoBodyError
    else:
        return
    raise error(f"The values do not look like Hounsfield units: read as such, they show {lacking}.")

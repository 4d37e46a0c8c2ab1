"""Stored CT values to Hounsfield units, with everything outside the scanned field marked as no data."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.errors import InputError
from pipelines.findings import Mask
from pipelines.images import NO_DATA, Volume

PADDING_HU = -2000
_SAMPLED_SLICES = 24


class UnsuitableError(InputError):
    """A scan that is intact, but of a kind that cannot be measured."""


def to_hu(stored: NDArray, slope: float = 1.0, intercept: float = 0.0) -> NDArray[np.int16]:
    hu = stored.astype(np.float32)
    hu *= slope
    hu += intercept
    np.rint(hu, out=hu)
    hu[~(hu > PADDING_HU)] = NO_DATA  # written so that NaN counts as padding
    return np.minimum(hu, np.iinfo(np.int16).max, out=hu).astype(np.int16)


def mark_filling(volume: Volume) -> None:
    """Mark, in place, the constant with which a scanner filled the corners outside its circular field."""
    bore_axis = int(np.argmax(np.abs(volume.to_patient[2, :3]) / volume.spacing_mm))
    slices = np.moveaxis(volume.hu, bore_axis, 0)
    sample = slices[:: max(1, len(slices) // _SAMPLED_SLICES)]
    corners = sample[:, [0, 0, -1, -1], [0, -1, 0, -1]]
    values, counts = np.unique(corners[corners != NO_DATA], return_counts=True)
    if not len(values):
        return
    filling = values[np.argmax(counts)]
    scanned = ((sample != filling) & (sample != NO_DATA)).any(axis=0)
    if scanned.all() or not scanned.any():
        return
    outside = ~_field_round(scanned)
    for image in slices:
        image[outside & (image == filling)] = NO_DATA


def _field_round(scanned: Mask) -> Mask:
    """Noise in the air shows the field's shape, which is convex. Where the air is constant too, only the
    body shows, and the smallest circle round it stands in for the field."""
    contours, _ = cv2.findContours(
        scanned.astype(np.uint8, order="C"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    hull = cv2.convexHull(np.concatenate(contours))
    if max(map(cv2.contourArea, contours)) >= 0.97 * cv2.contourArea(hull):
        return cv2.fillConvexPoly(np.zeros(scanned.shape, np.uint8), hull, 1).astype(bool) | scanned
    (column, row), radius = cv2.minEnclosingCircle(hull)
    rows, columns = np.ogrid[: scanned.shape[0], : scanned.shape[1]]
    return np.hypot(rows - row, columns - column) <= radius + 0.5


def check_hounsfield(volume: Volume) -> None:
    """Refuse values that were shifted, normalised or windowed, or that never came from a CT."""
    sample = volume.hu[tuple(slice(None, None, max(1, size // 64)) for size in volume.hu.shape)]
    sample = sample[sample != NO_DATA]
    body = sample[sample > -400]
    if not len(body):
        lacking = "no tissue"
    elif np.mean(sample < -60) < 0.005:
        lacking = "neither fat nor air"
    elif np.mean(np.abs(body) < 160) < 0.4:
        lacking = "too little soft tissue"
    elif body.max() < 300:
        lacking = "no bone"
    else:
        return
    raise UnsuitableError(f"The values do not look like Hounsfield units: read as such, they show {lacking}.")

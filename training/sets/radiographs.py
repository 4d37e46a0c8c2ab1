"""Checks of a radiograph's landmarks against the image itself."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from pipelines.dicom.instance import looks_like_dicom
from pipelines.errors import InputError
from pipelines.findings import Points
from pipelines.images import Radiograph
from pipelines.radiograph.correction import is_out_of_order
from pipelines.radiograph.networks import RadiographModels, found_landmarks
from training.sets.via import WRONG_ORDER


def nearest_landmarks(image: Radiograph, points_px: Points, models: RadiographModels) -> Points | None:
    """The models' landmarks, before any declining, at the joint closest to these points."""
    found = found_landmarks(image, models)
    return min(found, key=lambda own: float(np.linalg.norm((own - points_px).mean(axis=0))), default=None)


def check_points(image: Radiograph, points_px: Points, models: RadiographModels) -> None:
    """The four points look much the same in reverse order, so only the image can tell a wrong one."""
    if (points_px < -0.5).any() or (points_px > image.pixels.shape[::-1]).any():
        raise InputError("A point lies outside the image. Were the points set on a copy of another size?")
    found = nearest_landmarks(image, points_px, models)
    if found is not None and is_out_of_order(points_px, found):
        raise InputError(WRONG_ORDER)


def check_upright(path: Path) -> None:
    if not looks_like_dicom(path):
        with Image.open(path) as picture:
            if picture.getexif().get(ExifTags.Base.Orientation, 1) > 1:
                raise InputError("Browsers turn this image by its EXIF tag. Label a copy without the tag.")

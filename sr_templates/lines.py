"""Lines on an image, as DICOM wants them."""

import numpy as np

from pipelines.findings import Points


def closed(outline_px: Points) -> Points:
    is_closed = np.array_equal(outline_px[0], outline_px[-1])
    return outline_px if is_closed else np.vstack([outline_px, outline_px[0]])


def to_graphic(points_px: Points, shape: tuple[int, ...]) -> Points:
    """DICOM's graphics count from the first pixel's corner, and must stay on the image."""
    return np.clip(points_px + 0.5, 0, shape[::-1])

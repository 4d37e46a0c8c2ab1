"""Between a polygon, as (column, row) with its first point not repeated, and the pixels that it holds."""

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage import measure

from pipelines.findings import Mask, Points


def windings(points_px: Points, shape: tuple[int, ...]) -> NDArray[np.int_]:
    """How often the polygon goes round each pixel's centre, with the sign of its direction."""
    sides, rows = np.roll(points_px, -1, axis=0) - points_px, np.arange(shape[0])[:, None]
    is_below = (rows < points_px[:, 1]).view(np.int8)
    directions = np.roll(is_below, -1, axis=1) - is_below
    row, side = np.nonzero(directions)
    column = points_px[side, 0] + (row - points_px[side, 1]) * sides[side, 0] / sides[side, 1]
    steps = np.zeros((shape[0], shape[1] + 1), int)
    np.add.at(steps, (row, np.ceil(column).clip(0, shape[1]).astype(int)), directions[row, side])
    return steps[:, :-1].cumsum(axis=1)


def enclosed(points_px: Points, shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres a polygon holds."""
    return windings(points_px, shape) != 0


def trace(outline: Mask) -> Points:
    """The polygon round a mask."""
    left, top, width, height = cv2.boundingRect(outline.view(np.uint8))
    contour = max(
        measure.find_contours(np.pad(outline[top : top + height, left : left + width], 1), 0.5), key=len
    )
    return cv2.approxPolyDP(contour[:-1, ::-1].astype(np.float32), 0.45, closed=True)[:, 0] + np.array(
        [left - 1, top - 1]
    )

"""Part of an image, scaled to a panel."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pipelines.findings import Points


@dataclass(frozen=True, eq=False)
class Viewport:
    """`centre_px` lands in the middle of the panel, and `matrix` takes steps in the image to steps on it."""

    size: tuple[int, int]
    centre_px: Points
    matrix: Points

    @staticmethod
    def around(
        points_px: Points, size: tuple[int, int], fill: float, turn: Points | None = None
    ) -> "Viewport":
        """The points take up the share `fill` of the panel's width or height, after the linear map `turn`."""
        turn = np.eye(2) if turn is None else turn
        turned = points_px @ turn.T
        low, high = turned.min(axis=0), turned.max(axis=0)
        zoom = fill * np.min(size / np.maximum(high - low, 1))
        return Viewport(size, np.linalg.solve(turn, (low + high) / 2), zoom * turn)

    @staticmethod
    def of_whole(shape: tuple[int, ...], size: tuple[int, int]) -> "Viewport":
        return Viewport.around(np.array([(0, 0), shape[::-1]]) - 0.5, size, fill=1.0)

    @property
    def zoom(self) -> float:
        """Panel pixels for each column of the image."""
        return float(np.linalg.norm(self.matrix[:, 0]))

    def to_panel(self, points_px: Points) -> Points:
        return (points_px - self.centre_px) @ self.matrix.T + np.array(self.size) / 2

    def to_image(self, points: Points) -> Points:
        return (points - np.array(self.size) / 2) @ np.linalg.inv(self.matrix).T + self.centre_px

    def show(
        self, values: NDArray[np.floating], window: tuple[float, float], corner_px: Points | float = 0.0
    ) -> Image.Image:
        """Grey in RGB, and black where there is no data. `corner_px` is where `values` start, if cropped."""
        shrink, (low, high) = max(1, min(int(1 / self.zoom), *values.shape)), window
        values = cv2.resize(values, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        values, gain = np.fmax(values, low), 255 / (high - low)
        grey = cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
        reduced = Viewport(self.size, (self.centre_px - corner_px + 0.5) / shrink - 0.5, shrink * self.matrix)
        return reduced.warp(grey).convert("RGB")

    def warp(self, pixels: NDArray, interpolation: int = cv2.INTER_LINEAR) -> Image.Image:
        """`pixels` have eight bits, in one channel or four."""
        # OpenCV counts from the centre of the first pixel, and the panel from its corner.
        affine = np.column_stack([self.matrix, self.to_panel(np.zeros(2)) - 0.5])
        return Image.fromarray(cv2.warpAffine(pixels, affine, self.size, flags=interpolation))

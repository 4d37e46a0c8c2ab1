"""Part of an image, scaled to a panel."""

from dataclasses import dataclass

import numpy as np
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

    def show(self, image: Image.Image, corner_px: Points | float = 0.0, smooth: bool = True) -> Image.Image:
        """`corner_px` is where `image` starts, if it is a crop."""
        shrink = max(1, int(1 / self.zoom))
        origin = (self.to_image(np.zeros(2)) - corner_px + 0.5) / shrink
        affine = np.column_stack([np.linalg.inv(self.matrix) / shrink, origin]).ravel().tolist()
        resample = Image.Resampling.BILINEAR if smooth else Image.Resampling.NEAREST
        return image.reduce(shrink).transform(self.size, Image.Transform.AFFINE, affine, resample)

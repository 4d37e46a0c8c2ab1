"""The lines that show CSA and the acromion index, in the stored image's pixels."""

from dataclasses import dataclass

import numpy as np

from pipelines.findings import AngleFinding, Points


@dataclass(frozen=True, eq=False)
class Lines:
    """`angle` has its vertex in the middle. `glenoid` is the line through both rims, drawn on as far as the
    two distances of the index, which start on it and are square to it in true aspect."""

    angle: Points
    glenoid: Points
    to_acromion: Points
    to_tuberosity: Points

    @staticmethod
    def of(finding: AngleFinding) -> "Lines":
        inferior, superior, acromion, tuberosity = finding.landmarks_px
        to_true = np.array([1.0, finding.pixel_aspect])
        axis = superior - inferior
        heights = (
            (finding.landmarks_px - inferior) * to_true @ (axis * to_true) / np.sum((axis * to_true) ** 2)
        )
        feet = inferior + heights[:, None] * axis
        return Lines(
            angle=np.array([superior, inferior, acromion]),
            glenoid=feet[[heights.argmin(), heights.argmax()]],
            to_acromion=np.array([feet[2], acromion]),
            to_tuberosity=np.array([feet[3], tuberosity]),
        )


def closed(outline_px: Points) -> Points:
    is_closed = np.array_equal(outline_px[0], outline_px[-1])
    return outline_px if is_closed else np.vstack([outline_px, outline_px[0]])


def to_graphic(points_px: Points, shape: tuple[int, ...]) -> Points:
    """DICOM's graphics count from the first pixel's corner, and must stay on the image."""
    return np.clip(points_px + 0.5, 0, shape[::-1])

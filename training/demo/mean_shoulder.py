"""The mean right shoulder that `training.anatomy` learns, and its file."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pipelines.ct.sampling import Grid
from pipelines.errors import InputError
from pipelines.findings import Points
from training.fields import Floats

SHIPPED = Path(__file__).with_name("mean_shoulder.npz")
FORMAT = 1
# Lateral, anterior and superior of the notch. An index is a millimetre, which the code relies on.
GRID = Grid((-140.0, -100.0, -170.0), (260, 240, 260), 1.0)
SECTION = round(-GRID.first_mm[0])
DEPTH_RANGE_MM = (-2.0, 2.0)
_DEPTH_STEP_MM, _HU_STEP = 0.125, 16.0


class Tissue(IntEnum):
    AIR = 0
    LUNG = 1
    FAT = 2
    SKIN = 3
    OTHER_MUSCLE = 4
    SUPRASPINATUS = 5
    SUBSCAPULARIS = 6
    INFRASPINATUS = 7
    TERES_MINOR = 8


@dataclass(frozen=True, eq=False)
class MeanShoulder:
    """Volumes on `GRID`.

    Bone lies over `tissues` where `bone_depth_mm`, the distance below its surface, is positive. `axes` are
    the grid's directions in a supine patient. `landmarks_mm` are the four points of a true AP view, as
    (lateral, superior).
    """

    tissues: NDArray[np.uint8]
    bone_depth_mm: Floats
    bone_hu: Floats
    axes: Points
    landmarks_mm: Points

    def save(self, path: Path) -> None:
        depth_mm = self.bone_depth_mm.clip(*DEPTH_RANGE_MM)
        np.savez_compressed(
            path,
            format=FORMAT,
            tissues=self.tissues,
            bone_depth=np.rint(depth_mm / _DEPTH_STEP_MM).astype(np.int8),
            bone_hu=np.rint(self.bone_hu * (depth_mm > DEPTH_RANGE_MM[0]) / _HU_STEP).astype(np.int8),
            axes=self.axes,
            landmarks_mm=self.landmarks_mm,
        )

    @staticmethod
    def load(path: Path = SHIPPED) -> "MeanShoulder":
        with np.load(path) as stored:
            if stored["format"] != FORMAT:
                raise InputError(f"{path} has format {stored['format']}; this release reads {FORMAT}.")
            return MeanShoulder(
                stored["tissues"],
                stored["bone_depth"] * np.float32(_DEPTH_STEP_MM),
                stored["bone_hu"] * np.float32(_HU_STEP),
                stored["axes"],
                stored["landmarks_mm"],
            )

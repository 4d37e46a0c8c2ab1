"""What the pipelines report. Millimetres are LPS; pixels are (column, row) from the first pixel's centre."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pipelines import __version__

SOFTWARE_NAME = "shoulder-node"
SOFTWARE_VERSION = __version__

Side = Literal["L", "R"]
Kind = Literal["ct", "radiograph"]
View = Literal["ap", "axillary", "y", "other"]
Points = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Muscle(StrEnum):
    SUPRASPINATUS = "supraspinatus"
    SUBSCAPULARIS = "subscapularis"
    INFRASPINATUS = "infraspinatus"
    TERES_MINOR = "teres_minor"

    @property
    def label(self) -> str:
        return self.value.replace("_", " ")


class BoneAngle(StrEnum):
    """Version is negative backwards, and inclination is positive upwards."""

    GLENOID_VERSION = "glenoid_version"
    GLENOID_INCLINATION = "glenoid_inclination"
    CSA = "csa"


@dataclass(frozen=True)
class ModelId:
    """A trained network. The version is the start of its checksum."""

    name: str
    version: str


@dataclass(frozen=True)
class Thresholds:
    """Muscle lies from `fat_below_hu` to `bone_above_hu`, both included."""

    fat_below_hu: float = -29.0
    bone_above_hu: float = 166.0


@dataclass(frozen=True, eq=False)
class Frame:
    """The scapular frame: the spinoglenoid notch and three unit vectors."""

    notch_mm: Points
    lateral: Points
    anterior: Points
    superior: Points

    @property
    def axes(self) -> Points:
        """Rows: lateral, anterior, superior. A left shoulder's axes mirror a right one's."""
        return np.stack([self.lateral, self.anterior, self.superior])

    @property
    def side(self) -> Side:
        return "R" if np.linalg.det(self.axes) > 0 else "L"

    def to_patient(self, points_las_mm: Points) -> Points:
        return self.notch_mm + points_las_mm @ self.axes

    def from_patient(self, points_mm: Points) -> Points:
        return (points_mm - self.notch_mm) @ self.axes.T


@dataclass(frozen=True, eq=False)
class Plane:
    """A flat image cut from a CT. `hu` is indexed [row, column], and is NaN where the scan has no data."""

    hu: NDArray[np.float32]
    pixel_mm: float
    first_pixel_mm: Points
    rightward: Points
    downward: Points

    def to_patient(self, points_px: Points) -> Points:
        return self.first_pixel_mm + self.pixel_mm * points_px @ np.stack([self.rightward, self.downward])

    def from_patient(self, points_mm: Points) -> Points:
        return (points_mm - self.first_pixel_mm) @ np.stack([self.rightward, self.downward]).T / self.pixel_mm


@dataclass(frozen=True)
class Ratios:
    """Shares of the premorbid outline, from 0 to 1."""

    atrophy: float
    fatty_infiltration: float
    secondary_bone: float

    @property
    def degeneration(self) -> float:
        return self.atrophy + self.fatty_infiltration + self.secondary_bone


@dataclass(frozen=True)
class Margins:
    """Half-widths of the ratios' 90% intervals."""

    atrophy: float
    fatty_infiltration: float
    secondary_bone: float
    degeneration: float


@dataclass(frozen=True, eq=False)
class Tissues:
    """Masks on the section. `fat` and `bone` lie within `remaining`, and that within `premorbid`."""

    premorbid: Mask
    remaining: Mask
    fat: Mask
    bone: Mask


@dataclass(frozen=True, eq=False)
class MeasuredMuscle:
    """Where the ratios would mislead, `ratios` and `mean_hu` are None, `reason` says why, and of the
    tissues only `premorbid` may be shown."""

    outline_px: Points
    tissues: Tissues
    premorbid_area_mm2: float
    ratios: Ratios | None
    mean_hu: float | None
    reason: str | None = None
    margins: Margins | None = None


@dataclass(frozen=True)
class UnmeasuredMuscle:
    reason: str


@dataclass(frozen=True)
class WholeMuscle:
    """A muscle in 3D, medial to the joint. Where the scan cuts it, `volume_ml` is None, `reason` says so,
    and the other values are those of the part in the scan."""

    volume_ml: float | None
    fat_share: float
    mean_hu: float
    reason: str | None = None


STRUCTURES = (*Muscle, "scapula", "humerus")


@dataclass(frozen=True, eq=False)
class VoxelLabels:
    """A box of the CT's own voxels, indexed [slice, row, column]: 0, or 1 + an index into `STRUCTURES`.

    `to_patient` is the 4 × 4 affine from the box's indices to LPS millimetres.
    """

    values: NDArray[np.uint8]
    to_patient: Points


@dataclass(frozen=True)
class YView:
    """Supraspinatus on the most lateral section where the spine joins the body.

    `above_tangent_mm` is how far the muscle rises above the line from coracoid to spine. The tangent sign
    is positive where it stays below, and None where it is too close to call.
    """

    medial_mm: float
    occupation_ratio: float
    above_tangent_mm: float | None
    tangent_sign: bool | None


@dataclass(frozen=True, eq=False)
class CuffFinding:
    """One shoulder on CT.

    `section` has anterior to the left and superior at the top, on either side. `overview` is a view of the
    bones from the front, square to the section, which crosses it as a vertical line through the notch.
    """

    source: str
    side: Side
    frame: Frame
    section: Plane
    overview: Plane
    muscles: Mapping[Muscle, MeasuredMuscle | UnmeasuredMuscle]
    thresholds: Thresholds
    models: tuple[ModelId, ...]
    cautions: tuple[str, ...] = ()
    y_view: YView | None = None
    whole_muscles: Mapping[Muscle, WholeMuscle] = field(default_factory=dict)
    voxel_labels: VoxelLabels | None = None
    bone_angles_deg: Mapping[BoneAngle, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Distance:
    """Between two points on a radiograph. Unless `calibrated`, it holds at the detector, where the beam has
    enlarged it."""

    ends_px: Points
    distance_mm: float
    uncertainty_mm: float
    calibrated: bool


@dataclass(frozen=True)
class UnmeasuredDistance:
    reason: str


@dataclass(frozen=True, eq=False)
class AngleFinding:
    """One shoulder on an AP radiograph.

    `landmarks_px` are the inferior glenoid rim, the superior rim, the lateral acromion and the greater
    tuberosity, in the stored image's pixels. `picture` is that image on its own grid, from 0 to 1 with bone
    bright, and `pixel_aspect` is a pixel's height over its width. `side_assumed` means that no tag gave the
    side. `reason` says why `acromion_index` is None. Uncertainties are half-widths of 90% intervals.
    `obliquity_deg` estimates the angle between the beam and the glenoid's face, which is 0 on a true AP.
    `acromiohumeral` runs from the acromion to the head, and is None where the image has no scale.
    """

    source: str
    side: Side
    side_assumed: bool
    landmarks_px: Points
    csa_deg: float
    acromion_index: float | None
    picture: NDArray[np.float32]
    pixel_aspect: float
    models: tuple[ModelId, ...]
    csa_uncertainty_deg: float | None = None
    acromion_index_uncertainty: float | None = None
    reason: str | None = None
    cautions: tuple[str, ...] = ()
    obliquity_deg: float | None = None
    acromiohumeral: Distance | UnmeasuredDistance | None = None


@dataclass(frozen=True)
class Declined:
    """A shoulder or a whole input that gets no number. `reason` is a sentence for a radiologist.

    `shows_shoulder` is False where there is no shoulder to report on, so that nothing goes to the PACS.
    """

    kind: Kind
    source: str
    reason: str
    shows_shoulder: bool = True
    side: Side | None = None
    side_assumed: bool = False
    view: View | None = None
    models: tuple[ModelId, ...] = ()


Finding = CuffFinding | AngleFinding | Declined

"""What the pipelines report. Millimetres are LPS; pixels are (column, row) from the first pixel's centre."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from pipelines import __version__

if TYPE_CHECKING:
    from pipelines.catalogue.measurement import Measurement

SOFTWARE_NAME = "shoulder-node"
SOFTWARE_VERSION = __version__

Side = Literal["L", "R"]
Kind = Literal["ct", "radiograph"]
View = Literal["ap", "axillary", "y", "other"]
Points = NDArray[np.float64]
Mask = NDArray[np.bool_]
Status = Literal["measured", "partial", "declined"]
RemainingMuscle = Literal["envelope", "largest_island"]

INJURY_CODES = ("dislocated", "fracture")
KIND_NAMES: Mapping[str, str] = {"ct": "CT", "radiograph": "Radiograph"}


class Muscle(StrEnum):
    SUPRASPINATUS = "supraspinatus"
    SUBSCAPULARIS = "subscapularis"
    INFRASPINATUS = "infraspinatus"
    TERES_MINOR = "teres_minor"

    @property
    def label(self) -> str:
        return self.value.replace("_", " ")


class Arm(StrEnum):
    DOWN = "down"
    RAISED = "raised"
    UNKNOWN = "unknown"


class Reason(str):
    """Why there is no number: a sentence for a radiologist, with a short `code` that stays the same from one
    release to the next."""

    code: str

    def __new__(cls, code: str, sentence: str) -> Self:
        reason = super().__new__(cls, sentence)
        reason.code = code
        return reason

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))


Concern = Muscle | Literal["muscles", "glenoid", "shoulder"]


class Caution(str):
    """A sentence to read with the numbers. Its `code` stays the same from one release to the next, and is
    empty in a finding that was stored before 0.4.0. It `concerns` one muscle, all the muscles, the glenoid,
    or the whole shoulder."""

    code: str
    concerns: Concern

    def __new__(cls, code: str, sentence: str, concerns: Concern = "shoulder") -> Self:
        caution = super().__new__(cls, sentence)
        caution.code, caution.concerns = code, concerns
        return caution

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, Concern]]:
        return type(self), (self.code, str(self), self.concerns)

    def applies_to(self, part: Concern) -> bool:
        """Whether a picture of this part should show it."""
        if "muscles" in (self.concerns, part):
            return "glenoid" not in (self.concerns, part)
        return self.concerns in (part, "shoulder") or part == "shoulder"


@dataclass(frozen=True, eq=False)
class Value:
    """One measurement of one shoulder or muscle: a number, or the reason that there is none.

    `uncertainty` is half the width of a 90% interval. `graphic_px` is the line on the image that the number
    was read from; for a muscle that is its outline, which the finding holds. A length on a radiograph that is
    not `calibrated` holds at the detector, where the beam has enlarged it.
    """

    measurement: "Measurement"
    number: float | None = None
    uncertainty: float | None = None
    reason: Reason | None = None
    muscle: Muscle | None = None
    graphic_px: Points | None = None
    calibrated: bool | None = None

    @cached_property
    def column(self) -> str:
        return self.measurement.column(self.muscle)

    @property
    def text(self) -> str:
        return "not measured" if self.number is None else self.measurement.text(self.number, self.uncertainty)

    def withheld(self, reason: Reason) -> "Value":
        return Value(self.measurement, reason=reason, muscle=self.muscle)


def absent(
    measurements: Iterable["Measurement"], reason: Reason, muscle: Muscle | None = None
) -> list[Value]:
    return [
        Value(measurement, reason=reason, muscle=muscle)
        for measurement in measurements
        if muscle in measurement.group.muscles
    ]


@dataclass(frozen=True)
class Review:
    """A reader's verdict on a finding. `reason` says why it was rejected, and `automatic` has the values
    that a correction replaced."""

    verdict: Literal["accepted", "corrected", "rejected"]
    by: str
    at: datetime
    reason: str = ""
    automatic: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Demographics:
    """What the tags say of the patient. The pipelines leave it empty, and the Python API fills it in."""

    age_years: float | None = None
    sex: str = ""
    height_cm: float | None = None
    weight_kg: float | None = None


@dataclass(frozen=True)
class ModelId:
    """A trained network. The version is the start of its checksum."""

    name: str
    version: str


@dataclass(frozen=True)
class Thresholds:
    """Muscle lies from `fat_below_hu` to `bone_above_hu`, both included. `remaining_muscle` is the rule that
    parts atrophy from fatty infiltration."""

    fat_below_hu: float = -29.0
    bone_above_hu: float = 166.0
    remaining_muscle: RemainingMuscle = "envelope"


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


@dataclass(frozen=True, eq=False)
class Tissues:
    """Masks on the section. `fat` and `bone` lie within `remaining`, and that within `premorbid`.
    `contrast` is the part of `premorbid` that is left out of every count."""

    premorbid: Mask
    remaining: Mask
    fat: Mask
    bone: Mask
    contrast: Mask | None = None

    @property
    def counted(self) -> Mask:
        return self.premorbid if self.contrast is None else self.premorbid & ~self.contrast


@dataclass(frozen=True)
class FatReferences:
    """What lean muscle and fat read in one scan. `doubt_hu` grows as the muscle round the cuff gets darker
    than healthy muscle can be, and `assumed` says that it no longer sets `muscle_hu`. Bone adds
    `brightening_hu` to each lean muscle on the section."""

    muscle_hu: float = 55.0
    fat_hu: float = -100.0
    doubt_hu: float = 0.0
    assumed: bool = False
    brightening_hu: Mapping[Muscle, float] = field(default_factory=dict)

    @property
    def range_hu(self) -> float:
        return self.muscle_hu - self.fat_hu


@dataclass(frozen=True, eq=False)
class Outline:
    """A muscle's premorbid outline on the section. Where the muscle's ratios are withheld, only `premorbid`
    of the tissues may be shown."""

    points_px: Points
    tissues: Tissues


STRUCTURES = (*Muscle, "scapula", "humerus")


@dataclass(frozen=True, eq=False)
class VoxelLabels:
    """A box of the CT's own voxels, indexed [slice, row, column]: 0, or 1 + an index into `STRUCTURES`.

    `to_patient` is the 4 × 4 affine from the box's indices to LPS millimetres.
    """

    values: NDArray[np.uint8]
    to_patient: Points


@dataclass(frozen=True, eq=False)
class Tangent:
    """The upper part of the Y view. On it lie the line from coracoid to spine, and supraspinatus."""

    view: Plane
    ends_px: Points
    muscle: Mask


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """Its surface is the centre plus any unit vector times the matrix `axes_mm`."""

    centre_mm: Points
    axes_mm: Points

    @property
    def radius_mm(self) -> float:
        """Of the sphere that is as large."""
        return float(np.cbrt(abs(np.linalg.det(self.axes_mm))))


@dataclass(frozen=True, eq=False)
class EnFace:
    """The marks in the plane of the glenoid's face: its outline, the circle that fits its lower part, and the
    two ends of its width and of the defect in its front."""

    outline_mm: Points
    diameter_mm: float
    centre_mm: Points
    width_ends_mm: Points
    defect_ends_mm: Points


@dataclass(frozen=True, eq=False)
class Glenoid:
    """The marks on the bones, as (lateral, anterior, superior) in the scapular frame.

    `centre_mm` and `normal` give the plane that fits the glenoid's face. `rim_mm` holds its superior,
    inferior, anterior and posterior rim. `views` are an axial and a coronal section through its centre, a
    projection with the face edge-on and, with `en_face`, the bone just under the face.
    """

    centre_mm: Points
    normal: Points
    rim_mm: Points
    head: Ellipsoid | None = None
    acromion_mm: Points | None = None
    views: tuple[Plane, ...] = ()
    en_face: EnFace | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Measured:
    """A shoulder with numbers. `values` has one for each row of its modality's catalogue."""

    kind: ClassVar[Kind]
    view: ClassVar[View | None] = None
    shows_shoulder: ClassVar[bool] = True

    source: str
    side: Side
    values: tuple[Value, ...]
    models: tuple[ModelId, ...]
    side_assumed: bool = False
    cautions: tuple[Caution, ...] = ()
    review: Review | None = None
    demographics: Demographics = Demographics()

    @property
    def status(self) -> Status:
        has_main = any(value.measurement.main and value.number is not None for value in self.values)
        return "measured" if has_main else "partial"

    @property
    def reason(self) -> Reason | None:
        """Why the finding is partial."""
        reasons = [value.reason for value in self.values if value.measurement.main and value.reason]
        if self.status == "measured" or not reasons:
            return None
        return Reason(reasons[0].code, " ".join(dict.fromkeys(reasons)))

    def value(self, measurement: "Measurement", muscle: Muscle | None = None) -> Value:
        found = (each for each in self.values if each.muscle == muscle and each.measurement == measurement)
        return next(found, Value(measurement, muscle=muscle))

    def number(self, measurement: "Measurement", muscle: Muscle | None = None) -> float | None:
        return self.value(measurement, muscle).number

    def with_values(self, values: Iterable[Value]) -> Self:
        """A copy in which these take the place of the same measurements."""
        return replace(self, values=tuple({each.column: each for each in (*self.values, *values)}.values()))


@dataclass(frozen=True, eq=False, kw_only=True)
class CuffFinding(Measured):
    """One shoulder on CT.

    `section` has anterior to the left and superior at the top, on either side. `contrast` marks what is dense
    on it and yet no bone. `overview` is a view of the bones from the front, square to the section, which
    crosses it as a vertical line through the notch. `outlines` lacks a muscle that could not be outlined.
    `filter_mm` is the σ by which the section was smoothed. `cut_short` says that the scan's first or last
    slice cost a ratio. Each of the `injuries` says what a bone looks like, under the code `dislocated` or
    `fracture`. Where there is no `glenoid`, a reader can mark it on the `joint_views`.
    """

    kind: ClassVar[Kind] = "ct"

    frame: Frame
    section: Plane
    overview: Plane
    outlines: Mapping[Muscle, Outline]
    thresholds: Thresholds
    arm: Arm = Arm.UNKNOWN
    references: FatReferences = FatReferences()
    contrast: Mask | None = None
    slice_mm: float = 0.0
    filter_mm: float = 0.0
    cut_short: bool = False
    voxel_labels: VoxelLabels | None = None
    tangent: Tangent | None = None
    glenoid: Glenoid | None = None
    joint_views: tuple[Plane, ...] = ()
    injuries: tuple[Reason, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class AngleFinding(Measured):
    """One shoulder on an AP radiograph.

    `landmarks_px` are the inferior glenoid rim, the superior rim, the lateral acromion and the greater
    tuberosity, in the stored image's pixels. `picture` is that image on its own grid, from 0 to 1 with bone
    bright, for which it may have been `inverted`. `pixel_aspect` is a pixel's height over its width, and
    `column_mm` its width if the image says. `side_assumed` means that no tag gave the side, and
    `side_disputed` that the tag and the anatomy disagree.

    The picture of a view that is not its shoulder's best may be reduced, and then `stored_shape` is the
    image's. `set_aside` has the values that it would have as the best, and `other_views` is the line that
    names such views in a result for the PACS.
    """

    kind: ClassVar[Kind] = "radiograph"
    view: ClassVar[View | None] = "ap"

    landmarks_px: Points
    picture: NDArray[np.float32]
    inverted: bool = False
    pixel_aspect: float = 1.0
    column_mm: float | None = None
    calibrated: bool = False
    side_disputed: bool = False
    stored_shape: tuple[int, ...] | None = None
    set_aside: tuple[Value, ...] = ()
    other_views: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored_shape or self.picture.shape


@dataclass(frozen=True)
class Declined:
    """A shoulder or a whole input that gets no number.

    `shows_shoulder` is False where there is no shoulder to report on, so that nothing goes to the PACS.
    `cut_short` says that a CT ends within the shoulder, which may be the cause.
    """

    status: ClassVar[Status] = "declined"
    values: ClassVar[tuple[Value, ...]] = ()

    kind: Kind
    source: str
    reason: Reason
    shows_shoulder: bool = True
    side: Side | None = None
    side_assumed: bool = False
    view: View | None = None
    cut_short: bool = False
    models: tuple[ModelId, ...] = ()
    review: Review | None = None
    demographics: Demographics = Demographics()
    other_views: str = ""


Finding = CuffFinding | AngleFinding | Declined


def as_declined(finding: Finding, reason: Reason) -> Declined:
    if isinstance(finding, Declined):
        return replace(finding, reason=reason)
    kept = {name: getattr(finding, name) for name in ("side", "side_assumed", "view", "models", "review")}
    return Declined(finding.kind, finding.source, reason, **kept)


def injuries_of(finding: Finding) -> tuple[Reason, ...]:
    """Also the one for which a whole shoulder was declined."""
    if isinstance(finding, Declined) and finding.reason.code in INJURY_CODES:
        return (finding.reason,)
    return finding.injuries if isinstance(finding, CuffFinding) else ()

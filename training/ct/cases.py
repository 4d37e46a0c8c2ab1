"""Labelled shoulders, and the CTs that they lie in."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from pipelines.errors import InputError
from pipelines.files import read_ct
from pipelines.findings import Frame, Muscle, Points, Side
from pipelines.images import Volume

LABELS = Path(__file__).parent.parent / "labels" / "ct"
SCAPULA, HUMERUS = 1, 2
RIM = ("glenoid_superior", "glenoid_inferior", "glenoid_anterior", "glenoid_posterior")


@dataclass(frozen=True, eq=False)
class Shoulder:
    """Outlines are (anterior, superior) millimetres from the notch. A muscle without one is unknown.

    `bones_mm` has landmarks in LPS, named as in the label files: those of `RIM`, the head and the acromion.
    """

    case: str
    side: Side
    frame: Frame
    outlines_mm: Mapping[Muscle, Points]
    bones_mm: Mapping[str, Points] = field(default_factory=dict)

    @property
    def rim_mm(self) -> Points | None:
        """In LPS, if all four points are labelled."""
        points = [self.bones_mm[f"{name}_mm"] for name in RIM if f"{name}_mm" in self.bones_mm]
        return np.array(points) if len(points) == len(RIM) else None

    @property
    def name(self) -> str:
        return f"{self.case}_{self.side}"


def read_shoulders(folder: Path = LABELS / "sections") -> list[Shoulder]:
    paths = sorted(folder.glob("*.json"))
    if not paths:
        raise InputError(f"{folder} holds no section labels.")
    return [shoulder_of(json.loads(path.read_bytes())) for path in paths]


def shoulder_of(label: dict) -> Shoulder:
    frame = Frame(*(np.array(label[key]) for key in ("notch_mm", "lateral", "anterior", "superior")))
    outlines = {Muscle(name): np.array(points) for name, points in label["outlines_mm"].items()}
    bones = {name: np.array(point) for name, point in label.get("bones_mm", {}).items()}
    return Shoulder(label["case"], label["side"], frame, outlines, bones)


def label_of(shoulder: Shoulder) -> dict:
    """What `shoulder_of` reads."""
    frame = {key: value.round(6).tolist() for key, value in vars(shoulder.frame).items()}
    outlines = {muscle: points.round(2).tolist() for muscle, points in shoulder.outlines_mm.items()}
    label = {"case": shoulder.case, "side": shoulder.side, **frame, "outlines_mm": outlines}
    bones = {name: point.round(2).tolist() for name, point in shoulder.bones_mm.items()}
    return label | {"bones_mm": bones} if bones else label


def read_landmarks(shoulder: Shoulder, folder: Path = LABELS / "landmarks") -> dict[str, Points]:
    """The shoulder's 3D landmarks in LPS; those that cannot be seen are left out."""
    label = json.loads((folder / f"{shoulder.name}.json").read_bytes())
    return {key: np.array(value, float) for key, value in label.items() if not isinstance(value, str)}


def image_path(folder: Path, case: str) -> Path:
    """A case is a NIfTI file or a folder of DICOM files."""
    return folder / case if (folder / case).is_dir() else folder / f"{case}.nii.gz"


def bones_path(case: str, labels: Path = LABELS) -> Path:
    return labels / "bones" / f"{case}.nii.gz"


def read_bones(case: str, labels: Path = LABELS) -> NDArray[np.uint8]:
    """`SCAPULA`, `HUMERUS` and 3 for the clavicle, on the CT's own grid."""
    return sitk.GetArrayFromImage(sitk.ReadImage(bones_path(case, labels)))


def with_volumes(shoulders: Sequence[Shoulder], folder: Path) -> Iterator[tuple[Volume, list[Shoulder]]]:
    """Each CT in turn, with its shoulders."""
    for case, group in itertools.groupby(shoulders, lambda shoulder: shoulder.case):
        yield read_ct(image_path(folder, case)), list(group)

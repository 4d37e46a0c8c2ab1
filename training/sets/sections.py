"""From what raters drew on a CT to checked outlines on one section."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from pipelines.ct.alignment import frame_difference
from pipelines.ct.composition import largest_island
from pipelines.ct.margins import MuscleLimits
from pipelines.ct.outlines import Image
from pipelines.ct.polygons import trace
from pipelines.ct.sampling import Scan
from pipelines.ct.section import ANTERIOR_MM, PIXEL_MM, SUPERIOR_MM, cut_section
from pipelines.errors import InputError
from pipelines.findings import Frame, Mask, Muscle, Points
from pipelines.images import Volume
from training.ct.cases import Shoulder
from training.sets.drawings import SECTION_MM, Curve, Drawing
from training.sets.markups import read_curves
from training.sets.masks import is_mask, read_masks

_REACH_MM = 120.0
# How far a flat drawing may lie from the scapula's section, and from another rater's: (millimetres, degrees).
_FROM_SCAPULA, _FROM_RATER = (15.0, 20.0), (2.0, 4.0)
# Where the middle of each outline may lie: lowest and highest (anterior, superior) millimetres.
_MIDDLES_MM = {
    Muscle.SUPRASPINATUS: ((-15, 2), (25, 35)),
    Muscle.SUBSCAPULARIS: ((2, -60), (45, -5)),
    Muscle.INFRASPINATUS: ((-30, -33), (2, 2)),
    Muscle.TERES_MINOR: ((-35, -75), (5, -25)),
}


def read_drawings(path: Path, names: Sequence[str] = ()) -> list[Drawing]:
    """From a file, or from all the label files in a folder."""
    drawings: list[Drawing] = []
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    for file in sorted(path.glob("[!.]*")) if path.is_dir() else [path]:
        if is_mask(file):
            drawings += read_masks(file, names)
        elif file.suffix.lower() == ".json":
            drawings += read_curves(file, " ".join(names))
        elif file == path:
            raise InputError(f"{path.name} is not DICOM SEG, NIfTI, NRRD or a Slicer .mrk.json file.")
    if not drawings:
        raise InputError(
            f"{path.name} holds no mask or closed curve that is named after a cuff muscle."
            " If it shows one, name that in the muscles column."
        )
    return drawings


def scan_near(volume: Volume, frame: Frame) -> Scan:
    """Enough of a volume for the section and its slightly tilted neighbours."""
    edge = SECTION_MM[[0, 0, -1, -1], [0, -1, 0, -1]]
    return Scan.of(volume, frame.to_patient(np.vstack([1.1 * edge + [shift, 0, 0] for shift in (-25, 25)])))


def _near(drawing: Drawing, frame: Frame) -> Points:
    return drawing.points_mm[np.linalg.norm(drawing.points_mm - frame.notch_mm, axis=1) < _REACH_MM]


def lies_at(drawings: Sequence[Drawing], frame: Frame) -> bool:
    return any(len(_near(drawing, frame)) for drawing in drawings)


def label_shoulder(
    name: str, volume: Volume, frame: Frame, raters: Mapping[str, Sequence[Drawing]]
) -> dict[str, Shoulder]:
    """Flat drawings move the section to their own plane. Solid ones are cut where the section is."""
    planes = {
        rater: plane for rater, drawings in raters.items() if drawings and (plane := _plane(drawings, frame))
    }
    for index, (rater, plane) in enumerate(planes.items()):
        apart = frame_difference(frame, plane)
        if np.greater(apart, _FROM_RATER if index else _FROM_SCAPULA).any():
            other = "another rater’s" if index else "the section through the notch"
            raise InputError(f"The plane of {rater} lies {apart[0]:.0f} mm and {apart[1]:.0f}° from {other}.")
        frame = frame if index else plane
    hu, shoulders = cut_section(volume, frame).hu, {}
    for rater, drawings in raters.items():
        masks: dict[Muscle, Mask] = {}
        for drawing in drawings:
            if isinstance(drawing, Curve) and rater not in planes:
                raise InputError(f"The curves of {rater} do not lie on one plane.")
            masks[drawing.muscle] = masks.get(drawing.muscle, False) | drawing.on(frame, rater in planes)
        if fault := next(_faults(masks, hu), None):
            raise InputError(f"In the labels of {rater}, {fault}.")
        outlines = {muscle: polygon(largest_island(mask)) for muscle, mask in masks.items()}
        shoulders[rater] = Shoulder(name, frame.side, frame, outlines)
    return shoulders


def _plane(drawings: Sequence[Drawing], frame: Frame) -> Frame | None:
    """The frame, moved as little as will lay its section on the drawings. None if they are solid."""
    points = np.vstack([_near(drawing, frame) for drawing in drawings])
    middle = points.mean(axis=0)
    normal = np.linalg.eigh((points - middle).T @ (points - middle))[1][:, 0]
    normal *= np.copysign(1, normal @ frame.lateral)
    if np.ptp((points - middle) @ normal) > max(drawing.depth_mm(normal) for drawing in drawings):
        return None
    anterior = frame.anterior - (frame.anterior @ normal) * normal
    anterior /= np.linalg.norm(anterior) + 1e-12
    superior = np.cross(normal, anterior) * np.linalg.det(frame.axes).round()
    return Frame(frame.notch_mm + ((middle - frame.notch_mm) @ normal) * normal, normal, anterior, superior)


def polygon(mask: Mask) -> Points:
    """A mask on the section as (anterior, superior) millimetres."""
    return np.array([ANTERIOR_MM, SUPERIOR_MM]) - (trace(mask) + 0.5) * PIXEL_MM


def _faults(masks: Mapping[Muscle, Mask], hu: Image) -> Iterator[str]:
    for muscle, mask in masks.items():
        area_mm2, (smallest, largest) = mask.sum() * PIXEL_MM**2, MuscleLimits().areas_mm2[muscle]
        if not area_mm2:
            yield f"{muscle.label} does not cross the section"
            continue
        middle, (low, high) = SECTION_MM[mask][:, 1:].mean(axis=0), _MIDDLES_MM[muscle]
        if (middle < low).any() or (middle > high).any():
            yield f"{muscle.label} is not where that muscle lies: check the names or values of the labels"
        if not smallest / 2 < area_mm2 < largest * 1.5:
            yield f"{muscle.label} has an implausible area of {area_mm2:.0f} mm²"
        if largest_island(mask).sum() < 0.9 * mask.sum():
            yield f"{muscle.label} is in several pieces, and a premorbid outline is one"
        if np.isnan(hu[mask]).mean() > 0.02:
            yield f"{muscle.label} reaches beyond the scan: leave out a muscle that is cut off"
        if (np.abs(hu[mask]) > 250).mean() > 0.3:
            yield f"{muscle.label} lies on bone or air: check that the labels belong to this image"
    for (first, one), (second, other) in itertools.combinations(masks.items(), 2):
        if (one & other).sum() > 0.25 * min(one.sum(), other.sum()):
            yield f"{first.label} and {second.label} overlap"

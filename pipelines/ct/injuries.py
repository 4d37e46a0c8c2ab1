"""Bones that look broken, destroyed or out of joint, and the values that rest on them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from pipelines.catalogue.ct import (
    BONE_LOSS,
    CSA_ON_CT,
    GLENOID_INCLINATION,
    GLENOID_VERSION,
    HUMERAL_SUBLUXATION,
    PREMORBID_AREA,
    SECONDARY_BONE,
)
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.anatomy import AIR_HU, Anatomy, dilated
from pipelines.ct.bone_angles import ON_BONES, edge_on_axes, rim_normal
from pipelines.ct.glenoid_face import rough_rim
from pipelines.ct.posture import Head
from pipelines.ct.y_view import ON_Y_VIEW
from pipelines.findings import INJURY_CODES, CuffFinding, Mask, Muscle, Reason, Value

# How far the head's centre can lie off the glenoid's axis and still be in the socket. Arthritis moves it by
# up to 12 mm, and a torn cuff lets it ride further upwards.
SOCKET_MM, UPWARDS_MM = 16.0, 20.0
# A dislocated head this near the centre of the glenoid's face covers part of it, and falsified its version by
# up to 25° in simulations. One that lies behind does less harm.
ON_FACE_MM, ON_FACE_BEHIND_MM = 16.0, 10.0
# A muscle with this much of itself against the injury may hold blood or fragments.
AGAINST_INJURY_ML, DENSE_SHARE = 0.5, 0.01
# The section is placed by the notch, so a fracture this near it withholds every muscle.
NOTCH_MM = 5.0
# A fracture's size is the volume in which the segmenter is this sure of it.
SURE = 0.7
# Contrast on the head looks like a second cortex, so that in an arthrogram the humerus needs this much.
COATED_HUMERUS_ML = 20.0
# No value rests on the shaft below this, where a vein full of contrast can pass for a fragment.
SHAFT_FROM_MM = -85.0
_SPECK = 100  # voxels


@dataclass(frozen=True)
class Part:
    """A fracture of `least_ml` or more withholds the `measurements`. A voxel of the scapula belongs to the
    part that has the nearest of the `points_mm`, which are in the scapular frame."""

    name: str
    least_ml: float
    measurements: tuple[Measurement, ...]
    points_mm: tuple[tuple[int, int, int], ...] = ()


_ON_AXIS = (GLENOID_VERSION, GLENOID_INCLINATION, HUMERAL_SUBLUXATION, *ON_Y_VIEW)
# Each size lies above the largest that a real or a simulated shoulder without injury gave in that part.
# A piece of the rim comes to lie against the neck, so the two cannot be told apart.
_NECK_MM = ((-4, 10, -8), (-2, 8, -22), (2, -4, 0), (8, 24, 14))
GLENOID = Part("glenoid or its neck", 10, ON_BONES, ((18, 9, -4), (20, 12, 10), *_NECK_MM))
HUMERUS = Part("proximal humerus", 5, (HUMERAL_SUBLUXATION,))
_SCAPULA = (
    GLENOID,
    Part("scapular body", 4, _ON_AXIS, ((-30, 8, -20), (-16, 8, -44), (-20, 12, 12))),
    Part("scapular spine", 9, _ON_AXIS, ((-8, -16, 12),)),
    Part("acromion", 4, (CSA_ON_CT,), ((20, -22, 20), (36, -6, 32), (42, 12, 32))),
    Part("coracoid", 8, ON_Y_VIEW, ((18, 38, 22), (28, 44, 10))),
)
_POINTS = KDTree([point for part in _SCAPULA for point in part.points_mm])
_OWNERS = np.array([index for index, part in enumerate(_SCAPULA) for _ in part.points_mm])


@dataclass(frozen=True)
class Injury:
    """`measurements` rest on the injured bone, and `muscles` lie against it."""

    reason: Reason
    measurements: Collection[Measurement]
    muscles: Collection[Muscle]

    def affects(self, value: Value) -> bool:
        in_muscle = value.muscle in self.muscles and value.measurement is not PREMORBID_AREA
        return in_muscle or value.measurement in self.measurements


def find_injuries(anatomy: Anatomy, head: Head | None, dense_joint: bool = False) -> list[Injury]:
    """A `dense_joint` holds contrast or fragments, and either can fill a defect of the glenoid."""
    humerus = replace(HUMERUS, least_ml=COATED_HUMERUS_ML) if dense_joint else HUMERUS
    injuries = filter(None, (_dislocation(anatomy, head) if head else None, _fracture(anatomy, humerus)))
    further = [BONE_LOSS] if dense_joint else []
    return [replace(each, measurements={*each.measurements, *further}) for each in injuries]


def withhold_injured(finding: CuffFinding, injuries: Sequence[Injury]) -> CuffFinding:
    """Also takes away the marks of what is withheld, so that no picture shows them."""
    if not injuries:
        return finding
    for injury in injuries:
        injury = replace(injury, muscles={*injury.muscles, *_with_dense_material(finding)})
        affected = filter(injury.affects, finding.values)
        finding = finding.with_values(value.withheld(injury.reason) for value in affected)
    lost = {
        value.measurement for value in finding.values if value.reason and value.reason.code in INJURY_CODES
    }
    glenoid = None if GLENOID_VERSION in lost and CSA_ON_CT in lost else finding.glenoid
    return replace(
        finding,
        injuries=tuple(injury.reason for injury in injuries),
        tangent=None if lost.issuperset(ON_Y_VIEW) else finding.tangent,
        glenoid=glenoid
        and replace(
            glenoid,
            head=None if HUMERAL_SUBLUXATION in lost else glenoid.head,
            acromion_mm=None if CSA_ON_CT in lost else glenoid.acromion_mm,
        ),
    )


def _with_dense_material(finding: CuffFinding) -> Iterator[Muscle]:
    """Beside an injury, a fragment cannot be told from contrast or from secondary bone."""
    for muscle in Muscle:
        bone = finding.value(SECONDARY_BONE, muscle)
        if (bone.number or 0) > DENSE_SHARE or (bone.reason and bone.reason.code == "dense_material"):
            yield muscle


def _dislocation(anatomy: Anatomy, head: Head) -> Injury | None:
    rim_mm = rough_rim(anatomy)
    if rim_mm is None:
        return None
    axes, face_mm = edge_on_axes(rim_normal(rim_mm), rim_mm), rim_mm.mean(axis=0)
    # Where the scan ends within the socket, the head's centre seems to lie away from that end.
    is_seen = (anatomy.sample(anatomy.hu, face_mm + np.outer([4, 8, 12], axes[0])) > AIR_HU).all()
    # A worn glenoid is turned, and the head may follow its axis or stay on the scapula's.
    offsets = np.array([axes[1:], np.eye(3)[1:]]) @ (head.centre_mm - face_mm)
    offsets /= [SOCKET_MM, UPWARDS_MM if offsets[1, 1] > 0 else SOCKET_MM]
    offset = offsets[np.linalg.norm(offsets, axis=1).argmin()]
    if not is_seen or np.linalg.norm(offset) < 1:
        return None
    axis = np.abs(offset).argmax()
    where = (("behind", "in front of"), ("below", "above"))[axis][int(offset[axis] > 0)]
    reason = Reason("dislocated", f"The humeral head appears to lie out of the socket, {where} the glenoid.")
    humerus = anatomy.masks["humerus"]
    apart_mm = np.linalg.norm(anatomy.points_mm(humerus) - face_mm, axis=1).min()
    on_face = apart_mm < (ON_FACE_BEHIND_MM if where == "behind" else ON_FACE_MM)
    return Injury(reason, ON_BONES if on_face else HUMERUS.measurements, _against(anatomy, humerus))


def _fracture(anatomy: Anatomy, humerus: Part) -> Injury | None:
    parts: dict[Part, None] = {}
    broken = np.zeros(anatomy.hu.shape, bool)
    least_ml = min(part.least_ml for part in (humerus, *_SCAPULA))
    for bone, chances in anatomy.broken.items():
        if anatomy.volume_ml(chances > SURE) < least_ml:
            continue
        for piece in _pieces_on(chances > 0.5, anatomy.masks[bone]):
            points_mm = anatomy.points_mm(piece & (chances > SURE))
            if bone == "humerus":
                sizes = {humerus: anatomy.volume_ml(points_mm[:, 2] > SHAFT_FROM_MM)}
            else:
                owners = _OWNERS[_POINTS.query(points_mm)[1]]
                # It counts whole towards the part that holds most of it, and may also run into the glenoid.
                sizes = {GLENOID: anatomy.volume_ml(owners == _SCAPULA.index(GLENOID))}
                sizes[_SCAPULA[np.bincount(owners, minlength=1).argmax()]] = anatomy.volume_ml(owners >= 0)
            if found := [part for part, ml in sizes.items() if ml >= part.least_ml]:
                parts |= dict.fromkeys(found)
                broken |= piece
    if not parts:
        return None
    names = " and the ".join(part.name for part in parts)
    reason = Reason("fracture", f"The {names} look{'s' * (len(parts) == 1)} broken or destroyed.")
    at_notch = np.linalg.norm(anatomy.points_mm(broken), axis=1).min() < NOTCH_MM
    muscles = list(Muscle) if at_notch else _against(anatomy, broken)
    return Injury(reason, {row for part in parts for row in part.measurements}, muscles)


def _pieces_on(mask: Mask, bone: Mask) -> Iterator[Mask]:
    """Those that touch the bone, and are not mere specks."""
    pieces = ndimage.label(mask, np.ones((3, 3, 3)))[0]
    sizes = np.bincount(pieces[mask])
    return (pieces == number for number in np.unique(pieces[mask & bone]) if sizes[number] > _SPECK)


def _against(anatomy: Anatomy, injured: Mask) -> list[Muscle]:
    near = dilated(injured)
    return [each for each in Muscle if anatomy.volume_ml(anatomy.masks[each] & near) > AGAINST_INJURY_ML]

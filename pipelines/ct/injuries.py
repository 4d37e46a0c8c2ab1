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
from pipelines.ct.limits import Refusal
from pipelines.ct.posture import Head
from pipelines.ct.y_view import ON_Y_VIEW
from pipelines.findings import INJURY_CODES, CuffFinding, Mask, Muscle, Reason, Value

LEAST_BROKEN_ML = 0.6
# How far the head's centre can lie off the glenoid's axis and still be in the socket: forwards or backwards,
# and up or down. Arthritis moves it up to about 12 mm.
SOCKET_MM = np.array([16.0, 19.0])
# A muscle with this much of itself against the injury may hold blood or fragments.
AGAINST_INJURY_ML, DENSE_SHARE = 0.5, 0.01

NECK = "scapular neck"
# A voxel of the scapula belongs to the part that has the nearest of these points in the scapular frame.
_PARTS_MM = {
    "glenoid": [(18, 9, -4), (20, 12, 10), (20, 8, -18)],
    NECK: [(-4, 10, -8), (-2, 8, -22)],
    "scapular body": [(-30, 8, -20), (-16, 8, -44), (-20, 12, 12), (-8, -16, 12)],
    "acromion": [(20, -22, 20), (36, -6, 32), (42, 12, 32)],
    "coracoid": [(10, 26, 20), (26, 42, 12)],
}
_RESTING_ON: dict[str, Collection[Measurement]] = {
    "glenoid": ON_BONES,
    "scapular body": (GLENOID_VERSION, GLENOID_INCLINATION, HUMERAL_SUBLUXATION, *ON_Y_VIEW),
    "acromion": (CSA_ON_CT,),
    "coracoid": ON_Y_VIEW,
    "humerus": (HUMERAL_SUBLUXATION,),
    "joint": (BONE_LOSS,),
}


@dataclass(frozen=True)
class Injury:
    """`parts` are the bones or their parts that it concerns, and `muscles` those that lie against it."""

    reason: Reason
    parts: Collection[str]
    muscles: Collection[Muscle]

    def spoils(self, value: Value) -> bool:
        on_bone = any(value.measurement in _RESTING_ON[part] for part in self.parts)
        return on_bone or (value.muscle in self.muscles and value.measurement is not PREMORBID_AREA)


def find_injuries(anatomy: Anatomy, head: Head | None) -> list[Injury]:
    return [each for each in (head and _dislocation(anatomy, head), _fracture(anatomy)) if each]


def with_fragments(injuries: Sequence[Injury]) -> list[Injury]:
    """What is dense and loose in an injured joint is taken for bone and not for contrast. Either can fill a
    defect of the glenoid."""
    return [replace(each, parts=[*each.parts, "joint"]) for each in injuries]


def check_neck(injuries: Sequence[Injury]) -> None:
    """The section is placed by the scapular neck, so with that broken no value is left."""
    if any(NECK in injury.parts for injury in injuries):
        raise Refusal(Reason("fracture", " ".join(injury.reason for injury in injuries)))


def withhold_injured(finding: CuffFinding, injuries: Sequence[Injury]) -> CuffFinding:
    """Also takes away the marks of what is withheld, so that no picture shows them."""
    if not injuries:
        return finding
    for injury in injuries:
        injury = replace(injury, muscles={*injury.muscles, *_with_dense_material(finding)})
        spoilt = filter(injury.spoils, finding.values)
        finding = finding.with_values(value.withheld(injury.reason) for value in spoilt)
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
    offsets = np.array([axes[1:], np.eye(3)[1:]]) @ (head.centre_mm - face_mm) / SOCKET_MM
    offset = offsets[np.linalg.norm(offsets, axis=1).argmin()]
    if not is_seen or np.linalg.norm(offset) < 1:
        return None
    axis = np.abs(offset).argmax()
    where = (("behind", "in front of"), ("below", "above"))[axis][int(offset[axis] > 0)]
    reason = Reason("dislocated", f"The humeral head appears to lie out of the socket, {where} the glenoid.")
    return Injury(reason, ["humerus"], _against(anatomy, anatomy.masks["humerus"]))


def _fracture(anatomy: Anatomy) -> Injury | None:
    broken = {bone: _large_pieces(anatomy, chances > 0.5) for bone, chances in anatomy.broken.items()}
    if not any(mask.any() for mask in broken.values()):
        return None
    parts = [*_scapular_parts(anatomy, broken["scapula"]), *["humerus"] * bool(broken["humerus"].any())]
    names = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    reason = Reason("fracture", f"The {names} look{'s' * (len(parts) == 1)} broken or destroyed.")
    return Injury(reason, parts, _against(anatomy, broken["scapula"] | broken["humerus"]))


def _large_pieces(anatomy: Anatomy, mask: Mask) -> Mask:
    if mask.any():
        pieces = ndimage.label(mask, np.ones((3, 3, 3)))[0][mask]
        mask[mask] = (np.bincount(pieces) * anatomy.grid.voxel_mm**3 >= 1000 * LEAST_BROKEN_ML)[pieces]
    return mask


def _scapular_parts(anatomy: Anatomy, broken: Mask) -> list[str]:
    if not broken.any():
        return []
    owners = np.array([part for part, points in _PARTS_MM.items() for _ in points])
    nearest = owners[KDTree(np.vstack([*_PARTS_MM.values()])).query(anatomy.points_mm(broken))[1]]
    sizes_ml = {part: anatomy.volume_ml(nearest == part) for part in _PARTS_MM}
    # A piece of the glenoid often comes to lie against the neck.
    if sizes_ml[NECK] < sizes_ml["glenoid"]:
        sizes_ml["glenoid"] += sizes_ml.pop(NECK)
    return [part for part, ml in sizes_ml.items() if ml >= min(LEAST_BROKEN_ML, max(sizes_ml.values()))]


def _against(anatomy: Anatomy, injured: Mask) -> list[Muscle]:
    near = dilated(injured)
    return [each for each in Muscle if anatomy.volume_ml(anatomy.masks[each] & near) > AGAINST_INJURY_ML]

"""The glenoid, the humeral head and the acromion: their marks, their numbers, and what withholds them."""

from dataclasses import replace

import numpy as np

from pipelines.catalogue.ct import CSA_ON_CT, HUMERAL_SUBLUXATION
from pipelines.catalogue.measurement import Measurement
from pipelines.ct.acromion import find_acromion
from pipelines.ct.anatomy import AIR_HU, Anatomy
from pipelines.ct.artefacts import Artefacts
from pipelines.ct.bone_angles import ON_BONES, bone_numbers
from pipelines.ct.glenoid_face import Face, find_face
from pipelines.ct.glenoid_views import cut_views
from pipelines.ct.humeral_head import fit_head
from pipelines.ct.models import CtModels
from pipelines.ct.posture import Head
from pipelines.ct.sampling import Scan, corners
from pipelines.findings import Glenoid, Points, Reason, Value, absent
from pipelines.images import Volume
from pipelines.networks.store import LIMITS, Model, Settings

# The scapular axis and plane need the floor of the fossa and the body below the glenoid.
SCAPULA_MM = np.array([[-50.0, 5, 0], [-25, 8, -40]])
METAL_REACH_MM = 5.0
_AROUND_MM = corners(np.full(3, -1.0), np.full(3, 1.0))
# For a stored model without limits of its own.
DEFAULT_LIMITS: Settings = {
    "face_mm2": [350, 1700],
    "blur_mm": 1.5,
    "uncertainty": {
        "glenoid_version": 6.0,
        "glenoid_inclination": 6.0,
        "humeral_subluxation": 0.1,
        "csa": 3.0,
    },
}

SHORT_SCAPULA = Reason(
    "partly_scanned",
    "The scan holds too little of the scapula to give the axis that the glenoid is measured against.",
)
CUT_FACE = Reason("scan_edge", "The glenoid reaches the edge of the scan.")
METAL = Reason("metal", "Metal or very dense contrast lies at the glenoid.")
NO_FACE = Reason("unsure_landmarks", "The glenoid's face could not be found with confidence.")
INACCURATE = Reason("not_validated", "The models are not accurate enough to report it.")
UNMARKED = {
    HUMERAL_SUBLUXATION: Reason(
        "no_humeral_head", "The scan holds too little of the humeral head, or the head is too deformed."
    ),
    CSA_ON_CT: Reason(
        "no_acromion",
        "The acromion's outer edge is cut off by the scan, or could not be found with confidence.",
    ),
}


def measure_glenoid(
    volume: Volume,
    coarse: Scan,
    anatomy: Anatomy,
    rough_head: Head | None,
    artefacts: Artefacts,
    models: CtModels,
) -> tuple[Glenoid | None, list[Value]]:
    limits = limits_of(models.glenoid)
    if not _in_scan(anatomy, SCAPULA_MM):
        return None, absent(ON_BONES, SHORT_SCAPULA)
    face = find_face(volume, anatomy, models.glenoid)
    if face is None:
        return None, absent(ON_BONES, NO_FACE)
    if reason := _doubt(face, anatomy, artefacts, limits):
        return None, absent(ON_BONES, reason)
    acromion_mm = find_acromion(anatomy, face)
    head = fit_head(anatomy, rough_head.centre_mm) if rough_head else None
    glenoid = Glenoid(face.centre_mm, face.normal, face.rim_mm, head, acromion_mm)
    numbers = bone_numbers(glenoid)
    values = [_value(row, numbers.get(row), limits) for row in ON_BONES]
    return replace(glenoid, views=cut_views(volume, coarse, anatomy.frame, glenoid)), values


def limits_of(model: Model) -> Settings:
    return {**DEFAULT_LIMITS, **model.settings.get(LIMITS, {})}


def _in_scan(anatomy: Anatomy, points_mm: Points) -> bool:
    return bool((anatomy.sample(anatomy.hu, points_mm) > AIR_HU).all())


def _doubt(face: Face, anatomy: Anatomy, artefacts: Artefacts, limits: Settings) -> Reason | None:
    # Behind the face, since there may be gas in the joint.
    if not _in_scan(anatomy, (face.rim_mm - 2 * face.normal)[:, None] + _AROUND_MM):
        return CUT_FACE
    halfway_mm = (face.rim_mm + face.centre_mm) / 2
    on_face_mm = anatomy.frame.to_patient(np.vstack([face.rim_mm, halfway_mm, face.centre_mm]))
    if artefacts.near_metal(on_face_mm, METAL_REACH_MM).any():
        return METAL
    smallest, largest = limits["face_mm2"]
    behind_mm = halfway_mm - np.array([2, 4, 6])[:, None, None] * face.normal
    is_scapula = anatomy.sample(anatomy.shares["scapula"], behind_mm).max(axis=0).mean() > 0.5
    if not is_scapula or not smallest <= face.area_mm2 <= largest or face.blur_mm > limits["blur_mm"]:
        return NO_FACE
    return None


def _value(row: Measurement, number: float | None, limits: Settings) -> Value:
    """A measurement that missed its target has no interval among the limits."""
    if row.key not in limits["uncertainty"]:
        return Value(row, reason=INACCURATE)
    if number is None:
        return Value(row, reason=UNMARKED[row])
    return Value(row, number, limits["uncertainty"][row.key])

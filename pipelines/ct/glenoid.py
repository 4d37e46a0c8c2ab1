"""The glenoid, the humeral head and the acromion: their marks, their numbers, and what withholds them."""

from dataclasses import replace

import numpy as np

from pipelines.catalogue.ct import BONE_LOSS, GLENOID_HEIGHT, GLENOID_WIDTH
from pipelines.ct.acromion import find_acromion
from pipelines.ct.anatomy import AIR_HU, Anatomy
from pipelines.ct.artefacts import Artefacts
from pipelines.ct.bone_angles import ON_BONES, bone_values
from pipelines.ct.glenoid_circle import with_outline
from pipelines.ct.glenoid_face import Face, find_face
from pipelines.ct.glenoid_outline import en_face_view
from pipelines.ct.glenoid_views import cut_views
from pipelines.ct.humeral_head import fit_head
from pipelines.ct.models import CtModels
from pipelines.ct.muscle_values import withhold
from pipelines.ct.posture import Head
from pipelines.ct.sampling import Scan, corners
from pipelines.findings import Arm, Glenoid, Points, Reason, Value, absent
from pipelines.images import Volume
from pipelines.networks.store import LIMITS, Settings

# The scapular axis and plane need the floor of the fossa and the body below the glenoid.
SCAPULA_MM = np.array([[-50.0, 5, 0], [-25, 8, -40]])
METAL_REACH_MM = 5.0
_AROUND_MM = corners(np.full(3, -1.0), np.full(3, 1.0))
# For a stored model without limits of its own.
DEFAULT_LIMITS: Settings = {
    "face_mm2": [350, 1700],
    "blur_mm": 1.2,
    "uncertainty": {
        "glenoid_version": 6.0,
        "glenoid_inclination": 6.0,
        "humeral_subluxation": 0.1,
        "csa": 3.0,
        "height_mm": 2.0,
        "width_mm": 4.0,
        "bone_loss": 0.07,
    },
}

SHORT_SCAPULA = Reason(
    "partly_scanned",
    "The scan holds too little of the scapula to give the axis that the glenoid is measured against.",
)
CUT_FACE = Reason("scan_edge", "The glenoid reaches the edge of the scan.")
METAL = Reason("metal", "Metal or very dense contrast lies at the glenoid.")
NO_FACE = Reason("unsure_landmarks", "The glenoid's face could not be found with confidence.")
CONTRAST = Reason("dense_material", "Contrast in the joint passes for bone at the glenoid's rim.")


def measure_glenoid(
    volume: Volume,
    coarse: Scan,
    anatomy: Anatomy,
    rough_head: Head | None,
    arm: Arm,
    artefacts: Artefacts,
    models: CtModels,
) -> tuple[Glenoid | None, list[Value]]:
    limits = {**DEFAULT_LIMITS, **models.glenoid.settings.get(LIMITS, {})}
    if not _in_scan(anatomy, SCAPULA_MM):
        return None, absent(ON_BONES, SHORT_SCAPULA)
    face = find_face(volume, anatomy, models.glenoid)
    if face is None:
        return None, absent(ON_BONES, NO_FACE)
    if reason := _doubt(face, anatomy, artefacts, limits):
        return None, absent(ON_BONES, reason)
    view, outline_mm = en_face_view(volume, anatomy.frame, face)
    if outline_mm is None:
        return None, absent(ON_BONES, NO_FACE)
    acromion_mm = find_acromion(anatomy, face)
    head = fit_head(anatomy, rough_head.centre_mm) if rough_head else None
    glenoid = with_outline(Glenoid(face.centre_mm, face.normal, face.rim_mm, head, acromion_mm), outline_mm)
    glenoid = replace(glenoid, normal=face.normal_about(glenoid.centre_mm))
    values = bone_values(glenoid, arm, limits["uncertainty"])
    if artefacts.arthrogram:
        values = withhold(values, [GLENOID_HEIGHT, GLENOID_WIDTH, BONE_LOSS], CONTRAST)
    return replace(glenoid, views=(*cut_views(volume, coarse, anatomy.frame, glenoid), view)), values


def _in_scan(anatomy: Anatomy, points_mm: Points) -> bool:
    return bool((anatomy.sample(anatomy.hu, points_mm) > AIR_HU).all())


def _doubt(face: Face, anatomy: Anatomy, artefacts: Artefacts, limits: Settings) -> Reason | None:
    # Behind the face, since there may be gas in the joint.
    marks_mm = np.vstack([face.surface_mm, *(face.rim_mm + _AROUND_MM[:, None])])
    if not _in_scan(anatomy, marks_mm - 2 * face.normal):
        return CUT_FACE
    halfway_mm = (face.rim_mm + face.centre_mm) / 2
    on_face_mm = anatomy.frame.to_patient(np.vstack([face.rim_mm, halfway_mm, face.centre_mm]))
    if artefacts.near_metal(on_face_mm, METAL_REACH_MM).any():
        return METAL
    smallest, largest = limits["face_mm2"]
    behind_mm = halfway_mm - np.array([2, 4, 6])[:, None, None] * face.normal
    is_scapula = anatomy.sample(anatomy.shares["scapula"], behind_mm).max(axis=0).mean() > 0.5
    is_sure = smallest <= face.area_mm2 <= largest and face.blur_mm <= limits["blur_mm"]
    return None if is_scapula and is_sure else NO_FACE

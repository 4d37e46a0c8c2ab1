"""Reviewing the glenoid on CT: its rim and outline, the head's sphere and the acromion."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from node.review.editor import Backdrop, Tool, points_of
from node.review.marks import Marks
from pipelines.ct.glenoid_correction import views_of, with_glenoid, without_glenoid
from pipelines.errors import InputError
from pipelines.findings import CuffFinding, Ellipsoid, Points, Reason

STEP = "glenoid"
_AXIAL, _CORONAL, _EDGE_ON, _EN_FACE = range(4)
_CAPTIONS = ("Axial, anterior up", "Coronal", "Edge-on", "En face, anterior left")
_BONE_WINDOW_HU = (500, 1600)
_RIM = [
    Tool("glenoid_superior", "Superior rim", step=STEP, views=(_CORONAL, _EN_FACE)),
    Tool("glenoid_inferior", "Inferior rim", step=STEP, views=(_CORONAL, _EN_FACE)),
    Tool("glenoid_anterior", "Anterior rim", step=STEP, views=(_AXIAL, _EN_FACE)),
    Tool("glenoid_posterior", "Posterior rim", step=STEP, views=(_AXIAL, _EN_FACE)),
]
_SURFACE = Tool("head_surface", "Head’s surface", needed=False, step=STEP, views=(_AXIAL,))
_CENTRE = Tool(
    "head_centre", "Head’s centre", needed=False, step=STEP, views=(_AXIAL, _CORONAL), carries=_SURFACE.key
)
_ACROMION = Tool("acromion", "Lateral acromion", needed=False, step=STEP, views=(_EDGE_ON,))
# In the pixels of its view.
_FACE = Tool("glenoid_face", "Face’s outline", outline=True, needed=False, step=STEP, views=(_EN_FACE,))
_POINTS = [*_RIM, _CENTRE, _SURFACE, _ACROMION]
_NOT_MARKED = Reason("not_marked", "The reader has not marked the glenoid.")
_RIM_KEYS = [tool.key for tool in _RIM]


def tools(finding: CuffFinding) -> list[Tool]:
    return [tool for tool in (*_POINTS, _FACE) if tool.views[0] < len(views_of(finding))]


def shapes(finding: CuffFinding) -> dict[str, Points]:
    if not (glenoid := finding.glenoid):
        return {}
    points = dict(zip(_RIM_KEYS, glenoid.rim_mm, strict=True))
    if head := glenoid.head:
        points |= _sphere(head.centre_mm, head.radius_mm)
    if glenoid.acromion_mm is not None:
        points[_ACROMION.key] = glenoid.acromion_mm
    found = {key: finding.frame.to_patient(point)[None] for key, point in points.items()}
    if face := glenoid.en_face:
        found[_FACE.key] = glenoid.views[_EN_FACE].from_patient(finding.frame.to_patient(face.outline_mm))
    return found


def shapes_in(entry: Mapping[str, Any], finding: CuffFinding) -> dict[str, Points]:
    """`entry` is the `glenoid` of a finding in findings.json."""

    def points(key: str, count: int) -> Points:
        found = points_of(entry[key] if count > 1 else [entry.get(key)], f"glenoid.{key}", 3)
        if len(found) != count:
            raise InputError(f"glenoid.{key} needs the superior, inferior, anterior and posterior rim.")
        return finding.frame.from_patient(found)

    found = dict(zip(_RIM_KEYS, points("rim_mm", 4), strict=True)) if "rim_mm" in entry else {}
    if "head_centre_mm" in entry or "head_radius_mm" in entry:
        if not isinstance(radius_mm := entry.get("head_radius_mm"), int | float) or not 0 < radius_mm < 100:
            raise InputError("glenoid.head_radius_mm must be the radius of the head's sphere.")
        found |= _sphere(points("head_centre_mm", 1)[0], radius_mm)
    if "acromion_mm" in entry:
        found[_ACROMION.key] = points("acromion_mm", 1)[0]
    found = {key: finding.frame.to_patient(point)[None] for key, point in found.items()}
    if "outline_mm" in entry and _FACE in tools(finding):
        outline_mm = points_of(entry["outline_mm"], "glenoid.outline_mm", 3)
        found[_FACE.key] = views_of(finding)[_EN_FACE].from_patient(outline_mm)
    return found


def backdrop(finding: CuffFinding, view: int) -> Backdrop:
    plane = views_of(finding)[view]
    brightest = float(np.quantile(plane.hu, 0.995)) + 1
    window = (brightest / 2, brightest) if view == _EDGE_ON else _BONE_WINDOW_HU
    return Backdrop(plane.hu, window, caption=_CAPTIONS[view], plane=plane)


def corrected(finding: CuffFinding, marks: Marks, moved: Mapping[str, Points]) -> CuffFinding:
    if marks.glenoid_rejected:
        return without_glenoid(finding, Reason("rejected", f"Rejected on review: {marks.glenoid_rejected}"))
    if not any(tool.key in moved for tool in tools(finding)):
        return finding
    own = [tool.key for tool in _POINTS if tool.key in marks.shapes]
    points = {key: finding.frame.from_patient(np.array(marks.shapes[key][0])) for key in own}
    if not points and _FACE.key not in moved.keys() & marks.shapes.keys():
        return without_glenoid(finding, _NOT_MARKED)
    if missing := [tool.label for tool in _RIM if tool.key not in points]:
        raise InputError(f"Place the {missing[0].lower()} of the glenoid.")
    if (_CENTRE.key in points) != (_SURFACE.key in points):
        raise InputError("Place both the head’s centre and its surface, or neither.")
    rim_mm = np.array([points[key] for key in _RIM_KEYS]) if set(_RIM_KEYS) & set(moved) else None
    head = finding.glenoid.head if finding.glenoid else None
    if _CENTRE.key not in points:
        head = None
    elif _CENTRE.key in moved or _SURFACE.key in moved:
        radius_mm = np.linalg.norm(points[_SURFACE.key] - points[_CENTRE.key])
        head = Ellipsoid(points[_CENTRE.key], radius_mm * np.eye(3))
    outline_mm = moved.get(_FACE.key)
    if outline_mm is not None and len(outline_mm):
        outline_mm = finding.frame.from_patient(views_of(finding)[_EN_FACE].to_patient(outline_mm))
    return with_glenoid(finding, rim_mm, head, points.get(_ACROMION.key), outline_mm)


def lines(finding: CuffFinding) -> Iterator[tuple[int, Points]]:
    """By view, in the scapular frame: the face's plane, where the head cuts the view, the CSA, and the
    circle that bone loss is read from."""
    if not (glenoid := finding.glenoid):
        return
    for view, square_to in ((_AXIAL, np.eye(3)[2]), (_CORONAL, np.eye(3)[1])):
        along = np.cross(glenoid.normal, square_to)
        yield view, glenoid.centre_mm + np.outer([-26, 26], along / np.linalg.norm(along))
        if glenoid.head:
            on_view_mm = finding.frame.from_patient(glenoid.views[view].first_pixel_mm)
            yield view, _cut(glenoid.head, square_to, on_view_mm)
    if glenoid.acromion_mm is not None:
        yield _EDGE_ON, np.array([*glenoid.rim_mm[:2], glenoid.acromion_mm])
    if face := glenoid.en_face:
        yield (
            _EN_FACE,
            _cut(Ellipsoid(face.centre_mm, face.diameter_mm / 2 * np.eye(3)), glenoid.normal, face.centre_mm),
        )
        yield _EN_FACE, face.defect_ends_mm


def _sphere(centre_mm: Points, radius_mm: float) -> dict[str, Points]:
    """The point on the surface lies behind the centre, clear of the rim's."""
    return {_CENTRE.key: centre_mm, _SURFACE.key: centre_mm - np.array([0, radius_mm, 0])}


def _cut(head: Ellipsoid, normal: Points, point_mm: Points) -> Points:
    """The ring in which a plane cuts the head. It is found on the unit sphere, where it is a circle."""
    pole = head.axes_mm @ normal
    height = np.clip((point_mm - head.centre_mm) @ normal / np.linalg.norm(pole), -1, 1)
    turn, across = np.linspace(0, 2 * np.pi, 49), np.linalg.svd(pole[None])[2][1:]
    ring = np.sqrt(1 - height**2) * np.column_stack([np.cos(turn), np.sin(turn)]) @ across
    return head.centre_mm + (ring + height * pole / np.linalg.norm(pole)) @ head.axes_mm

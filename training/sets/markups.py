"""3D Slicer's markups, and the project's own section labels."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from pipelines.ct.guidance import scapular_frame
from pipelines.errors import InputError
from pipelines.findings import Frame, Points
from pipelines.reading import reading
from pipelines.tables import read_json
from training.ct.cases import shoulder_of
from training.sets.drawings import Curve, muscle_named

_FRAME_POINTS = {"notch": 1, "inferior": 1, "trigonum": 1, "groove": 2}


def _points(markup: dict[str, Any]) -> list[tuple[str, Points]]:
    """Each point that has been placed, with its label, in LPS."""
    signs = {"LPS": np.ones(3), "RAS": np.array([-1, -1, 1])}[markup.get("coordinateSystem", "LPS")]
    return [
        (point.get("label", ""), signs * np.asarray_chkfinite(point["position"], float))
        for point in markup.get("controlPoints", [])
        if point.get("positionStatus", "defined") == "defined"
    ]


def read_curves(path: Path, name: str = "") -> list[Curve]:
    """A closed curve's muscle is told by `name`, its own name, the file's name or its first point's label."""
    document, curves = read_json(path), []
    with reading(path.name):
        if "outlines_mm" in document:
            shoulder = shoulder_of(document)
            return [
                Curve(muscle, shoulder.frame.to_patient(np.insert(outline, 0, 0, axis=1)))
                for muscle, outline in shoulder.outlines_mm.items()
            ]
        for markup in document["markups"]:
            if markup["type"] == "ClosedCurve" and len(points := _points(markup)) > 2:
                names = (name, markup.get("name", ""), path.name, points[0][0])
                if muscle := next(filter(None, map(muscle_named, names)), None):
                    curves.append(Curve(muscle, _spline(np.array([point for _, point in points]))))
    return curves


def _spline(points_mm: Points) -> Points:
    """Slicer draws a smooth curve through the control points, and stores only those."""
    ring = np.vstack([points_mm, points_mm[:1]])
    ring = ring[np.r_[True, np.diff(ring, axis=0).any(axis=1)]]
    along = np.r_[0, np.linalg.norm(np.diff(ring, axis=0), axis=1).cumsum()]
    return CubicSpline(along, ring, bc_type="periodic")(np.linspace(0, along[-1], 300, endpoint=False))


def read_frame(path: Path) -> Frame:
    """From a section label, or from a list of points on the scapula."""
    document = read_json(path)
    with reading(path.name):
        if "notch_mm" in document:
            frame = shoulder_of(document).frame
        else:
            points = [point for markup in document["markups"] for point in _points(markup)]
            named = {
                word: [place for label, place in points if word in label.casefold()] for word in _FRAME_POINTS
            }
            if lacking := [word for word, fewest in _FRAME_POINTS.items() if len(named[word]) < fewest]:
                raise InputError(f"{path.name} has too few points named {' or '.join(lacking)}.")
            frame = scapular_frame(
                named["notch"][0], named["inferior"][0], named["trigonum"][0], np.array(named["groove"])
            )
        if not np.allclose(frame.axes @ frame.axes.T, np.eye(3), atol=0.01):
            raise InputError(f"{path.name} does not give three perpendicular axes.")
    return frame

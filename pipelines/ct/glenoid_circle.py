"""The best-fit circle of the lower glenoid, and the width and the defect that are read beside it.

Points in the face's plane are (to the front, up). Angles run from the front, over the top, to the back.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull

from pipelines.catalogue.ct import BONE_LOSS_LIMIT
from pipelines.ct.bone_angles import edge_on_axes
from pipelines.findings import EnFace, Glenoid, Mask, Points

# The mean of 23 training glenoids. Liu et al. (arXiv 2511.14083) found 0.70. The rim outweighs this where
# enough of it is left.
DIAMETER_PER_HEIGHT, PULL_OF_HEIGHT = 0.73, 1.5
# From the back, round the bottom, to the notch in the front.
ROUND_DEG = (148.0, 408.0)
DEFECT_DEG = (305.0, 365.0)
# A point inside the circle may lie on a defect, and one outside it on a spur. At these distances from the
# circle, it has a quarter of the full weight in the fit.
INSIDE_MM, OUTSIDE_MM = 0.7, 1.6
# The long edge of a large defect can pass for rim, so a circle that starts at the front must fit this much
# better than one that starts at the back.
FRONT_HANDICAP = 1.15
_POINTS, _ROUNDS = 192, 20


def with_outline(glenoid: Glenoid, outline_mm: Points) -> Glenoid:
    """Where bone is lost, the centre moves to where it was before."""
    axes = edge_on_axes(glenoid.normal, glenoid.rim_mm)[1:]
    outline = _evenly_spaced((outline_mm - glenoid.centre_mm) @ axes.T)
    centre, radius = _fit_circle(outline)
    spokes = outline - centre
    reach = np.linalg.norm(spokes, axis=1)
    on_circle = centre + radius * spokes / reach[:, None]
    deepest = np.where(_within(spokes, DEFECT_DEG), reach, np.inf).argmin()
    front, back = np.interp([0, np.pi], np.arctan2(*spokes.T[::-1]), reach, period=2 * np.pi)
    marks = (
        centre,
        centre + np.array([[front, 0], [-back, 0]]),
        np.stack([outline[deepest], (on_circle if reach[deepest] < radius else outline)[deepest]]),
    )
    en_face = EnFace(outline_mm, 2 * radius, *(glenoid.centre_mm + each @ axes for each in marks))
    if 1 - reach[deepest] / radius < 2 * BONE_LOSS_LIMIT:
        return replace(glenoid, en_face=en_face)
    # The circle stands for what is missing below, and the mirrored back for what is missing above.
    points = np.vstack([outline, on_circle, centre + spokes[spokes[:, 0] < 0] * [-1, 1]])
    whole = _centroid(points[ConvexHull(points).vertices])
    return replace(glenoid, centre_mm=glenoid.centre_mm + whole @ axes, en_face=en_face)


def _evenly_spaced(polygon: Points) -> Points:
    closed = np.vstack([polygon, polygon[:1]])
    along = np.insert(np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum(), 0, 0)
    stops = np.linspace(0, along[-1], _POINTS, endpoint=False)
    return np.column_stack([np.interp(stops, along, each) for each in closed.T])


def _within(spokes: Points, sector_deg: tuple[float, float]) -> Mask:
    first, last = sector_deg
    return (np.degrees(np.arctan2(*spokes.T[::-1])) - first) % 360 < last - first


def _fit_circle(outline: Points) -> tuple[Points, float]:
    """Bone may be missing at the back or at the front, so the fit starts once from each side."""
    radius = DIAMETER_PER_HEIGHT * np.ptp(outline[:, 1]) / 2
    (back, bottom), front = outline.min(axis=0), outline[:, 0].max()
    starts = np.array([[back + radius, bottom + radius], [front - radius, bottom + radius]])
    from_back, from_front = (_refine(outline, start, radius) for start in starts)
    return (from_front if from_front[2] > FRONT_HANDICAP * from_back[2] else from_back)[:2]


def _refine(outline: Points, centre: Points, expected: float) -> tuple[Points, float, float]:
    """By reweighted least squares. The last number says how much of the rim lies on the circle."""
    radius = expected
    for _ in range(_ROUNDS):
        spokes = outline - centre
        reach = np.linalg.norm(spokes, axis=1)
        misses = (reach - radius) / np.where(reach < radius, INSIDE_MM, OUTSIDE_MM)
        weights = _within(spokes, ROUND_DEG) / (1 + misses**2)
        slopes = np.column_stack([spokes / reach[:, None], np.ones(len(reach))]) * weights[:, None]
        *shift, growth = np.linalg.lstsq(
            np.vstack([slopes, [0, 0, PULL_OF_HEIGHT]]),
            [*weights * (reach - radius), PULL_OF_HEIGHT * (expected - radius)],
        )[0]
        centre, radius = centre + shift, radius + growth
    return centre, float(radius), float(weights.sum())


def _centroid(polygon: Points) -> Points:
    following = np.roll(polygon, -1, axis=0)
    areas = polygon[:, 0] * following[:, 1] - polygon[:, 1] * following[:, 0]
    return np.average(polygon + following, axis=0, weights=areas) / 3

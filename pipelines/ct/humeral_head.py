"""The sphere through the humeral head's articular surface, or an ellipsoid where the head is flattened."""

import numpy as np
from scipy.optimize import least_squares

from pipelines.ct.anatomy import AIR_HU, Anatomy
from pipelines.findings import Ellipsoid, Points

_RAYS = 400
_RADII_MM = np.arange(8, 40, 0.5)
ON_SURFACE_MM = 1.0
# The share of directions in which the bone must lie on the fitted surface. Round heads reach 0.39 to 0.59.
# With less than these, the centre of a sheared head can be 5 mm out.
LEAST_ON_SPHERE, LEAST_ON_ELLIPSOID = 0.33, 0.38
RADIUS_MM = (16.0, 36.0)
# How strongly an ellipsoid is drawn towards a sphere, since the neck hides half of it.
STIFFNESS_MM = 10.0
# Real heads show a cortex in 96% or more of the directions towards the joint.
CORTEX_HU, LEAST_WITH_CORTEX = 100.0, 0.85


def fit_head(anatomy: Anatomy, rough_centre_mm: Points) -> Ellipsoid | None:
    """The tuberosities, the neck and osteophytes lie off the surface, and a robust fit passes them by."""
    for strains, least in ((0, LEAST_ON_SPHERE), (5, LEAST_ON_ELLIPSOID)):
        shape = np.array([*rough_centre_mm, 0, *[0] * strains])
        for scale_mm in (1.5, 0.6):
            points = _surface(anatomy, shape[:3])
            if len(points) < least * _RAYS:
                return None
            shape[3] = shape[3] or np.median(np.linalg.norm(points - shape[:3], axis=1))
            shape = least_squares(_penalties, shape, xtol=1e-3, args=(points, scale_mm)).x
        fits = np.count_nonzero(np.abs(_misses(shape, points)) < ON_SURFACE_MM) >= least * _RAYS
        if fits and RADIUS_MM[0] < shape[3] < RADIUS_MM[1]:
            head = Ellipsoid(shape[:3], shape[3] * np.linalg.inv(_to_sphere(shape)))
            return head if _has_cortex(anatomy, head) else None
    return None


def _has_cortex(anatomy: Anatomy, head: Ellipsoid) -> bool:
    """The segmenter can draw a head where it expects one, so the CT values must bear it out."""
    rays = _rays()
    rays = rays[rays[:, 0] < -0.3, None]
    hu = anatomy.sample(anatomy.hu, head.centre_mm + rays @ head.axes_mm + rays * np.arange(-3, 4)[:, None])
    scanned = hu[(hu > AIR_HU).all(axis=1)]
    return bool(np.count_nonzero(scanned.max(axis=1) > CORTEX_HU) > LEAST_WITH_CORTEX * len(scanned))


def _rays() -> Points:
    height = np.linspace(-1, 1, _RAYS)
    turn, across = np.pi * (3 - 5**0.5) * np.arange(_RAYS), np.sqrt(1 - height**2)
    return np.column_stack([across * np.cos(turn), across * np.sin(turn), height])


def _to_sphere(shape: Points) -> Points:
    """`shape` holds a centre, a radius, and for an ellipsoid five strains."""
    xx, yy, xy, xz, yz = shape[4:] if len(shape) > 4 else np.zeros(5)
    return np.eye(3) + np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, -xx - yy]])


def _misses(shape: Points, points_mm: Points) -> Points:
    return np.linalg.norm((points_mm - shape[:3]) @ _to_sphere(shape), axis=1) - shape[3]


def _penalties(shape: Points, points_mm: Points, scale_mm: float) -> Points:
    misses = _misses(shape, points_mm) / scale_mm
    return np.concatenate(
        [scale_mm * np.sign(misses) * np.arctan(misses**2) ** 0.5, STIFFNESS_MM * shape[4:]]
    )


def _surface(anatomy: Anatomy, centre_mm: Points) -> Points:
    """Where rays from the centre leave the humerus, unless they leave the scan there."""
    rays = _rays()
    share = anatomy.sample(anatomy.shares["humerus"], centre_mm + rays[:, None] * _RADII_MM[:, None])
    radii = _RADII_MM[0] + 0.5 * ((share - 0.2) / 0.6).clip(0, 1).sum(axis=1)
    beyond = anatomy.sample(anatomy.hu, centre_mm + rays * (radii[:, None] + 1))
    return (centre_mm + rays * radii[:, None])[(beyond > AIR_HU) & (share[:, -1] < 0.5)]

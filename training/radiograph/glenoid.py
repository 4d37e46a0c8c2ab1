"""A new glenoid for a scapula.

CT blurs away the thin subchondral plate and the sharp rim by which a true AP view is read, and a dozen
glenoids are too few to learn from. So the outer few millimetres of the bone are replaced by a dish of random
depth and outline, whose poles are exactly known.
"""

from collections.abc import Callable

import numpy as np

from pipelines.findings import Points
from training.fields import Floats
from training.radiograph.bones import POINT_MM

_FIRST_MM, _LAST_MM = (-17, -21, -24), (6, 21, 24)


def _ramp(value: Floats, start: float | Floats, width: float) -> Floats:
    return np.clip((value - start) / width + 0.5, 0, 1)


def random_dish(superior_mm: Points, rng: np.random.Generator) -> Callable[[Floats], tuple[Floats, ...]]:
    """A pear-shaped socket that faces along the first axis. Its poles lie at 0 on that axis."""
    sag_mm, half_width_mm = rng.uniform(1.2, 5.2), float(superior_mm[2] * rng.uniform(0.64, 0.8))
    narrowing, hook = rng.uniform(0.05, 0.35), rng.normal(0, 0.3)
    cup_mm, twist_mm = rng.uniform(0.8, min(3.4, sag_mm + 1)), rng.normal(0, 0.8)

    def coordinates(points_mm: Floats) -> tuple[Floats, ...]:
        """The depth under the face in millimetres; the reach, 1 on the rim; the height, ±1 at the poles."""
        x, y, z = points_mm.T
        height = z / float(superior_mm[2])
        across = (y - height * float(superior_mm[1])) / half_width_mm
        up, over = height.clip(-1, 1), across.clip(-1, 1)
        face = sag_mm * (up**2 - 1) * (1 + hook * up) + (cup_mm * over + twist_mm * up) * over
        return face - x, np.hypot(across / (1 - narrowing * up), height), height

    return coordinates


def resurface(
    points_mm: Floats, density: Floats, superior_mm: Points, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A scapula's points and their densities, with a new glenoid between the same poles."""
    dish, thickness = random_dish(superior_mm, rng), rng.uniform(3.5, 6)
    near = np.flatnonzero(((points_mm > _FIRST_MM) & (points_mm < np.add(_LAST_MM, (2, 0, 0)))).all(axis=1))
    depth, reach, height = dish(points_mm[near])
    marrow = float(np.median(density[near])) * rng.uniform(0.45, 0.9)
    # Above the superior pole the bone goes on into the coracoid, which stays.
    below_coracoid = 1 - _ramp(reach, 1.6 - 0.55 * _ramp(height, 0.45, 0.7), 0.15)
    density = density.copy()
    density[near] *= 1 - below_coracoid * (1 - _ramp(depth, thickness, 4))

    cells = np.mgrid[tuple(map(slice, _FIRST_MM, _LAST_MM, [POINT_MM] * 3))].reshape(3, -1).T
    cap = (cells + rng.uniform(-0.5, 0.5, cells.shape) * POINT_MM).astype(np.float32)
    depth, reach, height = dish(cap)
    # The side wall bulges just behind the rim, and then narrows to the neck.
    wall = (1 - reach) * 15 + np.minimum(depth * rng.uniform(0, 0.6), rng.uniform(0, 1)) + 0.3
    wall -= (depth - 2).clip(0) * rng.uniform(0, 0.5) * (1 - _ramp(height, 0.5, 0.6))
    plate = 1 - _ramp(depth, rng.uniform(0.7, 2) + rng.uniform(-0.3, 1.2) * reach**2, 0.5)
    plate *= rng.uniform(0.35, 0.95) ** 2 * (1 - rng.uniform(0, 0.65) * _ramp(height, 0.65, 0.7))
    cortex = (
        (1 - _ramp(wall, 0.8, 0.5)) * rng.uniform(0.05, 0.5) * (1 - _ramp(height, 0.7, 0.5) * rng.random())
    )
    own = (marrow + np.maximum(plate, cortex)) * (1 - _ramp(depth, thickness, 4))
    # Plain bone often juts out past the upper part of the plate. The landmark stays on the dense line.
    lip = max(0.0, rng.uniform(-3, 4.5)) * _ramp(height, rng.uniform(0, 0.55), 0.8)
    own = np.where(depth > 0, own, rng.uniform(0.12, 0.4))
    inside = (depth > -lip) & (np.where(depth > 0, wall, (1 - reach) * 15 + 1) > 0) & (own > 0)
    return np.concatenate([points_mm, cap[inside]]), np.concatenate([density, own[inside]], dtype=np.float32)

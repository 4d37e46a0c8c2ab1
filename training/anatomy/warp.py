"""Smooth maps from one bone to another."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from pipelines.findings import Points

_WIDTHS_MM = (50.0, 13.0)
# Normals keep the two faces of a thin plate apart.
_NORMAL_MM = 6.0
_CHUNK = 20_000


class Surface(NamedTuple):
    points_mm: Points
    normals: Points


@dataclass(frozen=True, eq=False)
class Warp:
    """Displacements by Gaussian radial basis functions, which fade far from their centres."""

    centres_mm: Points
    weights_mm: Points

    @staticmethod
    def through(source_mm: Points, target_mm: Points, stiffness: float = 0.03) -> "Warp":
        centres = _control_points(source_mm)
        return Warp(centres, _solve(_basis(source_mm, centres), target_mm - source_mm, stiffness))

    def __call__(self, points_mm: Points) -> Points:
        chunks = np.array_split(points_mm, 1 + len(points_mm) // _CHUNK)
        return np.concatenate([part + _basis(part, self.centres_mm) @ self.weights_mm for part in chunks])


def register(template: Surface, target: Surface) -> Points:
    """Where the template's points lie on a target that is roughly aligned with it and may be incomplete."""
    basis = _basis(template.points_mm, _control_points(template.points_mm))
    targets = KDTree(np.c_[target.points_mm, _NORMAL_MM * target.normals])
    moved = template.points_mm
    for stiffness in np.geomspace(300, 0.1, 24):
        sources = np.c_[moved, _NORMAL_MM * template.normals]
        # Only the target picks partners, so a part that it lacks does not drag the template.
        partners = KDTree(sources).query(targets.data)[1]
        moved = template.points_mm + basis @ _solve(
            basis[partners], target.points_mm - template.points_mm[partners], stiffness
        )
    return moved


def _control_points(points_mm: Points) -> Points:
    return points_mm[np.unique(points_mm // _WIDTHS_MM[-1], axis=0, return_index=True)[1]]


def _basis(points_mm: Points, centres_mm: Points) -> Points:
    squares = cdist(points_mm, centres_mm, "sqeuclidean")
    wide, fine = _WIDTHS_MM
    return np.c_[np.exp(squares[:, ::4] / (-2 * wide**2)), 0.4 * np.exp(squares / (-2 * fine**2))]


def _solve(basis: Points, moves_mm: Points, stiffness: float) -> Points:
    return solve(basis.T @ basis + stiffness * np.eye(basis.shape[1]), basis.T @ moves_mm, assume_a="pos")

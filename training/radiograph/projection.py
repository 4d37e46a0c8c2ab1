"""Parallel projection of point clouds. A DRR's pixels hold the millimetres of water that a bone adds."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipelines.findings import Points
from pipelines.radiograph.crops import Picture, inverse, similarity
from training.fields import Floats
from training.radiograph.bones import POINT_MM

ROOF_POINTS = 11


@dataclass(frozen=True)
class Film:
    """Where a DRR lies: millimetres run laterally and downwards."""

    first_mm: tuple[float, float]
    shape: tuple[int, int]
    pixel_mm: float = 0.6

    @property
    def from_mm(self) -> Points:
        return inverse(similarity(self.first_mm, self.pixel_mm))

    def project(self, points_mm: Floats, density: Floats) -> Picture:
        """Points are binned at half the pixel size, which keeps edges where they belong."""
        rows, columns = (2 * size for size in self.shape)
        x, y = ((points_mm[:, axis] - self.first_mm[axis]) * (2 / self.pixel_mm) + 1 for axis in (0, 1))
        cells = y.clip(0, rows - 1).astype(np.int32) * columns + x.clip(0, columns - 1).astype(np.int32)
        fine = np.bincount(cells, density, rows * columns).astype(np.float32).reshape(rows, columns)
        fine[[0, -1]] = fine[:, [0, -1]] = 0
        coarse = cv2.resize(cv2.GaussianBlur(fine, None, 0.9), self.shape[::-1], interpolation=cv2.INTER_AREA)
        return coarse * (4 * POINT_MM**3 / self.pixel_mm**2)


def beam(yaw_deg: float, pitch_deg: float) -> Floats:
    """The 3 × 2 matrix from (lateral, anterior, superior) to the film.

    With both angles zero the tube is in front. Pitch raises it, and yaw then swings it laterally.
    """
    yaw, pitch = np.radians([yaw_deg, pitch_deg])
    to_tube = np.array([0, np.cos(pitch), np.sin(pitch)])
    across = np.cos(yaw) * np.array([1, 0, 0]) - np.sin(yaw) * to_tube
    return np.stack([across, [0, np.sin(pitch), -np.cos(pitch)]], axis=1).astype(np.float32)


def lateral_edge(points_mm: Floats, first_mm: float, count: int) -> Points:
    """The most lateral point in each of `count` rows of 1 mm; an empty row's lies far medially."""
    rows = np.rint(points_mm[:, 1] - first_mm).astype(int)
    inside = (rows >= 0) & (rows < count)
    lateral = np.full(count, -500, np.float32)
    np.maximum.at(lateral, rows[inside], points_mm[inside, 0])
    return np.stack([lateral, first_mm + np.arange(count)], axis=1)


def outermost(edge: Points, direction: Points) -> Points:
    """Where a line square to `direction` touches an edge: the middle of the stretch of near contact."""
    reach = edge @ direction
    middle = np.average(edge, axis=0, weights=np.exp((reach - reach.max()) / 0.6))
    return middle + (reach.max() - middle @ direction) * direction


def landmarks_on(poles: Points, acromion_edge: Points, humerus_edge: Points) -> Points:
    """The four landmarks: the glenoid's poles, and where lines parallel to it touch the two edges."""
    x, y = (poles[1] - poles[0]) / np.linalg.norm(poles[1] - poles[0])
    return np.array([*poles, *(outermost(edge, np.array([-y, x])) for edge in (acromion_edge, humerus_edge))])


def dome(points_mm: Floats) -> Points:
    """The outline of a humeral head's upper half, at every fifth degree round the origin."""
    x, y = points_mm.T
    sectors = np.rint(np.degrees(np.arctan2(x, -y)) / 5).astype(int).clip(-16, 16) + 16
    radii = np.zeros(33, np.float32)
    np.maximum.at(radii, sectors, np.hypot(x, y))
    angles = np.radians(5 * np.arange(-15, 16))
    return radii[1:-1, None] * np.stack([np.sin(angles), -np.cos(angles)], axis=1)


def roof(points_mm: Floats, along_beam_mm: Floats) -> Points:
    """The dense line under an acromion, every 2 mm from its lateral edge inwards, or NaN.

    It lies where the beam grazes the undersurface: at each lateral place, the height that most of it has.
    """
    columns = ((points_mm[:, 0].max() - points_mm[:, 0]) / 2).astype(int).clip(max=ROOF_POINTS)
    slabs = ((along_beam_mm - along_beam_mm.min()) / 1.5).astype(int)
    floor = np.full((ROOF_POINTS + 1, slabs.max() + 1), -np.inf, np.float32)
    np.maximum.at(floor, (columns, slabs), points_mm[:, 1])
    heights = np.full(ROOF_POINTS, np.nan)
    for column, row in enumerate(floor[:-1]):
        if len(row := row[row > -np.inf]):
            agreement = np.exp(-((row - row[:, None]) ** 2)).sum(axis=1)
            heights[column] = np.average(row, weights=agreement**4)
    return np.stack([points_mm[:, 0].max() - 1 - 2 * np.arange(ROOF_POINTS), heights], axis=1)

"""Digitally reconstructed radiographs (DRRs) of single bones, each bent to a new shape."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pipelines.findings import Points
from pipelines.radiograph.crops import Picture
from training.fields import Floats
from training.radiograph.bones import BoneCloud
from training.radiograph.glenoid import resurface
from training.radiograph.projection import Film, beam, dome, lateral_edge, roof
from training.radiograph.specimens import HEAD_RADIUS_MM, Scapula, Segmented

SCAPULA_FILM = Film((-150, -85), (400, 360))
HUMERUS_FILM = Film((-42, -36), (440, 140))
CHEST_FILM = Film((-330, -70), (300, 240), 1.5)
# DRRs are stored as 16-bit numbers, in these steps of a millimetre of water.
STEP_MM = 0.01
CHEST_OFFSET_MM = 300.0

Stored = NDArray[np.uint16]


class ScapulaDrr(NamedTuple):
    """With its clavicle. `head_mm` is where a humeral head belongs."""

    pixels: Stored
    poles_mm: NDArray[np.floating]
    acromion_edge_mm: Points
    roof_mm: Points
    head_mm: Points
    head_radius_mm: float
    yaw_deg: float
    pitch_deg: float


class HumerusDrr(NamedTuple):
    pixels: Stored
    edge_mm: Points
    dome_mm: Points
    prosthesis: bool
    child: bool


@dataclass(frozen=True, eq=False)
class Bend:
    """A smooth change of shape: a linear map, then bumps that each push their surroundings."""

    linear: Points
    bumps: list[tuple[Points, float, Points]]

    def __call__(self, points_mm: Points | Floats) -> Floats:
        points = points_mm.astype(np.float32)
        centres, widths, pushes = (np.array(part, np.float32) for part in zip(*self.bumps, strict=True))
        squares = (
            np.einsum("ij,ij->i", points, points)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
        )
        weights = np.exp(np.maximum(squares / (-2 * widths**2), -20))
        return points @ self.linear.astype(np.float32) + weights @ pushes


def stored(drr: Picture) -> Stored:
    return np.clip(drr / STEP_MM, 0, 65535).astype(np.uint16)


def bend_scapula(scapula: Scapula, rng: np.random.Generator) -> Bend:
    """The acromion's tip goes to a place drawn from a wide range, whichever bone it started from."""
    height = float(np.linalg.norm(scapula.poles_mm[1] - scapula.poles_mm[0]))
    tip, coracoid = scapula.acromion_mm, scapula.coracoid_mm
    wanted = np.array([rng.triangular(0.4, 0.92, 1.55) * height, tip[1], rng.uniform(0.64, 1.06) * height])
    push = np.clip(wanted - tip, -15, 15) * [1, 1, 0.7] + rng.normal(0, [0, 3, 0])
    bumps = [(tip + np.array([0, 0, 6]), 19.0, push)]
    bumps += [
        (tip + rng.normal(0, [5, 12, 4]), rng.uniform(5, 10), rng.normal(0, [1.6, 2, 2])) for _ in range(3)
    ]
    # How far the acromion reaches forward and back shows on an oblique view, and not on a true AP.
    bumps += [(tip + np.array([-4, end, 0]), 10.0, rng.normal(0, [1.5, 3.5, 1])) for end in (-18, 12)]
    bumps += [(pole, rng.uniform(5, 10), rng.normal(0, [0.8, 0.5, 1.2])) for pole in scapula.poles_mm]
    lean = np.array([rng.normal(0, 1.7), 0, 0])
    bumps += [(scapula.poles_mm[0], 14.0, lean), (scapula.poles_mm[1], 14.0, -lean)]
    bumps += [(np.array([-9, 8, 25]), 6.5, rng.normal(0, 2.5, 3))]
    bumps += [(np.array([0, side, 0]), 7.0, rng.normal(0, [0.6, 1, 1])) for side in (-13, 13)]
    # The coracoid's outline can cross the superior rim anywhere, and must never be taken for it.
    bumps += [(coracoid, 14.0, rng.normal([-1, 0, 0], [5, 3, 5]))]
    bumps += [
        (coracoid + rng.normal([-6, -8, 4], 5), rng.uniform(5, 8), rng.normal(0, 2.5, 3)) for _ in range(3)
    ]
    bumps += [(np.array([-70, 0, -30]), 30.0, rng.normal(0, [5, 7, 9]))]
    bumps += [(np.array([-14, 0, -26]), 8.0, rng.normal(0, 2, 3))]
    linear = np.diag(rng.normal(1, 0.05, 3)) * 37.5 / height
    linear[0, 1:] = rng.normal(0, [0.1, 0.08])
    return Bend(linear, bumps)


def _cortex(bone: BoneCloud, thickness_mm: float | Floats) -> Floats:
    return np.clip((thickness_mm - bone.depth_mm) / 0.6 + 0.5, 0, 1)


def _scapula_cloud(scapula: Scapula, resurfaced: bool, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Points and their densities. Those of the bone as it was cut come first."""
    bone = scapula.bone
    _, y, z = bone.points_mm.T
    density = bone.hu.clip(0, 1100) * rng.uniform(0.0003, 0.001) + rng.uniform(0.02, 0.1)
    density += _cortex(bone, rng.uniform(0.5, 1.2)) * rng.uniform(0.25, 0.8)
    density *= 1 + np.clip(z / 15 - 1, 0, 1) * rng.uniform(0, 0.5)
    density *= 1 + np.clip(y / 12 - 1, 0, 1) * (z > -10) * rng.uniform(-0.55, 0.15)
    density[scapula.acromion] += _underside(bone.points_mm[scapula.acromion]) * rng.uniform(0.1, 0.9)
    if resurfaced:
        return resurface(bone.points_mm, density, scapula.poles_mm[1], rng)
    return bone.points_mm, density + scapula.plate * np.float32(rng.uniform(0, 0.5))


def _underside(points_mm: Floats) -> Floats:
    """1 in the lowest millimetre of a slab of bone."""
    cells = tuple(((points_mm - points_mm.min(axis=0))[:, :2] / 1.5).astype(int).T)
    floor = np.full(np.max(cells, axis=1) + 1, np.inf, np.float32)
    np.minimum.at(floor, cells, points_mm[:, 2])
    return np.clip(1.8 - (points_mm[:, 2] - floor[cells]), 0, 1)


def project_scapula(
    scapula: Scapula,
    clavicle: BoneCloud,
    views: list[tuple[float, float]],
    rng: np.random.Generator,
    resurfaced: bool = False,
) -> list[ScapulaDrr]:
    """One new shape, seen from each (yaw, pitch). It keeps its own glenoid unless `resurfaced`."""
    bend = bend_scapula(scapula, rng)
    unbent, density = _scapula_cloud(scapula, resurfaced, rng)
    points, poles = bend(unbent), bend(scapula.poles_mm)
    acromion = points[scapula.acromion]
    over_head = acromion[acromion[:, 1] > acromion[:, 1].max() - 20]

    front = acromion[acromion[:, 1] > acromion[:, 1].max() - 9].mean(axis=0)
    turn = Rotation.from_rotvec(rng.normal([-6, 0, -10], [6, 5, 8]), degrees=True).as_matrix()
    placed = clavicle.points_mm @ (turn * rng.uniform(0.95, 1.25, (3, 1))).astype(np.float32)
    placed += front + rng.normal([-8, -2, 3], [2.5, 2, 2.5])
    outwards = np.linalg.norm(clavicle.points_mm, axis=1).clip(5, 50) / 50
    clavicle_density = (0.15 + _cortex(clavicle, 0.4 + 1.3 * outwards)) * rng.uniform(0.3, 0.7)
    points, density = np.concatenate([points, placed]), np.concatenate([density, clavicle_density])

    radius = rng.uniform(20.5, 25.5) * float(np.sqrt(np.linalg.norm(poles[1] - poles[0]) / 37.5))
    head = poles.mean(axis=0) + np.array([radius + rng.uniform(-4.5, 2), rng.normal(0, 2), 0])
    drrs = []
    for yaw, pitch in views:
        view = beam(yaw, pitch)
        pixels = stored(SCAPULA_FILM.project(points @ view, density))
        edge = lateral_edge(acromion @ view, -70, 90)
        underside = roof(over_head @ view, over_head @ np.cross(*view.T))
        drrs.append(ScapulaDrr(pixels, poles @ view, edge, underside, head @ view, radius, yaw, pitch))
    return drrs


def project_humerus(bone: BoneCloud, rng: np.random.Generator, prosthesis: bool, child: bool) -> HumerusDrr:
    bumps = [(np.array([26, 0, 6]), 9.0, rng.normal([0.5, 0, 1], [1.6, 1, 2.2]))]
    bumps += [(np.array([19, 0, 18]), 5.0, rng.normal(0, 1.3, 3))]
    bumps += [(np.array([-14, 0, -21]), 5.0, rng.normal([-0.5, 0, 0], 1.5))]
    bumps += [(np.array([side, 0, -48]), 18.0, rng.normal(0, [2.2, 2, 1])) for side in (-8, 22)]
    if rng.random() < 0.15:  # The osteophyte of arthritis, under the head.
        bumps += [(np.array([-16, 0, -19]), 4.5, rng.uniform([-3, 0, -8], [0, 0, -3]))]
    points = Bend(np.diag(rng.normal(1, 0.03, 3)), bumps)(bone.points_mm)
    x, y, z = bone.points_mm.T
    thickness = np.interp(z, [-100, -50, -20, 0], [rng.uniform(3, 5.5), 2.2, 0.8, 0.5]).astype(np.float32)
    density = bone.hu.clip(0, 500) * rng.uniform(0.0005, 0.0013) + rng.uniform(0, 0.08)
    density += _cortex(bone, thickness) * np.interp(z, [-45, -10], [0.9, rng.uniform(0.3, 0.9)])
    over_physis = z - rng.uniform(2, 8) + rng.uniform(0.3, 0.6) * np.hypot(x - 6, y) - 0.25 * x
    waves = np.sin(bone.points_mm @ rng.normal(0, 0.22, (3, 3)).astype(np.float32))
    over_physis += waves @ rng.uniform(0, 1.2, 3)
    if child:
        gap = rng.uniform(0.8, 1.8)
        margins = np.abs(over_physis + 0.3) < gap + 1
        density = (density + margins * rng.uniform(0.2, 0.7)) * (np.abs(over_physis) > gap)
    else:
        density += (np.abs(over_physis) < 0.8) * max(0, rng.uniform(-0.2, 0.35))
    if prosthesis:
        stem = (np.hypot(x - 11, y - 1) < rng.uniform(4, 7) + (z + 50).clip(0) / 14) & (z < 8)
        cap = z * 0.7 - x * 0.7 > rng.uniform(-4, 6)
        density += (cap | (stem & (z > -rng.choice([20, 90, 140])))) * rng.uniform(2.5, 7)
    film = points @ beam(rng.normal(-10, 38), rng.normal(5, 12))
    edge = lateral_edge(film[z > -30], -HEAD_RADIUS_MM, 34)
    pixels = stored(HUMERUS_FILM.project(film, density))
    return HumerusDrr(pixels, edge, dome(film[z > 0]), prosthesis, child)


def project_chests(ct: Segmented, yaws_deg: list[float]) -> list[Stored]:
    """Ribs, spine and lungs without the shoulders. The origin is on the chest wall, level with the apex.

    Even entries show the left side of the chest and odd ones the right.
    """
    ribs, lungs = _chest(ct)
    pixel_mm = CHEST_FILM.pixel_mm
    apex = int(np.argmax(lungs.sum(axis=(1, 2)) > 500)) - 4
    drrs = []
    for index, yaw in enumerate(yaws_deg):
        turn = cv2.getRotationMatrix2D((ribs.shape[2] / 2, ribs.shape[1] / 2), -yaw, 1)
        turn[:, 2] += 160 - np.array([ribs.shape[2], ribs.shape[1]]) / 2
        bone, air = (
            np.stack(
                [cv2.warpAffine(part, turn, (320, 320)).sum(axis=0) for part in grid[..., :: (-1) ** index]]
            )
            for grid in (ribs, lungs)
        )
        wall = np.flatnonzero(air[apex + 40 : apex + 55].max(axis=0) > 4)[-1] + 5
        place = np.array([[1, 0, -CHEST_FILM.first_mm[0] / pixel_mm - wall], [0, 1, 47.0 - apex]])
        drr = ((1.3 * bone - 0.3 * air) * pixel_mm)[2:-2]
        drr[:8] *= np.linspace(0, 1, 8)[:, None]
        below = drr[:-61:-1] * np.linspace(1, 0, 60, dtype=np.float32)[:, None] ** 0.5
        drr = np.concatenate([drr, below])
        drrs.append(stored(cv2.warpAffine(drr, place, CHEST_FILM.shape[::-1]) + CHEST_OFFSET_MM))
    return drrs


def _chest(ct: Segmented) -> tuple[Floats, Floats]:
    """Bone and air within the rib cage, indexed [downwards, backwards, leftwards] in the film's pixels."""
    flips = tuple(np.flatnonzero(np.diag(ct.volume.to_patient[2::-1]) * [-1, 1, 1] < 0).tolist())
    zoom = ct.volume.spacing_mm / CHEST_FILM.pixel_mm
    hu = ndimage.zoom(np.flip(ct.volume.hu, flips).clip(-1000, 900).astype(np.float32), zoom, order=1)
    shoulders = ndimage.zoom(np.flip(ct.labels, flips), zoom, order=0) > 0
    body = np.stack([ndimage.binary_fill_holes(part > -400) for part in hu])
    air = ndimage.binary_opening(body & (hu < -400), iterations=2)
    labels, _ = ndimage.label(air)
    air &= (np.bincount(labels.ravel()) > 30_000)[labels]
    cage = ndimage.maximum_filter(air, (25, 27, 27)) & ~ndimage.maximum_filter(shoulders, 5)
    lungs = ndimage.maximum_filter(air, 3) * (-hu / 1000).clip(0)
    return (cage * (hu - 90).clip(0) / 1000).astype(np.float32), lungs.astype(np.float32)

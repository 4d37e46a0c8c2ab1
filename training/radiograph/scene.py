"""A synthetic shoulder: DRRs of a scapula, a humerus and a chest, laid over soft tissue.

A scene's millimetres run laterally and downwards from the centre of the humeral head.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from pipelines.findings import Points, View
from pipelines.radiograph.crops import Picture, apply, cut, inverse, scale_of, similarity
from training.fields import pixel_positions, smooth_noise
from training.radiograph.drr import (
    CHEST_FILM,
    CHEST_OFFSET_MM,
    HUMERUS_FILM,
    SCAPULA_FILM,
    STEP_MM,
    HumerusDrr,
    ScapulaDrr,
    Stored,
)
from training.radiograph.fractures import fractured
from training.radiograph.library import CHEST_YAWS_DEG, Library
from training.radiograph.projection import landmarks_on
from training.radiograph.specimens import HEAD_RADIUS_MM

T = TypeVar("T")

# The glenoid faces about this far forwards of the side of the body.
_PROTRACTION_DEG = 38
_VIEWS: dict[str, View] = {"y": "y", "axillary": "axillary", "chest": "other"}


def pick(items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]


@dataclass(frozen=True, eq=False)
class Scene:
    """Each `place_…` is the affine from a DRR's millimetres to the scene's."""

    view: View
    scapula: ScapulaDrr
    place_scapula: Points
    humerus: HumerusDrr
    place_humerus: Points
    chest: Stored
    place_chest: Points
    abduction_deg: float
    dislocated: bool
    fracture: bool

    @property
    def head_radius_mm(self) -> float:
        return self.scapula.head_radius_mm

    @property
    def landmarks_mm(self) -> Points:
        return landmarks_on(
            apply(self.place_scapula, self.scapula.poles_mm.astype(float)),
            apply(self.place_scapula, self.scapula.acromion_edge_mm),
            apply(self.place_humerus, self.humerus.edge_mm),
        )

    @property
    def gap_mm(self) -> Points:
        """Where acromion and head are closest, on each. Of a stretch that is about as close, the middle."""
        roof = apply(self.place_scapula, self.scapula.roof_mm)
        roof = roof[np.isfinite(roof[:, 1])]
        dome = apply(self.place_humerus, self.humerus.dome_mm)
        directions = np.arctan2(roof[:, 0], -roof[:, 1])
        radii = np.interp(directions, np.arctan2(dome[:, 0], -dome[:, 1]), np.linalg.norm(dome, axis=1))
        widths = np.linalg.norm(roof, axis=1) - radii
        weights = np.exp((widths.min() - widths) / 0.5)
        direction, radius, width = np.average([directions, radii, widths], axis=1, weights=weights)
        return np.outer([radius + width, radius], [np.sin(direction), -np.cos(direction)])


def arrange(library: Library, group: str, rng: np.random.Generator) -> Scene:
    """A random scene of a group: y, axillary, a chest without its shoulders, or an AP view. That is plain
    (ap), or shows a prosthesis, a child or a fracture, or is dislocated or abducted."""
    view = _VIEWS.get(group, "ap")
    dislocated, abducted, fracture = group == "dislocated", group == "abducted", group == "fracture"
    scapula = pick({"y": library.y, "axillary": library.axillary}.get(view, library.ap), rng)
    # The scapula turns upwards with a raised arm.
    rise = rng.uniform(0, 30) * abducted
    lean = similarity(degrees=rng.normal(-3, 7) - rise)
    slip = rng.normal([0, 1.5], [0.5, 2.6])
    if view == "ap":
        # The head rides up when the cuff is torn, but never through the acromion.
        room = np.nanmin(np.linalg.norm(scapula.roof_mm - scapula.head_mm, axis=1)) - scapula.head_radius_mm
        slip[1] = max(slip[1] - rng.uniform(0, 9) * (rng.random() < 0.15), rng.uniform(1, 7) - room)
        # Blood in the joint often lets a broken head sink.
        slip[1] += rng.uniform(0, 10) * (fracture and rng.random() < 0.4)
    if dislocated:
        slip = pick([rng.normal([-30, 20], 7), rng.normal([-12, 30], [6, 4])], rng)
    place_scapula = lean @ similarity(-scapula.head_mm - slip)
    abduction = float(np.clip(rng.normal(7, 9), -12, 28))
    if abducted or view == "axillary":
        abduction = rise + 35 + 70 * rng.random() ** 1.3 if abducted else rng.uniform(45, 120)
    elif view == "y":
        abduction = rng.normal(0, 22)
    mirrored = view != "ap" and rng.random() < 0.5
    place_humerus = similarity((0, 0), scapula.head_radius_mm / HEAD_RADIUS_MM, -abduction, mirrored)

    yaw = _PROTRACTION_DEG - scapula.yaw_deg + rng.normal(0, 8)
    if view == "other":
        yaw = pick([90, 90, 0, rng.uniform(-70, 95)], rng)
    chest = pick(list(library.chests), rng)[np.argmin(np.abs(np.array(CHEST_YAWS_DEG) - yaw))]
    gap = {"y": rng.uniform(0, 35), "axillary": rng.uniform(60, 160)}.get(view, rng.uniform(20, 78))
    place_chest = similarity((-gap, rng.normal(-25, 14)), rng.uniform(0.9, 1.15), rng.normal(0, 5))
    humeri = {"prosthesis": library.prostheses, "child": library.children}
    humerus = pick(humeri.get(group, library.humeri), rng)
    return Scene(
        view,
        scapula,
        place_scapula,
        humerus,
        place_humerus,
        chest,
        place_chest,
        abduction,
        dislocated,
        fracture,
    )


def render(scene: Scene, to_scene: Points, size: int, rng: np.random.Generator) -> Picture:
    """The scene from 0 to 1, on a square whose pixels `to_scene` places."""

    def lay(pixels: Stored, from_mm: Points, place: Points) -> Picture:
        return cut(pixels, from_mm @ inverse(place) @ to_scene, size, finest=2) * STEP_MM

    bone = np.zeros((size, size), np.float32)
    if scene.view != "other":
        bone += lay(scene.scapula.pixels, SCAPULA_FILM.from_mm, scene.place_scapula) * rng.uniform(0.9, 1.5)
        arm = lay(scene.humerus.pixels, HUMERUS_FILM.from_mm, scene.place_humerus) * rng.uniform(0.7, 1.1)
        bone += fractured(arm, inverse(scene.place_humerus) @ to_scene, rng, True) if scene.fracture else arm
    for grain_mm, strength in [(1.0, 0.06), (2.5, 0.07), (9.0, 0.13)]:
        if grain_mm > scale_of(to_scene):
            grain = smooth_noise(rng, bone.shape, grain_mm / scale_of(to_scene))
            bone *= 1 + grain * rng.uniform(0, strength)
    if scene.view == "ap" and rng.random() < 0.2:
        bone += _calcific_deposit(to_scene, size, rng)
    if scene.view == "ap" and rng.random() < 0.4:
        bone += _false_coracoid(scene, to_scene, size, rng)
    to_chest = CHEST_FILM.from_mm @ inverse(scene.place_chest) @ to_scene
    chest = cut(scene.chest * np.float32(STEP_MM) - np.float32(CHEST_OFFSET_MM), to_chest, size, finest=1)
    ribs = np.maximum(chest, -25) * rng.uniform(0.1, 1.1)
    flesh = _soft_tissue(scene, to_scene, size, rng) * rng.uniform(0.12, 0.42)
    water = flesh + bone + np.maximum(chest * rng.uniform(0.2, 0.7) + ribs, -0.85 * flesh)
    # Scatter flattens the thick parts.
    signal = -np.log(np.exp(water * np.float32(-0.015)) + np.float32(10 ** rng.uniform(-2.5, -0.4)))
    return cv2.normalize(signal, None, 0, 1, cv2.NORM_MINMAX)


def _calcific_deposit(to_scene: Points, size: int, rng: np.random.Generator) -> Picture:
    """Calcium in the cuff, which lies beside the tuberosity or under the acromion and is neither."""
    where = similarity(degrees=rng.uniform(15, 95)) @ similarity((0, -rng.uniform(28, 32)))
    blob = np.zeros((24, 24), np.float32)
    cv2.ellipse(blob, (12, 12), rng.integers([2, 1], [9, 4]).tolist(), 0, 0, 360, rng.uniform(1, 6), -1)
    blob = cv2.GaussianBlur(blob * rng.uniform(0.2, 1.8, blob.shape).astype(np.float32), None, 0.7)
    return cut(blob, similarity((12, 12)) @ inverse(where) @ to_scene, size, finest=1)


def _false_coracoid(scene: Scene, to_scene: Points, size: int, rng: np.random.Generator) -> Picture:
    """A faint finger of bone whose outline just clears the superior rim, and could be taken for it."""
    radius, length = rng.uniform(4.5, 8), rng.uniform(3, 14)
    y, x = np.mgrid[-10:10:0.5, -30:30:0.5].astype(np.float32)
    from_axis = np.hypot((np.abs(x) - length).clip(0), y - x**2 * rng.uniform(0, 0.008))
    outer, inner = (2 * np.sqrt((r**2 - from_axis**2).clip(0)) for r in (radius, radius - 0.7))
    finger = outer * rng.uniform(0.1, 0.45) + (outer - inner) * rng.uniform(0, 0.7)
    place = scene.place_scapula @ similarity(scene.scapula.poles_mm[1].astype(float), 1, rng.uniform(15, 75))
    place = place @ similarity((rng.normal(2, 3), radius - rng.uniform(0.5, 6)))
    return cut(finger.astype(np.float32), similarity((60, 20), 2) @ inverse(place) @ to_scene, size, finest=1)


def _soft_tissue(scene: Scene, to_scene: Points, size: int, rng: np.random.Generator) -> Picture:
    """Millimetres of soft tissue, as rounded rods: arm, deltoid, trapezius, trunk, neck and skull."""
    x, y = pixel_positions(to_scene, size)
    girth, wall = rng.uniform(0, 1) ** 1.5, scene.place_chest[0, 2]
    elbow = apply(scene.place_humerus, np.array([rng.normal(6, 8), 300]))
    top, neck = rng.normal([5, 4], 4), np.array([wall - rng.uniform(80, 130), rng.normal(-35, 12)])
    trunk = rng.uniform(125, 165)
    waist = wall + 15 + 30 * girth - trunk
    rods: list[tuple] = [
        (top + elbow * 0.08, elbow, 36 + 22 * girth, 1.0),
        (top, top + elbow * 0.13, 46 + 20 * girth, 1.0),
        (top - [22, 4], neck, 45 + 16 * girth, rng.uniform(1, 1.4)),
        ((waist, trunk - 45), (waist + rng.normal(0, 25), 600), trunk, rng.uniform(0.55, 0.9)),
        (neck - [20, 0], neck - [20, 200], 55, 1.0),
        (neck - [15, 170], neck - [15, 230], 85, 1.2),
    ]
    if scene.view == "axillary":
        rods = [
            *rods[:2],
            (top - [25, 0], (-250, rng.normal(0, 70)), 60 + 40 * girth, 1.2),
            ((-230, -90), (-230, 90), rng.uniform(100, 190), 1.0),
        ]
    elif scene.view == "other":
        rods = rods[3:]
    total = np.zeros((size, size), np.float32)
    for start, end, radius, depth in rods:
        (left, up), (run, fall) = map(float, start), map(float, np.subtract(end, start))
        dx, dy = x - left, y - up
        along = ((dx * run + dy * fall) / (run**2 + fall**2)).clip(0, 1)
        squared = (float(radius) ** 2 - (dx - along * run) ** 2 - (dy - along * fall) ** 2).clip(0)
        total += (squared * float(depth) ** 2) ** 2
    thickness = 2 * np.sqrt(np.sqrt(total))
    thickness *= np.minimum(thickness / rng.uniform(30, 90), 1)
    return thickness * (1 + smooth_noise(rng, x.shape, 25 / scale_of(to_scene)) * rng.uniform(0.01, 0.05))

"""Projections of the test CTs, where the landmarks and the beam's angle are known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipelines.findings import Points
from pipelines.images import Radiograph
from pipelines.radiograph.crops import apply, centred, inverse, scale_of, similarity
from pipelines.radiograph.geometry import critical_shoulder_angle
from pipelines.radiograph.landmarks import USUAL_TUBE_DEG
from training.ct.cases import LABELS, read_shoulders
from training.radiograph.drr import bend_scapula, project_humerus, project_scapula
from training.radiograph.examples import Example, from_scene
from training.radiograph.exposure import mark, process
from training.radiograph.library import Library, Specimens, collect
from training.radiograph.projection import beam
from training.radiograph.scene import Scene, arrange, pick
from training.radiograph.specimens import AtlasBones

_SIZE = 512
_CSA_RANGE_DEG = (20, 50)
_SHAPES_TRIED = 100


@dataclass(frozen=True, eq=False)
class Projection:
    image: Radiograph
    landmarks_px: Points
    yaw_deg: float
    pitch_deg: float
    true_ap_landmarks_mm: Points
    gap_mm: float


def held_out_specimens(data: Path) -> Specimens:
    labels = LABELS / "test"
    shoulders = read_shoulders(data / "ct" / "test" / "labels")
    labelled = [one for one in shoulders if (labels / "landmarks" / f"{one.name}.json").exists()]
    return collect(labelled, data / "ct" / "test", labels, AtlasBones(data / "atlas"))


def scenes(
    specimens: Specimens,
    views: list[tuple[float, float]],
    rng: np.random.Generator,
    resurfaced: bool = False,
    csa_deg: float = 33.0,
) -> list[Scene]:
    """One new shoulder, from each (yaw, pitch). In the last view it has about this CSA."""
    humeri = [project_humerus(pick(specimens.humeri, rng), rng, prosthesis=False, child=False)]
    scapula, view = pick(specimens.scapulae, rng), beam(*views[-1])

    def misfit(seed: int) -> float:
        bend = bend_scapula(scapula, np.random.default_rng(seed))
        points = bend(np.array([*scapula.poles_mm, *[scapula.acromion_mm] * 2])) @ view
        return abs(critical_shoulder_angle(points.astype(float)) - csa_deg)

    shape = np.random.default_rng(min(rng.integers(2**31, size=_SHAPES_TRIED).tolist(), key=misfit))
    drrs = project_scapula(scapula, specimens.clavicle, views, shape, resurfaced)
    empty = Library([], [], [], [], humeri, [], [], np.array(specimens.chests))
    pose = rng.integers(2**31)
    return [arrange(replace(empty, ap=[drr]), "ap", np.random.default_rng(pose)) for drr in drrs]


def projections(
    specimens: Specimens,
    yaws_deg: Points,
    rng: np.random.Generator,
    alter: Callable[[Scene], Example] | None = None,
    pitches_deg: Points | None = None,
) -> Iterator[Projection]:
    """A newly bent shoulder at each yaw, exposed as the training images are.

    Half have a generated glenoid. The true AP's CSA spreads evenly.
    """
    if pitches_deg is None:
        pitches_deg = rng.normal(USUAL_TUBE_DEG, 10, len(yaws_deg))
    for yaw, pitch in zip(yaws_deg.tolist(), pitches_deg.tolist(), strict=True):
        csa_deg = rng.uniform(*_CSA_RANGE_DEG)
        scene, true_ap = scenes(specimens, [(yaw, pitch), (0, pitch)], rng, rng.random() < 0.5, csa_deg)
        place = similarity(rng.normal([-25, 25], 8), 1, rng.normal(0, 5), rng.random() < 0.5)
        to_scene = place @ centred(_SIZE, rng.uniform(200, 280))
        example = alter(scene) if alter else from_scene(scene, rng)
        picture = example.draw(similarity(scale=1 / scene.head_radius_mm) @ to_scene, _SIZE)
        picture = mark(process(picture, rng, blur_px=1.0), rng).clip(0, 1)
        image = Radiograph("projection", picture, column_mm=scale_of(to_scene), calibrated=True)
        landmarks = apply(inverse(to_scene), scene.landmarks_mm)
        gap_mm = float(np.diff(np.linalg.norm(scene.gap_mm[::-1], axis=1))[0])
        yield Projection(image, landmarks, yaw, pitch, true_ap.landmarks_mm, gap_mm)

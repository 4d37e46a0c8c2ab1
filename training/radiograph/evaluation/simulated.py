"""Trials on projections of the development CTs, and on changed copies of the real radiographs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from pipelines.catalogue.radiograph import (
    ACROMIOHUMERAL_DISTANCE,
    CSA,
    OBLIQUITY,
    PROJECTED_ACROMION_INDEX,
    PROJECTED_CSA,
    TUBE_HEIGHT,
)
from pipelines.findings import Measured, Reason
from pipelines.images import Radiograph
from pipelines.radiograph.crops import similarity
from pipelines.radiograph.geometry import critical_shoulder_angle
from pipelines.radiograph.landmarks import USUAL_TUBE_DEG
from pipelines.radiograph.networks import found_landmarks
from training.radiograph import implants
from training.radiograph.evaluation.projections import held_out_specimens, projections, scenes
from training.radiograph.evaluation.variants import VARIANTS, fluoroscopic_close_up
from training.radiograph.examples import Example, from_scene
from training.radiograph.scene import Scene
from training.report.radiograph import against_points, measures
from training.report.scores import Bench, Quantity, Reading, Score, Simulation, Truth, shoulder_in
from training.sets.cases import Case

# Every projection is of the same few bones, so they count as one patient.
_PROJECTED = Case("radiograph", "projection", "projections", Path(), "")
_YAWS_DEG = (0, 5, 10, 17, 20, 25, 45)
_TURNS_DEG = [(yaw, 0) for yaw in (-15, -5, 5, 10, 15, 20, 30, 40)] + [(0, -20), (0, 20)]
_GUARDED: Truth = {
    (row, None): math.nan for row in (CSA, PROJECTED_CSA, PROJECTED_ACROMION_INDEX, ACROMIOHUMERAL_DISTANCE)
}


def _measure(bench: Bench, image: Radiograph) -> Measured | Reason:
    return shoulder_in(bench.models.measure_radiographs([image])[:1], None)


def angles(bench: Bench) -> Iterator[Score]:
    """Projections of the development CTs, reshaped, by their angle from a true AP. The reference is the same
    shoulder's true AP; for the row before declining, it is the projection's own landmarks."""
    specimens, rng = held_out_specimens(bench.data), bench.rng
    for low, high in pairwise(_YAWS_DEG):
        yaws = rng.uniform(low or -high, high, bench.repeats * (5 if low else 20))
        for each in projections(specimens, yaws, rng):
            reading = bench.reading(_PROJECTED, f"{low}° to {high}°")
            truth = measures(each.true_ap_landmarks_mm) | {
                (ACROMIOHUMERAL_DISTANCE, None): each.gap_mm,
                (OBLIQUITY, None): abs(each.yaw_deg),
                (TUBE_HEIGHT, None): each.pitch_deg,
            }
            yield from reading.values(_measure(bench, each.image), truth)
            found = next(iter(found_landmarks(each.image, bench.models.radiograph)), None)
            unguarded = replace(reading, reader="Before declining")
            yield from against_points(unguarded, found, each.landmarks_px, 1)


def beams(bench: Bench) -> Iterator[Score]:
    """No model is involved: how the exact CSA moves as the tube leaves a true AP."""
    shift = Quantity("Change of the exact CSA (°)", 1, "", ideal=0)
    specimens, rng = held_out_specimens(bench.data), np.random.default_rng(0)
    views = [(float(yaw), USUAL_TUBE_DEG + pitch) for yaw, pitch in [(0, 0), *_TURNS_DEG]]
    for _ in range(4 * bench.repeats):
        true_ap, *rest = (critical_shoulder_angle(one.landmarks_mm) for one in scenes(specimens, views, rng))
        for (yaw, pitch), csa in zip(_TURNS_DEG, rest, strict=True):
            reading = Reading(bench.name, _PROJECTED, "Exact", f"{yaw}° lateral, {pitch}° higher")
            yield reading.score(shift, csa - true_ap)


def guards(bench: Bench) -> Iterator[Score]:
    """Which numbers are still given for real images without landmarks, and for projections with an implant, a
    fracture, a raised arm or a steep beam."""

    def given(case: Case, condition: str, image: Radiograph) -> Iterator[Score]:
        return bench.reading(case, condition).values(_measure(bench, image), _GUARDED)

    for case in bench.cases:
        if case.kind == "radiograph" and case.held_out and not case.landmarks_px:
            yield from given(case, f"real: {case.group}", image := case.read_radiograph())
            if case.view == "other":
                yield from given(case, "close-up", fluoroscopic_close_up(image))
    specimens, rng, count = held_out_specimens(bench.data), bench.rng, 3 * bench.repeats

    def implanted(implant: implants.Implant) -> Callable[[Scene], Example]:
        return lambda scene: implants.with_implant(from_scene(scene, rng), rng, implant)

    def abducted(scene: Scene) -> Example:
        place = similarity(degrees=scene.abduction_deg - 90) @ scene.place_humerus
        return from_scene(replace(scene, place_humerus=place, abduction_deg=90), rng)

    alterations = {implant.__name__: implanted(implant) for implant in implants.IMPLANTS}
    alterations |= {
        "fracture": lambda scene: from_scene(replace(scene, fracture=True), rng),
        "abducted": abducted,
    }
    images = {
        name: projections(specimens, rng.uniform(-5, 35, count) * (name != "abducted"), rng, alter=alter)
        for name, alter in alterations.items()
    }
    steep = 10 + rng.uniform(35, 55, count) * rng.choice([-1, 1], count)
    images["steep beam"] = projections(specimens, rng.uniform(-5, 35, count), rng, pitches_deg=steep)
    for name, own in images.items():
        for each in own:
            yield from given(_PROJECTED, name, each.image)


def variants(bench: Bench) -> Iterator[Score]:
    """The real true and near APs stored in other ways, against the image as it was, before declining."""

    def read(image: Radiograph) -> Truth:
        found = found_landmarks(image, bench.models.radiograph)
        return measures(found[0], image.pixel_aspect) if found else {}

    for case in (case for case in bench.cases if case.held_out and case.group in ("true AP", "near AP")):
        truth = read(image := case.read_radiograph())
        for name, vary in VARIANTS.items():
            yield from bench.reading(case, name).numbers(read(vary(image)), truth)


SIMULATIONS: dict[str, Simulation] = {each.__name__: each for each in (angles, beams, guards, variants)}

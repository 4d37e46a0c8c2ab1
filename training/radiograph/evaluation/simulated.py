"""The model card's figures on projections of the test CTs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pipelines.catalogue.radiograph import ACROMIOHUMERAL_DISTANCE, ACROMION_INDEX, CSA
from pipelines.radiograph.crops import similarity
from pipelines.radiograph.networks import RadiographModels
from training.radiograph import implants
from training.radiograph.evaluation.figures import Examination, figure, landmark_errors, shares, value_errors
from training.radiograph.evaluation.projections import Projection, measures, projections, shifts
from training.radiograph.examples import Example, from_scene
from training.radiograph.library import Specimens
from training.radiograph.scene import Scene

_TURNS_DEG = [(yaw, 0) for yaw in (-15, -5, 5, 10, 15, 20, 30, 40)] + [(0, -20), (0, 20)]

Results = Sequence[tuple[Projection, Examination]]


def examined(cases: Iterable[Projection], models: RadiographModels) -> list[tuple[Projection, Examination]]:
    return [(case, Examination.on(case.image, models)) for case in cases]


def evaluate_projections(specimens: Specimens, models: RadiographModels, count: int) -> Iterator[str]:
    """`count` projections go into each main figure."""
    rng = np.random.default_rng(0)
    yield f"Projections of {len({scapula.name for scapula in specimens.scapulae})} test scapulae, reshaped"
    exact = shifts(specimens, _TURNS_DEG, 30).mean(axis=0)
    for (yaw, pitch), (csa, index) in zip(_TURNS_DEG, exact, strict=True):
        yield f"Tube {yaw}° lateral and {pitch}° higher: exact CSA {csa:+.1f}°, AI {index:+.3f}, n = 30"

    true_aps = []
    for name, resurfaced in (("Generated glenoid", 1), ("The CT’s own glenoid", 0)):
        results = examined(projections(specimens, rng.uniform(-5, 5, count), rng, resurfaced), models)
        cases, exams = zip(*results, strict=True)
        yield landmark_errors(f"{name}, within 5°", exams, [case.landmarks_px for case in cases])
        true_aps += results
    yield from _against_true_ap("Within 5°", true_aps)
    between = examined(projections(specimens, rng.uniform(5, 20, count // 2), rng), models)
    yield from _against_true_ap("5° to 20°", between)
    ordinary = examined(projections(specimens, rng.uniform(20, 45, count), rng), models)

    everything = [*true_aps, *between, *ordinary]
    for low, high in pairwise((0, 5, 10, 17, 20, 25, 45)):
        yield shares(f"{low}° to {high}°", [t for case, t in everything if low <= abs(case.yaw_deg) < high])
    cases, exams = zip(*everything, strict=True)
    yield value_errors(ACROMIOHUMERAL_DISTANCE, exams, [case.gap_mm for case in cases])
    beams = [
        (exam.joint.obliquity_deg - abs(case.yaw_deg), exam.joint.tube_deg - case.pitch_deg)
        for case, exam in everything
        if exam.joint
    ]
    yield "MAE of the obliquity {}°, of the tube's height {}°".format(*map(figure, np.abs(beams).T))
    yield from _guards(specimens, models, count // 5, rng)


def _against_true_ap(name: str, results: Results) -> Iterator[str]:
    cases, exams = zip(*results, strict=True)
    true = np.array([measures(case.true_ap_landmarks_mm) for case in cases])
    for row, numbers in zip((CSA, ACROMION_INDEX), true.T, strict=True):
        yield f"{name}, against the true AP: {value_errors(row, exams, numbers)}"


def _guards(
    specimens: Specimens, models: RadiographModels, count: int, rng: np.random.Generator
) -> Iterator[str]:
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
    for name, alter in alterations.items():
        cases = projections(specimens, rng.uniform(-5, 35, count) * (name != "abducted"), rng, alter=alter)
        yield shares(f"With {name}", [exam for _, exam in examined(cases, models)])
    steep = 10 + rng.uniform(35, 55, count) * rng.choice([-1, 1], count)
    cases = projections(specimens, rng.uniform(-5, 35, count), rng, pitches_deg=steep)
    yield shares("Tube 35° to 55° too high or low", [exam for _, exam in examined(cases, models)])

"""How fast the default recipes of `shoulder-train fit` learn. The models that this trains are thrown away."""

import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pipelines.findings import Kind, Points
from training.ct.cases import Shoulder, image_path, read_shoulders
from training.demo import generate_study
from training.loop import Batch, Schedule, fit
from training.radiograph.examples import row_landmarks, training_rows
from training.recipes.run import task_for
from training.recipes.settings import load_recipe
from training.sets.cases import Case
from training.sets.images import open_image

WARM_UP_STEPS, TIMED_STEPS = 2, 8


def _cases(scan: Path, shoulder: Shoulder, picture: Path, landmarks_px: Points) -> list[Case]:
    def unlabelled(kind: Kind, image: Path) -> Case:
        return Case(kind, image.name, "patient", image, open_image(image).fingerprint)

    return [
        replace(unlabelled("ct", scan), shoulders={"rater": shoulder}),
        replace(unlabelled("radiograph", picture), landmarks_px={"rater": landmarks_px}),
    ]


def one_of_each(data: Path | None, folder: Path) -> list[Case]:
    """A CT shoulder and a radiograph: real ones, or else the demo's, with another shoulder's outlines."""
    [shoulder] = [each for each in read_shoulders() if each.name == "acrin_flt_001_R"]
    if data is None:
        demo = generate_study(folder)
        return _cases(folder, replace(shoulder, frame=demo.frame), demo.files[-1], demo.landmarks_px)
    row = next(row for row in training_rows(data / "radiographs") if np.isfinite(row_landmarks(row)).all())
    scan = image_path(data / "ct" / "train", shoulder.case)
    return _cases(scan, shoulder, data / "radiographs" / row["file"], row_landmarks(row))


def samples_per_second(name: str, cases: list[Case], folder: Path) -> float:
    """From the start of one step to that of a later one, which leaves out reading and saving."""
    recipe = load_recipe(name)
    task, starts = task_for(recipe, cases, folder), []
    samples = task.sources(task.cases, *task.parts)

    def draw_batch(rng: np.random.Generator) -> Batch:
        starts.append(time.perf_counter())
        return task.batch(samples, rng)

    schedule = Schedule(WARM_UP_STEPS + TIMED_STEPS + 1, recipe.learning_rate, start=task.start)
    with redirect_stdout(None):
        fit(task.network(), {}, draw_batch, task.losses, schedule, folder)
    return TIMED_STEPS * recipe.batch_size / (starts[-1] - starts[WARM_UP_STEPS])


def training_speed(data: Path | None) -> Iterator[tuple[str, float]]:
    """Each recipe's samples per second, with their drawing and augmentation."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        cases = one_of_each(data, folder / "study")
        for name in ("ct", "radiograph"):
            yield f"Training the {name} recipe", samples_per_second(name, cases, folder / name)

"""How fast the default recipes of `shoulder-train fit` learn. The models that this trains are thrown away."""

import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.baselines import Row
from benchmarks.studies import Inputs
from pipelines.findings import Kind
from training.ct.cases import image_path, read_shoulders
from training.loop import Batch, Schedule, fit
from training.radiograph.examples import row_landmarks, training_rows
from training.recipes.run import task_for
from training.recipes.settings import load_recipe
from training.sets.cases import Case
from training.sets.images import open_image

WARM_UP_STEPS, TIMED_STEPS = 2, 8


def _one_of_each(data: Path) -> list[Case]:
    def unlabelled(kind: Kind, image: Path) -> Case:
        return Case(kind, image.name, "patient", image, open_image(image).fingerprint)

    [shoulder] = [each for each in read_shoulders() if each.name == "acrin_flt_001_R"]
    row = next(row for row in training_rows(data / "radiographs") if np.isfinite(row_landmarks(row)).all())
    scan, picture = image_path(data / "ct" / "train", shoulder.case), data / "radiographs" / row["file"]
    return [
        replace(unlabelled("ct", scan), shoulders={"rater": shoulder}),
        replace(unlabelled("radiograph", picture), landmarks_px={"rater": row_landmarks(row)}),
    ]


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


def training(inputs: Inputs) -> Iterator[Row]:
    """With the drawing and augmentation of the samples."""
    cases = _one_of_each(inputs.data)
    for name in ("ct", "radiograph"):
        speed = samples_per_second(name, cases, inputs.folder / f"{name} recipe")
        yield Row(f"Training the {name} recipe on 100 samples", 100 / speed)

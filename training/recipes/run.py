"""A recipe and a set in; a folder that the node can serve out."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from pipelines.errors import InputError
from pipelines.networks.store import load_model, save_model
from pipelines.tables import read_json
from training.ct.cases import label_of
from training.loop import Schedule, fit
from training.rebuild.provenance import provenance
from training.recipes import card
from training.recipes.ct import MuscleUNetsTask, OutlinerTask
from training.recipes.radiograph import HeatmapsTask, LandmarksTask, ViewsTask
from training.recipes.settings import Recipe
from training.recipes.task import Task
from training.sets.cases import Case
from training.sets.splits import folds, set_aside

FOLDS, WORK, TRAINED_ON = "folds", "work", "trained_on.json"

_TASKS: dict[str, Callable[[Any], Task]] = {
    "outliner": OutlinerTask,
    "muscle_unets": MuscleUNetsTask,
    "landmarks": LandmarksTask,
    "heatmaps": HeatmapsTask,
    "views": ViewsTask,
}
_VALIDATION_BATCHES = 4


def task_for(recipe: Recipe) -> Task:
    return _TASKS[recipe.network](recipe)


def run_recipe(recipe: Recipe, cases: Sequence[Case], out: Path) -> Path:
    """Train on the cases that are not held out, or go on with that. Returns the model's folder."""
    task = task_for(recipe)
    cases = task.choose([case for case in cases if not case.held_out])
    if not cases:
        raise InputError(f"The set has no case to train the {recipe.network} network on.")
    left_out = folds(cases, recipe.folds, recipe.seed)
    task.network()  # A download that fails should do so before the images are read.
    work = _claim(out, task.model, recipe, cases)
    print(f"Reading {len(cases)} cases", flush=True)
    samples = {
        case: task.samples(case, np.random.default_rng([recipe.seed, index]))
        for index, case in enumerate(cases)
    }
    fitted = []
    for fold, patients in enumerate(left_out):
        training = [case for case in cases if case.patient not in patients]
        fitted.append(
            _fit_fold(task, recipe, samples, training, work / f"fold{fold + 1}", recipe.folds - fold - 1)
        )
        if patients:
            _store(out / FOLDS / str(fold + 1) / task.model, task, recipe, fitted[-1:], training)
    # The node must never find half a model.
    staged = work / task.model
    _store(staged, task, recipe, fitted, cases)
    card.write_card(staged, recipe, cases, sorted(work.glob("fold*")))
    shutil.rmtree(out / task.model, ignore_errors=True)
    return staged.rename(out / task.model)


def _claim(out: Path, model: str, recipe: Recipe, cases: Sequence[Case]) -> Path:
    """The folder for checkpoints. It belongs to one recipe and one set of labels."""
    labels = [
        [
            case.fingerprint,
            case.patient,
            case.view,
            *map(label_of, case.shoulders.values()),
            *map(np.ndarray.tolist, case.landmarks_px.values()),
        ]
        for case in cases
    ]
    run = {
        "format": 1,
        "recipe": recipe.model_dump(),
        "labels": hashlib.sha256(json.dumps(labels).encode()).hexdigest(),
    }
    path = out / WORK / model / "run.json"
    if read_json(path) != run if path.exists() else (out / model).exists():
        raise InputError(f"{out} holds a {model} from another recipe or other labels. Name another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(run, indent=1) + "\n")
    return path.parent


def _fit_fold(
    task: Task,
    recipe: Recipe,
    samples: Mapping[Case, Mapping[str, Sequence[Any]]],
    training: Sequence[Case],
    stem: Path,
    later_folds: int,
) -> list[nn.Module]:
    aside = set_aside(training, recipe.validation_share, recipe.seed)
    learnt = [case for case in training if case.patient not in aside]
    watched = [case for case in samples if (case.patient in aside if aside else case not in training)]
    networks = []
    for index, part in enumerate(task.parts):
        own, other = (
            [each for case in group for each in samples[case].get(part, ())] for group in (learnt, watched)
        )
        if not own:
            raise InputError(f"No training case of {stem.name} has a label for {part}.")
        later = (later_folds + 1) * len(task.parts) - index - 1
        seed = int(np.random.default_rng([recipe.seed, later]).integers(2**31))
        schedule = Schedule(
            recipe.steps,
            recipe.learning_rate,
            recipe.weight_decay,
            seed,
            report_steps=min(100, max(10, recipe.steps // 20)),
            later_steps=later * recipe.steps,
        )
        torch.manual_seed(seed)
        network, rng = task.network(), np.random.default_rng(seed)
        validation = [task.batch(other, rng) for _ in range(min(_VALIDATION_BATCHES, len(other)))]
        folder = stem.with_name(f"{stem.name}_{part}") if len(task.parts) > 1 else stem
        fit(network, {}, partial(task.batch, own), task.losses, schedule, folder, validation)
        networks.append(load_model(folder, lambda _: network).network.cpu())  # noqa: B023 (called at once)
    return networks


def _store(
    folder: Path, task: Task, recipe: Recipe, fitted: Sequence[Sequence[nn.Module]], cases: Sequence[Case]
) -> None:
    save_model(folder, *task.assemble(fitted), [provenance(recipe.seed)])
    images = sorted({case.fingerprint for case in cases})
    (folder / TRAINED_ON).write_text(json.dumps({"format": 1, "images": images}) + "\n")


def unseen_by(models: Path, cases: Sequence[Case]) -> list[Case]:
    """The cases of patients that no model in the folder learnt from. Without a record, the held-out ones."""
    records = [path.with_name(TRAINED_ON) for path in models.glob("*/model.json")]
    images = {image for path in records if path.exists() for image in read_json(path)["images"]}
    seen = {case.patient for case in cases if case.fingerprint in images}
    recorded = all(path.exists() for path in records)
    return [case for case in cases if case.patient not in seen and (recorded or case.held_out)]

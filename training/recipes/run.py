"""Trains a recipe on a set, and writes a folder of models that the node can serve."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pipelines.errors import InputError
from pipelines.findings import Thresholds
from pipelines.models import Models
from pipelines.networks.store import load_model, save_model, training_of
from pipelines.tables import read_json
from training.ct.aligner import AlignerTask
from training.ct.cases import label_of
from training.ct.glenoid import GlenoidTask
from training.ct.locator import LocatorTask
from training.ct.outliner import OutlinerTask
from training.ct.segmenter import SegmenterTask
from training.loop import Schedule, fit
from training.radiograph.finder import FinderTask, NamedViewsTask
from training.radiograph.landmarker import LandmarkerTask, TunedLandmarksTask
from training.radiograph.rim import RimTask
from training.recipes import card
from training.recipes.paper import HeatmapsTask, MuscleUNetsTask, PaperViewsTask
from training.recipes.settings import Recipe
from training.recipes.task import Task
from training.report.intervals import ENOUGH_PATIENTS, STORED_WITH, refit_intervals
from training.report.scores import TRAINED, Score
from training.report.scoring import score_cases
from training.sets.cases import Case
from training.sets.splits import FOLDS, TRAINED_ON, folds, set_aside, unseen_by

WORK = "work"

_TASKS: dict[str, type[Task]] = {
    "locator": LocatorTask,
    "aligner": AlignerTask,
    "outliner": OutlinerTask,
    "glenoid": GlenoidTask,
    "landmarks": TunedLandmarksTask,
    "named_views": NamedViewsTask,
    "muscle_unets": MuscleUNetsTask,
    "heatmaps": HeatmapsTask,
    "views": PaperViewsTask,
    "segmenter": SegmenterTask,
    "finder": FinderTask,
    "landmarker": LandmarkerTask,
    "rim": RimTask,
}
_NEED_DATA_FOLDER = ("segmenter", "finder", "landmarker", "rim")
_VALIDATION_BATCHES = 4


def task_for(recipe: Recipe, cases: Sequence[Case], out: Path, data: Path | None = None) -> Task:
    if not data and recipe.network in _NEED_DATA_FOLDER:
        raise InputError(
            f"The {recipe.network} network needs labels that only the project’s data folder has."
        )
    return _TASKS[recipe.network](recipe, cases, out, data)


def run_recipe(recipe: Recipe, cases: Sequence[Case], out: Path, data: Path | None = None) -> Path:
    """Train on the cases that are not held out, or go on with that. Returns the model's folder."""
    task = task_for(recipe, cases, out, data)
    left_out = folds(task.cases, recipe.folds, recipe.seed)
    task.network()  # A download that fails should do so before the images are read.
    work = _work_folder(out, task.model, recipe, task.cases)
    if (out / task.model / card.CARD).exists():
        return out / task.model  # Storing a finished model again would drop its verdict.
    print(f"Reading {len(task.cases)} cases", flush=True)
    fitted = []
    for fold, patients in enumerate(left_out):
        training = [case for case in task.cases if case.patient not in patients]
        fitted.append(_fit_fold(task, training, work / f"fold{fold + 1}", recipe.folds - fold - 1))
        if patients:
            _store(out / FOLDS / str(fold + 1) / task.model, task, fitted[-1:], training)
    # The node must never find half a model.
    staged = work / task.model
    _store(staged, task, fitted, task.cases)
    shutil.rmtree(out / task.model, ignore_errors=True)
    folder = staged.rename(out / task.model)
    intervals = [] if data else _refit(task, cases)
    for line in intervals:
        print(line)
    card.write_card(folder, recipe, task.cases, [run for runs in fitted for run in runs], intervals)
    return folder


def _refit(task: Task, cases: Sequence[Case]) -> list[str]:
    """The intervals, if enough patients are held out. They are measured with all the folder's models."""
    kind = task.cases[0].kind
    held_out = [case for case in unseen_by(task.out, cases) if case.held_out and case.kind == kind]
    if task.model not in STORED_WITH or len({case.patient for case in held_out}) < ENOUGH_PATIENTS:
        return []
    scored = score_cases(held_out, {TRAINED: Models.load(task.out)}, Thresholds())
    scores = [each for each in scored if isinstance(each, Score)]
    return refit_intervals(task.out / task.model, scores, task.recipe.seed)


def _work_folder(out: Path, model: str, recipe: Recipe, cases: Sequence[Case]) -> Path:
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
    digest = hashlib.sha256(json.dumps(labels).encode()).hexdigest()
    run = {"format": 1, "recipe": recipe.model_dump(), "labels": digest}
    path = out / WORK / model / "run.json"
    if not _is_same_run(read_json(path), run) if path.exists() else (out / model).exists():
        raise InputError(f"{out} holds a {model} from another recipe or other labels. Name another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(run, indent=1) + "\n")
    return path.parent


def _is_same_run(stored: Any, run: Any) -> bool:
    """An earlier release's record lacks the settings that came later."""
    return stored["labels"] == run["labels"] and run["recipe"] | stored["recipe"] == run["recipe"]


def _fit_fold(task: Task, training: Sequence[Case], stem: Path, later_folds: int) -> list[Path]:
    """Returns the folder of each part's network.

    The validation curve is drawn on the recipe's share of the patients, or else on those the fold leaves out.
    """
    recipe, folders = task.recipe, []
    aside = set_aside(training, recipe.validation_share, recipe.seed)
    train_cases = [case for case in training if case.patient not in aside]
    check_cases = [case for case in task.cases if (case.patient in aside if aside else case not in training)]
    for index, part in enumerate(task.parts):
        own, other = task.sources(train_cases, part), check_cases and task.sources(check_cases, part)
        if not own:
            raise InputError(f"No training case of {stem.name} has a label that the {part} can learn from.")
        later = (later_folds + 1) * len(task.parts) - index - 1
        seed = int(np.random.default_rng([recipe.seed, later]).integers(2**31))
        schedule = Schedule(
            recipe.steps,
            recipe.learning_rate,
            recipe.weight_decay,
            seed,
            report_steps=min(100, max(10, recipe.steps // 20)),
            later_steps=later * recipe.steps,
            start=task.start,
        )
        torch.manual_seed(seed)
        network, rng = task.network(), np.random.default_rng(seed)
        validation = [task.batch(other, rng) for _ in range(_VALIDATION_BATCHES if other else 0)]
        folders.append(stem.with_name(f"{stem.name}_{part}") if len(task.parts) > 1 else stem)
        fit(network, partial(task.batch, own), task.losses, schedule, folders[-1], validation)
    return folders


def _store(folder: Path, task: Task, fitted: Sequence[Sequence[Path]], cases: Sequence[Case]) -> None:
    networks = [[load_model(run, lambda _: task.network()).network.cpu() for run in runs] for runs in fitted]
    records = [record for runs in fitted for run in runs for record in training_of(run)]
    save_model(folder, *task.assemble(networks, cases), records)
    images = sorted({case.fingerprint for case in cases})
    (folder / TRAINED_ON).write_text(json.dumps({"format": 1, "images": images}) + "\n")

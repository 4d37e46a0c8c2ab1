"""How each shipped CT network is trained, and cross-validation of those that decide the ratios."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from pipelines.ct.models import CtModels
from pipelines.networks.store import SHIPPED
from training.ct.aligner import fit_aligner
from training.ct.cases import Shoulder
from training.ct.evaluation.report import score_sections, section_lines
from training.ct.glenoid import fit_glenoid
from training.ct.locator import fit_locator
from training.ct.outliner import fit_outliner
from training.ct.segmenter import fit_segmenter
from training.loop import Schedule

Fit = Callable[[Sequence[Shoulder], Path, Schedule, Path], None]

NETWORKS: dict[str, tuple[Fit, int]] = {
    "locator": (fit_locator, 7000),
    "aligner": (fit_aligner, 1200),
    "segmenter": (fit_segmenter, 5500),
    "outliner": (fit_outliner, 7000),
    "glenoid": (fit_glenoid, 5000),
}
LEARNING_RATE, FINE_TUNING_RATE = 3e-3, 1.5e-3


def fit_network(
    name: str,
    shoulders: Sequence[Shoulder],
    images: Path,
    out: Path,
    steps: int | None = None,
    start: Path | None = None,
    learning_rate: float | None = None,
) -> None:
    """By default for as many steps as the shipped network had. `start` holds the models to fine-tune."""
    fit, shipped_steps = NETWORKS[name]
    schedule = Schedule(steps or shipped_steps, LEARNING_RATE)
    if start:
        schedule = replace(schedule, learning_rate=FINE_TUNING_RATE, start=start / f"ct_{name}")
    if learning_rate:
        schedule = replace(schedule, learning_rate=learning_rate)
    torch.manual_seed(schedule.seed)  # For the first weights; the loop seeds each step.
    fit(shoulders, images, schedule, out / f"ct_{name}")


def cross_validate(
    names: Sequence[str],
    shoulders: Sequence[Shoulder],
    images: Path,
    out: Path,
    folds: int,
    steps: int | None,
) -> Iterator[str]:
    """The named networks are trained anew for each fold; the others are the shipped ones."""
    patients = sorted({shoulder.case for shoulder in shoulders})
    rows = []
    for fold in range(folds):
        folder, held_out = out / f"fold{fold + 1}", patients[fold::folds]
        if not folder.exists():
            for model in SHIPPED.glob("ct_*"):
                shutil.copytree(model, folder / model.name)
        for name in names:
            fit_network(
                name, [each for each in shoulders if each.case not in held_out], images, folder, steps
            )
        rows += score_sections(
            [each for each in shoulders if each.case in held_out], images, CtModels.load(folder)
        )
    if "outliner" not in names:
        # The shipped outliner has learnt these outlines, so its Dice would say nothing.
        rows = [row | {"dice": {}} for row in rows]
    yield from section_lines(f"Cross-validation of the {' and the '.join(names)} in {folds} folds", rows)

"""Fits the scales of the muscles' intervals, and stores them with the models' weights."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from pipelines.catalogue.ct import FAT_FRACTION, FAT_FRACTION_3D, RATIOS
from pipelines.ct.margins import MuscleLimits
from pipelines.models import Models
from pipelines.networks.store import LIMITS, update_settings
from training.ct.cases import Shoulder, with_volumes
from training.ct.evaluation.trials import Comparison, Trial
from training.rebuild.provenance import provenance

# Not the evaluation's, so that it draws other disease.
SEED = 1
COVERAGE = 0.9
SCALED = {"outliner": (*RATIOS, FAT_FRACTION), "segmenter": (FAT_FRACTION_3D,)}


def needed_scale(comparisons: Sequence[Comparison]) -> float:
    """By how much the intervals must grow, or may shrink, to hold the truth 9 times in 10."""
    shares = [each.error / each.value.uncertainty for each in comparisons if each.value.uncertainty]
    return float(np.quantile(shares, COVERAGE))


def calibrate(shoulders: Sequence[Shoulder], images: Path, folder: Path, repeats: int) -> Iterator[str]:
    """Of those models that `folder` holds. No scale is below 1: a few patients cannot justify that."""
    models, rng, found = Models.load(folder).ct, np.random.default_rng(SEED), []
    for volume, group in with_volumes(shoulders, images):
        for shoulder in group:
            trial = Trial(shoulder, volume, models, rng)
            found += [*trial.diseased(repeats), *trial.fatty()]
    for name, rows in SCALED.items():
        if (model := folder / f"ct_{name}").exists():
            limits, scales = MuscleLimits.of(getattr(models, name)), {}
            for row in rows:
                needed = needed_scale([each for each in found if each.value.measurement is row])
                scales[row.key] = round(max(1.0, needed * limits.interval_scales.get(row.key, 1)), 2)
            stored = asdict(replace(limits, interval_scales=scales))
            update_settings(
                model,
                {LIMITS: stored if name == "outliner" else {"interval_scales": scales}},
                provenance(SEED),
            )
            yield f"{model.name}: {scales}"

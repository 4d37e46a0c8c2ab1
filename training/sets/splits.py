"""Splits by patient: one patient's cases always stay together."""

import hashlib
import math
from collections.abc import Sequence
from pathlib import Path

from pipelines.errors import InputError
from pipelines.tables import read_json
from training.sets.cases import Case

FOLDS, TRAINED_ON = "folds", "trained_on.json"


def _shuffled_patients(cases: Sequence[Case], seed: object) -> list[str]:
    """In an order that the order of the cases does not change."""
    patients = {case.patient for case in cases}
    return sorted(patients, key=lambda patient: hashlib.sha256(ascii((seed, patient)).encode()).digest())


def set_aside(cases: Sequence[Case], share: float, seed: object) -> set[str]:
    """A share of the patients, rounded up, but never all of them unless the share is 1."""
    patients = _shuffled_patients(cases, seed)
    return set(patients[: min(math.ceil(round(share * len(patients), 9)), len(patients) - (share < 1))])


def folds(cases: Sequence[Case], count: int, seed: int) -> list[set[str]]:
    """The patients that each fold leaves out. A single fold leaves out nobody."""
    patients = _shuffled_patients(cases, seed)
    if len(patients) < count:
        raise InputError(f"{count} folds need {count} patients to train on, and the set has {len(patients)}.")
    return [set(patients[fold::count]) for fold in range(count)] if count > 1 else [set()]


def unseen_by(models: Path, cases: Sequence[Case]) -> list[Case]:
    """The cases of patients that no model in the folder learnt from. Without a record, the held-out ones."""
    records = [path.with_name(TRAINED_ON) for path in models.glob("*/model.json")]
    images = {image for path in records if path.exists() for image in read_json(path)["images"]}
    seen = {case.patient for case in cases if case.fingerprint in images}
    recorded = all(path.exists() for path in records)
    return [case for case in cases if case.patient not in seen and (recorded or case.held_out)]

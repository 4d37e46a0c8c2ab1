"""Splits that never part one patient's cases."""

import hashlib
import math
from collections.abc import Sequence

from pipelines.errors import InputError
from training.sets.cases import Case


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

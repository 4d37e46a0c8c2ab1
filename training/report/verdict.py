"""Whether a trained model does better than the shipped one at what it decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pipelines.networks.store import BETTER, NO_DIFFERENT, WORSE
from training.report.scores import (
    DECIDES,
    LABELLED,
    SHIPPED,
    STATED,
    TRAINED,
    Score,
    as_served,
    grouped,
    paired,
)
from training.statistics import paired_t_test

FEWEST_PATIENTS = 10
_ALPHA = 0.05
# However significant, a change must be at least this share of the shipped model's error.
_LEAST_CHANGE = 0.05


@dataclass(frozen=True)
class Verdict:
    """`changes` has the word for each error that differs."""

    patients: int
    changes: dict[str, str]

    @property
    def word(self) -> str:
        return overall_verdict(list(self.changes.values()))

    def __str__(self) -> str:
        changes = "".join(f" {word.capitalize()}: {name}." for name, word in self.changes.items())
        return f"{self.word}. Patients: {self.patients}.{changes}"


def overall_verdict(words: Sequence[str]) -> str:
    """Worse if anything is worse, and else better if anything is better."""
    return next((word for word in (WORSE, BETTER) if word in words), NO_DIFFERENT)


def judge(model: str, scores: Sequence[Score]) -> Verdict | None:
    """From paired t-tests of the served errors, and of the share that is withheld. None without labels."""
    own = [
        each
        for each in scores
        if each.chapter in LABELLED
        and each.quantity.read_on == DECIDES[model]
        and (each.quantity.main or each.chapter == STATED)
    ]
    patients = {each.case.patient for each in own if each.reader == as_served(TRAINED)}
    errors = grouped(own, lambda each: each.quantity)
    alpha = _ALPHA / (len(errors) + 1)  # Bonferroni's correction
    changes = {
        quantity.error_label: _change(group, lambda each: each.error, 10 ** (1 - quantity.decimals), alpha)
        for quantity, group in errors.items()
    }
    changes["Share withheld"] = _change(own, lambda each: float(each.number is None), 0.01, alpha)
    differing = {name: word for name, word in changes.items() if word != NO_DIFFERENT}
    return Verdict(len(patients), differing) if patients else None


def _change(scores: Sequence[Score], error: Callable[[Score], float], least: float, alpha: float) -> str:
    """A change below `least` would not show in a patient's report."""
    trained, shipped, patients = paired(scores, as_served(TRAINED), as_served(SHIPPED), error)
    if patients:
        mean, _, p = paired_t_test(trained - shipped, patients)
        if p < alpha and abs(mean) >= max(least, _LEAST_CHANGE * shipped.mean()):
            return WORSE if mean > 0 else BETTER
    return NO_DIFFERENT

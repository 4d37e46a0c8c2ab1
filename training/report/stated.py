"""Scores against the numbers that raters stated, for any measurement of the catalogue."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from pipelines.catalogue import possible_values
from pipelines.findings import Declined, Finding, Measured, Reason, Value
from training.report.scores import RATERS, STATED, Score, Scores, compared, error_of, quantity_of
from training.sets.cases import Case

NOT_FOUND = Reason("not_found", "The labelled shoulder was not found.")
_WHICH = Reason("which_shoulder", "The image shows two shoulders, and the list gives no side.")


def stated_scores() -> Scores:
    method = (
        "The reference is the mean of the numbers that the raters stated in the list of labels. "
        "Each model’s row is the whole node, which may decline. A sign counts as 1 or 0."
    )
    measures = list(dict.fromkeys(quantity_of(row) for row, _ in possible_values()))
    return Scores("Stated values", method, [error_of(each) for each in measures], measures, STATED)


def score_stated(case: Case, findings: Mapping[str, Sequence[Finding]], scores: Scores) -> None:
    for row, muscle in possible_values(case.kind):
        column = row.column(muscle)
        if not (numbers := [own[column] for own in case.stated.values() if column in own]):
            continue
        for pair in itertools.combinations(numbers, 2):
            first, second = ({quantity_of(row): number} for number in pair)
            scores.rows.append(Score(case, muscle, RATERS, compared(first, second), second))
        true = {quantity_of(row): float(np.mean(numbers))}
        for candidate, own in findings.items():
            finding = _shoulder(case, own)
            value = Value(row, reason=finding) if isinstance(finding, Reason) else finding.value(row, muscle)
            found = {} if value.number is None else {quantity_of(row): float(value.number)}
            scores.rows.append(Score(case, muscle, candidate, compared(found, true), true, value.reason))


def _shoulder(case: Case, findings: Sequence[Finding]) -> Measured | Reason:
    """A radiograph's side is often assumed, so it only chooses between two shoulders."""
    if case.kind == "ct" or len(findings) > 1:
        findings = [each for each in findings if not case.side or each.side in (None, case.side)]
    if len(findings) != 1:
        return _WHICH if findings else NOT_FOUND
    return findings[0].reason if isinstance(findings[0], Declined) else findings[0]

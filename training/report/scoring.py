"""Measures labelled cases with each candidate, and scores what comes out."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from rich.progress import track

from pipelines.catalogue import possible_values
from pipelines.findings import Finding, Thresholds
from pipelines.models import Models
from training.report.ct import score_shoulder
from training.report.radiograph import score_radiograph
from training.report.scores import RATERS, STATED, Overlay, Reading, Score, as_served, shoulder_in
from training.sets.cases import Case, by_image


def score_cases(
    cases: Sequence[Case], candidates: Mapping[str, Models], thresholds: Thresholds
) -> Iterator[Score | Overlay]:
    for group in track(by_image(cases), "Measuring", transient=True):
        if group[0].kind == "ct":
            volume = group[0].read_volume()
            findings = {name: models.measure_ct(volume, thresholds) for name, models in candidates.items()}
            for case in (case for case in group if case.shoulders):
                yield from score_shoulder(case, volume, candidates, findings, thresholds)
        else:
            image = group[0].read_radiograph()
            findings = {name: models.measure_radiographs([image]) for name, models in candidates.items()}
            yield from score_radiograph(group[0], image, candidates, findings)
        for case in group:
            yield from _score_stated(case, findings)


def _score_stated(case: Case, findings: Mapping[str, Sequence[Finding]]) -> Iterator[Score]:
    """A radiograph's side is often assumed, so it only chooses between two shoulders."""
    truth, raters = {}, Reading(STATED, case, RATERS, case.group)
    for row, muscle in possible_values(case.kind):
        if numbers := [own[row.column(muscle)] for own in case.stated.values() if row.column(muscle) in own]:
            truth[row, muscle] = float(np.mean(numbers))
        for first, second in itertools.combinations(numbers, 2):
            yield from raters.numbers({(row, muscle): first}, {(row, muscle): second})
    for name, own in findings.items():
        finding = shoulder_in(own, case.side if case.kind == "ct" or len(own) > 1 else None)
        yield from Reading(STATED, case, as_served(name), case.group).values(finding, truth)

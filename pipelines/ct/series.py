"""A study's CT series, examined best first until each shoulder is measured."""

from collections.abc import Sequence

import numpy as np

from pipelines.ct.shoulders import Shoulders
from pipelines.dicom.instance import Instance
from pipelines.dicom.stack import Stack
from pipelines.dicom.volume import DamagedImagesError, read_volume
from pipelines.errors import InputError
from pipelines.findings import Finding, Points, Thresholds
from pipelines.images import Volume
from pipelines.limits import check_size
from pipelines.outcome import Measurer, Outcome, SlicesMissingError, verdict
from pipelines.routing import Choice, describe, rank_ct, reason_of, unseen

# A longer scan is first searched on some of its slices, and only the part round the shoulders is decoded.
LONG_SCAN_SLICES, LONG_SCAN_MM = 800, 600.0
_SEARCH_STEP_MM = 4.0
_SHOULDER_REACH_MM = 230.0


def measure_series(
    instances: Sequence[Instance], models: Measurer, thresholds: Thresholds, wait: bool, outcome: Outcome
) -> None:
    stacks, refusals = rank_ct(instances)
    shoulders = Shoulders()
    examined: list[tuple[Stack, list[Finding] | None]] = []
    for stack in stacks:
        if not shoulders.could_gain_from(stack):
            examined.append((stack, None))
            continue
        if wait and stack.grid.lacking.any():
            raise SlicesMissingError
        stack, found = _measure_stack(stack, models, thresholds, outcome)
        shoulders.add(stack, found)
        examined.append((stack, found))

    kept = shoulders.findings()
    for finding, stack in kept:
        outcome.findings.append(finding)
        known = outcome.sources.get(finding.source, [])
        outcome.sources[finding.source] = list(dict.fromkeys([*known, *stack.instances]))
    for rank, (stack, seen) in enumerate(examined, 1):
        used = any(source is stack for _, source in kept)
        reason = f"Ranked {rank} of {len(stacks)} ({describe(stack)}). {verdict(seen, used)}"
        outcome.choices.append(Choice(stack.series_uid, used, reason))
    outcome.choices += [Choice(refusal.source, False, refusal.reason) for refusal in refusals]
    if refusals and not stacks:
        refusal = max(refusals, key=lambda each: each.shows_shoulder)
        outcome.findings.append(refusal)
        outcome.sources[refusal.source] = [each for each in instances if each.series_uid == refusal.source]


def _measure_stack(
    stack: Stack, models: Measurer, thresholds: Thresholds, outcome: Outcome
) -> tuple[Stack, list[Finding]]:
    """A few damaged images count as missing slices: the stack that is returned lacks them."""
    try:
        check_size(*stack.middle.instance.shape, len(stack.slices))
        part = stack
        if _is_long(stack):
            part = stack.thinned(_SEARCH_STEP_MM)
            if len(notches_mm := models.find_notches(_read_intact(part, outcome))):
                part = stack.around(notches_mm, _SHOULDER_REACH_MM)
        volume = _read_intact(part, outcome)
    except InputError as error:
        return stack, [unseen("ct", stack.series_uid, stack.middle.tags, reason_of(error))]
    return _without_damaged(stack, outcome), models.measure_ct(volume, thresholds)


def read_around(stack: Stack, notch_mm: Points | None) -> Volume:
    """For a shoulder that is measured again."""
    is_part = notch_mm is not None and _is_long(stack)
    return _read_intact(
        stack.around(np.array([notch_mm]), _SHOULDER_REACH_MM) if is_part else stack, Outcome()
    )


def _is_long(stack: Stack) -> bool:
    return len(stack.slices) > LONG_SCAN_SLICES and stack.grid.distances_mm[-1] > LONG_SCAN_MM


def _read_intact(stack: Stack, outcome: Outcome) -> Volume:
    try:
        return read_volume(stack)
    except DamagedImagesError as error:
        outcome.unreadable |= {instance.path: cause for instance, cause in error.causes.items()}
        intact = _without_damaged(stack, outcome)
        if len(intact.slices) < 0.75 * len(stack.slices):
            raise
    return read_volume(intact)


def _without_damaged(stack: Stack, outcome: Outcome) -> Stack:
    if not outcome.unreadable:
        return stack
    return Stack([each for each in stack.slices if each.instance.path not in outcome.unreadable])

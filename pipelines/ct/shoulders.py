"""The best finding for each shoulder, as a study's CT series are examined one after another."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from pipelines.catalogue.ct import DEGENERATION
from pipelines.dicom.stack import Stack
from pipelines.findings import CuffFinding, Declined, Finding, Muscle, Side, injuries_of
from pipelines.routing import hinted_side

_OTHER_NOTCH_MM = 180.0  # an adult's two notches lie further apart than this


class Shoulders:
    def __init__(self) -> None:
        self._best: dict[Side, tuple[Finding, Stack]] = {}
        self._sideless: list[tuple[Declined, Stack]] = []

    def add(self, stack: Stack, findings: Iterable[Finding]) -> None:
        """A later series replaces an earlier one's finding only by showing an injury or measuring more."""
        for finding in findings:
            if isinstance(finding, Declined) and not (finding.side and finding.shows_shoulder):
                self._sideless.append((finding, stack))
                continue
            assert finding.side is not None
            if finding.side not in self._best or _worth(finding) > _worth(self._best[finding.side][0]):
                self._best[finding.side] = finding, stack

    def could_gain_from(self, stack: Stack) -> bool:
        """False if each shoulder that the stack can show has had all its muscles outlined."""
        done = [
            (finding, source)
            for finding, source in self._best.values()
            if isinstance(finding, CuffFinding) and len(finding.outlines) == len(Muscle)
        ]
        if len(done) < len(self._best) or not done:
            return True
        return len(done) == 1 and not _shows_only(stack, *done[0])

    def findings(self) -> list[tuple[Finding, Stack]]:
        """One for each shoulder. A series that was declined whole counts only if nothing else covers it."""
        kept = list(self._best.values())
        covered: set[Side | None] = {*self._best}
        for finding, stack in self._sideless:
            side = hinted_side(stack.middle.tags)
            is_other_side = bool(kept and side and side not in covered and None not in covered)
            # Beside one shoulder, a damaged series of the other side is taken for the other shoulder.
            is_implied = finding.reason.code == "unreadable" and not stack.middle.tags.text(
                "BodyPartExamined"
            )
            if (is_other_side and is_implied) or (finding.shows_shoulder and (is_other_side or not kept)):
                kept.append((replace(finding, shows_shoulder=True), stack))
                covered.add(side)
        return kept or [*self._sideless[:1]]


def _worth(finding: Finding) -> tuple[bool, int, int]:
    """A series that misses an injury measures more, and must not win by that."""
    if not isinstance(finding, CuffFinding):
        return bool(injuries_of(finding)), -1, -1
    with_ratios = sum(finding.number(DEGENERATION, muscle) is not None for muscle in Muscle)
    return bool(finding.injuries), len(finding.outlines), with_ratios


def _shows_only(stack: Stack, finding: CuffFinding, source: Stack) -> bool:
    """Whether `stack` is another reconstruction of the measured shoulder, too narrow to reach the other."""
    tags, measured = stack.middle.tags, source.middle.tags
    same_space = tags.text("FrameOfReferenceUID") == measured.text("FrameOfReferenceUID") != ""
    same_pass = tags.text("AcquisitionNumber") == measured.text("AcquisitionNumber") != ""
    if not same_space or not (same_pass or stack.middle.reconstruction.derived):
        return False
    if hinted_side(tags) not in (None, finding.side):
        return False
    notch = np.append(finding.frame.notch_mm, 1)
    index = np.linalg.solve(stack.to_patient, notch)[:3]
    corners = np.array(list(product(*((0, size - 1) for size in stack.shape), [1])))
    leftward_mm = corners @ stack.to_patient[0] - notch[0]
    reach_mm = leftward_mm.max() if finding.side == "R" else -leftward_mm.min()
    return bool((index >= 0).all() and (index < stack.shape).all() and reach_mm < _OTHER_NOTCH_MM)

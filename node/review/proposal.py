"""A finding as the node proposed it, and what it becomes under a reader's marks."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from node.review import stored
from node.review.ct import CtEditor
from node.review.editor import Editor
from node.review.marks import Marks
from node.review.questions import Ask, Question
from node.review.radiograph import RadiographEditor, with_verified_side
from node.storage.folder import key_of
from node.storage.private import write_whole
from pipelines.dicom.instance import looks_like_dicom, read_instance
from pipelines.dicom.radiograph import read_radiograph
from pipelines.errors import InputError
from pipelines.files import read_picture
from pipelines.findings import (
    INJURY_CODES,
    AngleFinding,
    Declined,
    Finding,
    Kind,
    Reason,
    Review,
    as_declined,
)
from pipelines.images import Radiograph
from pipelines.radiograph.best_view import choose_views

UNMARKED = "Set the marks, or reject the image if it cannot be measured."
# Why a CT may be declined although its scan is fit to be measured.
_OPEN_TO_GUIDANCE = ("poor_fit", "no_shoulder", "no_outline", "scan_edge", *INJURY_CODES)
# How many of the findings that were measured again stay on the disk, beside that of the last verdict.
_DRAFTS = 4
_EDITORS: Mapping[Kind, Editor] = {"ct": CtEditor(), "radiograph": RadiographEditor()}


@dataclass(frozen=True)
class Proposal:
    """`file` holds the finding, and `images` are the files behind it. `ask` reaches the worker.

    `changes` are the last reader's. To a `blind` reader it proposes nothing but the side.
    """

    id: str
    file: Path
    images: Sequence[Path]
    ask: Ask
    changes: Marks
    blind: bool = False

    @property
    def finding(self) -> Finding:
        return _finding(self.file)

    @property
    def radiograph(self) -> Radiograph:
        if not (self.images and self.images[0].is_file()):
            raise InputError("The radiograph is no longer where it was when it was measured.")
        return _radiograph(self.images[0], self.images[0].stat().st_mtime_ns)

    @property
    def editor(self) -> Editor:
        return _EDITORS[self.finding.kind]

    @property
    def can_measure_again(self) -> bool:
        finding = self.finding
        is_open = not isinstance(finding, Declined) or finding.reason.code in _OPEN_TO_GUIDANCE
        return finding.kind == "ct" and is_open

    def ask_worker(self, guidance: Marks | None) -> bytes:
        """The node may have another working directory than the command that asks."""
        images = tuple(each.absolute() for each in self.images)
        return self.ask(Question(proposal=self.file.absolute(), images=images, guidance=guidance))

    def base(self, marks: Marks) -> Finding:
        """What the networks make of a CT with this section, arm and overruling. Shapes change that."""
        if self.finding.kind != "ct" or not marks.guidance.touched:
            return self.finding
        if not (file := self._file_for(marks)).exists():
            self._check_guidance(marks)
            answer = self.ask_worker(marks.guidance)
            signed = self._file_for(self.changes)
            with _storing:
                drafts = set(self.file.parent.glob(f"{self.file.stem}-again-*")) - {signed}
                for draft in sorted(drafts, key=os.path.getmtime)[:-_DRAFTS]:
                    draft.unlink()
                write_whole(file, answer)
        return _finding(file)

    def proposed(self, marks: Marks) -> Marks:
        """The node's own marks, under the guidance in `marks`."""
        base = self.base(marks)
        shapes = {} if self.blind else self.editor.shapes(base)
        return Marks.of(shapes, base.side)

    def marks_with(self, changes: Marks) -> Marks:
        return self.proposed(changes).changed(changes)

    def changes_in(self, marks: Marks) -> Marks:
        return marks.changes_from(self.proposed(marks))

    @property
    def marks(self) -> Marks:
        return self.marks_with(self.changes)

    def with_room(self, marks: Marks, before: Marks) -> Marks:
        """The marks once their neighbours have given way to those that have moved since `before`."""
        self._check_shapes(marks)
        shapes = self.editor.giving_way(self.base(marks), marks, before)
        return marks.but(shapes=marks.shapes | Marks.of(shapes).shapes)

    def measured(self, marks: Marks) -> Finding:
        """Raises `InputError` with what the reader has still to do, if the marks cannot be measured."""
        self._check_shapes(marks)
        changes = self.changes_in(marks)
        if self.blind and not (marks.shapes or marks.view):
            raise InputError(UNMARKED)
        if not changes.touched:
            return self.finding
        # A blind reader's finding keeps none of the node's marks, and none of the numbers read from them.
        keys = [tool.key for tool in self.editor.tools(self.base(marks))] if self.blind else changes.shapes
        finding = self.editor.corrected(
            self, marks, {key: np.array(marks.shapes.get(key, [])) for key in keys}
        )
        if self.blind and not isinstance(finding, Declined):
            own = (each for each in finding.values if each.reason or self.editor.is_read_from_marks(each))
            return replace(finding, values=tuple(own), cautions=())
        return finding

    def reviewed(self, marks: Marks, by: str, at: datetime) -> Finding:
        """The finding with this reader's verdict."""
        automatic = self.finding
        if marks.rejected:
            self._check_shapes(marks)
            if marks.rejected == self.changes.rejected and marks != self.marks:
                raise InputError("The finding is rejected. Restore it, or your changes would not count.")
            reason = Reason("rejected", f"Rejected on review: {marks.rejected}")
            review = Review("rejected", by, at, automatic=automatic.values, reason=marks.rejected)
            declined = replace(as_declined(automatic, reason), review=review)
            # A reader may have found a shoulder where the node saw none.
            return replace(declined, shows_shoulder=True) if marks.shapes else declined
        finding = self.measured(marks)
        if finding is automatic:
            review = Review("accepted", by, at)
            if isinstance(finding, AngleFinding):
                finding = with_verified_side(finding, automatic, finding.side)
        else:
            replaced = (each for each in automatic.values if not any(each is own for own in finding.values))
            review = Review("corrected", by, at, automatic=tuple(replaced))
        return replace(finding, review=review)

    def with_picture(self, finding: Finding) -> Finding:
        """A stored finding has no radiograph in it, which takes up to 40 MB."""
        if not isinstance(finding, AngleFinding):
            return finding
        pixels = self.radiograph.pixels
        return replace(finding, picture=1 - pixels if finding.inverted else pixels)

    def _file_for(self, marks: Marks) -> Path:
        key = key_of(_checksum(self.file, self.file.stat().st_mtime_ns), marks.guidance.model_dump_json())
        return self.file.with_stem(f"{self.file.stem}-again-{key}")

    def _check_guidance(self, marks: Marks) -> None:
        if not self.can_measure_again:
            raise InputError(f"This shoulder cannot be measured again. {self.finding.reason or ''}".strip())
        if "oblique" in marks.overruled:
            raise InputError("Only a radiograph can be a true AP view.")
        if frame := marks.section and marks.section.frame:
            points_outward = frame.lateral[0] * (-1 if frame.side == "R" else 1) > 0
            if self.finding.side not in (None, frame.side) or not points_outward or frame.superior[2] < 0:
                raise InputError(
                    "The section's axes do not fit this shoulder: one of them points the wrong way."
                )

    def _check_shapes(self, marks: Marks) -> None:
        tools = {tool.key: tool for tool in self.editor.tools(self.base(marks))}
        for key, points in marks.shapes.items():
            if key not in tools:
                raise InputError(f"This finding has no mark {key!r}.")
            is_whole = len(points) >= 3 if tools[key].outline else len(points) == 1
            if not is_whole or len(points[0]) != (3 if tools[key].step and not tools[key].outline else 2):
                raise InputError("A landmark is one point, and an outline has three or more.")


def chosen_together(
    proposals: Sequence[Proposal], marks: Mapping[str, Marks], by: str, at: datetime
) -> list[tuple[Finding, bool]]:
    """Each finding with its verdict, and whether it is in the report: the best views are chosen again."""
    findings = [each.reviewed(marks[each.id], by, at) for each in proposals]
    # A view can be named without giving a number.
    is_corrected = any(
        finding.review and finding.review.verdict == "corrected" and not marks[each.id].view
        for each, finding in zip(proposals, findings, strict=True)
    )
    if is_corrected and all(value.number is None for each in findings for value in each.values):
        raise InputError("This correction leaves no number. Set the marks, or reject the finding.")
    if any(each.blind for each in proposals):
        return [(each, False) for each in findings]  # Each image is read for itself, and nothing is sent.
    return choose_views(findings)


def reviewed_together(
    proposals: Sequence[Proposal], marks: Mapping[str, Marks], by: str, at: datetime
) -> list[Finding]:
    """Ready for their results to be made."""
    chosen = zip(proposals, chosen_together(proposals, marks, by, at), strict=True)
    return [proposal.with_picture(finding) if is_sent else finding for proposal, (finding, is_sent) in chosen]


# A drag asks for the same finding many times a second. A stored finding never changes.
_finding = lru_cache(8)(stored.load)
_storing = threading.Lock()


@lru_cache(8)
def _checksum(path: Path, _modified_ns: int) -> str:
    """A later run may give a proposal's name to another patient's finding."""
    return sha256(path.read_bytes()).hexdigest()


@lru_cache(2)
def _radiograph(path: Path, _modified_ns: int) -> Radiograph:
    return read_radiograph(read_instance(path)) if looks_like_dicom(path) else read_picture(path)

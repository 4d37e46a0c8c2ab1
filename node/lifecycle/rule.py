"""The rule: from a study's facts, its state and the results that should be live. It changes nothing.

1. An image is in force until the PACS replaces, corrects or rejects it.
2. A finding, and a verdict on it, hold while the images behind them are in force.
3. While a verdict holds, only its verified results are live. Otherwise the automatic ones are, while all of
   their findings hold. What has been withdrawn, or rejected by the PACS, is never live again.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from node.analysis.stored_finding import StoredFinding
from node.records.tables import (
    NOTE,
    Fault,
    Progress,
    Result,
    StoredExam,
    StoredInstance,
    StoredProposal,
    StoredReview,
    Study,
    StudyState,
    without_side,
)
from node.review.doubts import doubts
from node.text import person_name, sentences
from sr_templates.kinds import RejectionTitle
from sr_templates.withdrawal import Grounds

CORRECTED_SINCE = "The images or the patient have been corrected since the review."
_SAFETY = RejectionTitle.PATIENT_SAFETY
_WRONG_SIDE_OR_PATIENT = re.compile(
    r"\b(wrong|incorrect|another|other) (side|patient|shoulder|laterality)\b"
    r"|\b(side|patient|laterality) is (wrong|incorrect)\b|\b(swapped|mixed up)\b",
    re.IGNORECASE,
)
_UNFINISHED: dict[str, StudyState] = {
    Progress.DUE: StudyState.WAITING,
    Progress.RUNNING: StudyState.MEASURING,
    Progress.FAILED: StudyState.FAILED,
    Progress.DISCARDED: StudyState.DISCARDED,
}


@dataclass(frozen=True)
class ExamRuling:
    """`proposals` and `verdicts` are those that hold. `grounds` are for withdrawing what is not `live`.

    A `waiting` exam is on the worklist, with its `doubt`. A `held` one has results that only a reader can
    release.
    """

    proposals: list[StoredProposal]
    verdicts: list[StoredReview]
    findings: list[StoredFinding]
    live: list[Result]
    grounds: Grounds
    waiting: bool
    held: bool
    doubt: str


@dataclass(frozen=True)
class Ruling:
    state: StudyState
    reason: str
    exams: dict[str, ExamRuling]


def rule(study: Study) -> Ruling:
    # A sender may open an association for each slice, so the rows are read only if a finding rests on them.
    fingerprints = {each.fingerprint for each in in_force(study)} if study.exams else set()
    exams = {exam.kind: _exam(study, exam, fingerprints) for exam in study.exams}
    return Ruling(*_state(study, list(exams.values())), exams)


def in_force(study: Study) -> list[StoredInstance]:
    """Only the newest copy of an image counts. A radiograph sent as both sides has the last one sent."""
    copies = [each for each in study.instances if not each.rejected and each.kind != NOTE]
    newest = {each.pixels: each for each in sorted(copies, key=lambda each: each.received_at)}
    copies = [each for each in copies if newest[each.pixels] is each]
    # Copies with UIDs of their own keep their first order, however often the study is sent.
    sided = [each for each in copies if each.kind != "ct" and each.laterality and each.pixel_checksum]
    last_side = {each.pixel_checksum: each.laterality for each in sided}
    other_side = {each for each in sided if each.laterality != last_side[each.pixel_checksum]}
    return [each for each in copies if not each.superseded and each not in other_side]


def _state(study: Study, exams: Sequence[ExamRuling]) -> tuple[StudyState, str]:
    conflicts = sentences(
        f"Study {each.rival_id} has the same images under another patient or study. {each.doubt}"
        for each in study.conflicts
        if each.doubt
    )
    if study.transfers:
        return StudyState.RECEIVING, conflicts
    if conflicts:
        next_step = "Nothing is sent until you run `shoulder-node choose` with the number of the right study."
        return StudyState.CONFLICT, f"{conflicts} {next_step}"
    if study.progress in _UNFINISHED:
        return _UNFINISHED[study.progress], study.remark
    findings = [finding for each in exams for finding in each.findings]
    if not (shoulders := [each for each in findings if each.shows_shoulder]):
        if is_taken_back(study):
            return StudyState.WITHDRAWN, "The PACS has corrected or rejected its images."
        return StudyState.NO_SHOULDER, sentences(each.reason for each in findings) or study.remark
    issued = {uid for exam in study.exams for uid in exam.verified or exam.automatic}
    is_rejected = any(each.rejected for each in study.results if each.sop_instance_uid in issued)
    if is_rejected and not any(each.live or each.held for each in exams):
        return StudyState.WITHDRAWN, "The PACS has rejected its results."
    if all(each.status == "declined" for each in shoulders):
        return StudyState.DECLINED, sentences([*(each.reason for each in shoulders), study.remark])
    return StudyState.MEASURED, study.remark


def is_taken_back(study: Study) -> bool:
    return any(each.superseded or each.rejected for each in study.instances)


def _exam(study: Study, exam: StoredExam, in_force: set[str]) -> ExamRuling:
    verdicts, proposals = study.verdicts(exam.kind), study.proposals_of(exam.kind)
    reviewed = {image for each in verdicts if each.reviewed.shows_shoulder for image in each.images}
    measured = {image for each in proposals if each.automatic.shows_shoulder for image in each.images}
    lost = (reviewed | measured) - in_force

    if verdicts and lost.isdisjoint(reviewed):
        proposals, uids = [each for each in proposals if lost.isdisjoint(each.images)], exam.verified
    else:
        verdicts, proposals, uids = ([], [], []) if lost else ([], proposals, exam.automatic)
    results = [each for each in study.results if each.sop_instance_uid in uids]
    signed = {each.source for each in verdicts}
    unsigned = [each.automatic for each in proposals if each.automatic.source not in signed]

    can_be_opened = any(each.name and each.automatic.shows_shoulder for each in proposals)
    if verdicts:
        doubt = _why_to_sign_again(exam, proposals, verdicts, results) if can_be_opened else ""
        waiting = held = bool(doubt)
    else:
        doubt = CORRECTED_SINCE if study.was_reviewed(exam.kind) else exam_doubts(unsigned)
        waiting, held = can_be_opened, can_be_opened and bool(exam.withheld)
    return ExamRuling(
        proposals,
        verdicts,
        [*(each.reviewed for each in verdicts), *unsigned],
        _live(results),
        _grounds(study, lost, results, verdicts, has_findings=bool(reviewed or measured)),
        waiting,
        held,
        doubt if waiting else "",
    )


def exam_doubts(findings: Sequence[StoredFinding]) -> str:
    return sentences(doubts(each, findings) for each in findings)


def _live(results: Sequence[Result]) -> list[Result]:
    """The PACS may reject a single object. The whole set ends if the PACS is then left without the report."""
    reports = [each for each in results if each.report]
    has_report = any(to.offered for each in reports if not each.rejected for to in each.deliveries)
    if any(each.rejected for each in results) and not has_report:
        return []
    return [each for each in results if not each.rejected and not each.withdrawn_at]


def _why_to_sign_again(
    exam: StoredExam,
    proposals: Sequence[StoredProposal],
    verdicts: Sequence[StoredReview],
    verified: Sequence[Result],
) -> str:
    if any(each.automatic.status != "declined" and not has_seen(verdicts, each) for each in proposals):
        return "New images have arrived since the review."
    if any(each.report and exam.order and each.report.get("order") != exam.order for each in verified):
        return "The accession number has been corrected since the review."
    if any(to.fault == Fault.DAMAGED for each in verified for to in each.deliveries):
        return "A verified result was damaged or deleted before it was delivered."
    if any(each.withdrawn_at for each in verified) and not any(each.rejected for each in verified):
        return "The PACS has taken back its rejection of the verified results."
    return ""


def has_seen(verdicts: Sequence[StoredReview], proposal: StoredProposal) -> bool:
    """Whether it comes from the reviewed images, or from those and further slices that change no number."""
    images = set(proposal.images)
    return any(
        images == set(each.images)
        or (images.issuperset(each.images) and as_shown(each.automatic) == as_shown(proposal.automatic))
        for each in verdicts
        if each.source == proposal.automatic.source
    )


def as_shown(finding: StoredFinding) -> list[Any]:
    return [finding.source, finding.side, *((each.column, each.text) for each in finding.values)]


def _grounds(
    study: Study,
    lost: set[str],
    results: Sequence[Result],
    verdicts: Sequence[StoredReview],
    has_findings: bool,
) -> Grounds:
    pixels = set(map(without_side, lost))
    copies = [each for each in study.instances if each.pixels in pixels or not has_findings]
    if title := next((each.rejected for each in copies if each.rejected), ""):
        return Grounds("They were made from images that have since been rejected.", RejectionTitle(title))
    if any(each.superseded for each in copies):
        return Grounds("They were made from images whose patient or study has since been corrected.", _SAFETY)
    if lost and copies:
        return Grounds("They were made from images whose side has since been corrected.", _SAFETY)
    if lost:
        return Grounds("They were made from images that have since been replaced.")
    if title := next((each.rejected for each in results if each.rejected), ""):
        return Grounds("The PACS has rejected them.", RejectionTitle(title))
    if not verdicts:
        return Grounds("The study has been measured again, and they no longer apply.")
    is_misfiled = any(
        each.changes.get("side") or _WRONG_SIDE_OR_PATIENT.search(each.reason) for each in verdicts
    )
    by, title = verdicts[0].by, _SAFETY if is_misfiled else RejectionTitle.QUALITY
    if results:
        return Grounds("Results that a reader has verified take their place.", title)
    reasons = "; ".join(dict.fromkeys(each.reason for each in verdicts if each.reason))
    return Grounds(f"{person_name(by)} rejected them on review: {reasons}", title, by)

"""Storing what the worker has found. The rule then decides what is sent."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from node.analysis.stored_finding import StoredFinding
from node.lifecycle import files
from node.lifecycle.reconcile import reconcile
from node.lifecycle.rule import as_shown, exam_doubts, has_seen, in_force
from node.lifecycle.unchanged import contexts, is_recomputed
from node.records import audit
from node.records.tables import (
    DeliveryState,
    Progress,
    Result,
    StoredExam,
    StoredProposal,
    StoredReview,
    Study,
    without_side,
)
from node.site import Site
from node.text import counted, sentences
from node.work.job import Failure, JobOutcome, WrittenResult
from pipelines import __version__
from pipelines.findings import KIND_NAMES
from sr_templates.history import IssuedReport

_ONLY_A_PART = (
    "The earlier report rests on images that the node has deleted, and a part of the study cannot replace it."
    " Send or pull the whole study again."
)


def store_outcome(site: Site, session: Session, study: Study, outcome: JobOutcome | Failure) -> None:
    """All in the caller's transaction, so that after a crash a study has its whole result set or none."""
    study.finished_at = time.time()
    failure = outcome.reason if isinstance(outcome, Failure) else _store(site, session, study, outcome)
    study.progress, study.remark = (Progress.FAILED, failure) if failure else (Progress.DONE, study.remark)
    sent_before = {each for each in study.results if each.current}
    reconcile(site, session, study)
    if failure:
        audit.record(session, "failed", failure, study=study)
        return
    new = [each for each in study.results if each.current and each not in sent_before]
    queued = sum(to.state == DeliveryState.PENDING for each in new for to in each.deliveries)
    summary = (
        f"Made {counted(len(new), 'result')}; {queued} in the outbox." if new else "Nothing new to send."
    )
    detail = {"results": {each.sop_instance_uid: each.kind for each in new}, "seconds": study.seconds}
    audit.record(session, "finished", summary, study=study, detail=detail)


def issued_reports(study: Study) -> list[IssuedReport]:
    """Oldest first, for `build_results`."""
    withdrawn = frozenset(result.sop_instance_uid for result in study.results if result.withdrawn_at)
    return [
        replace(IssuedReport(**each.report), withdrawn=withdrawn) for each in study.results if each.report
    ]


def store_results(site: Site, study: Study, written: Sequence[WrittenResult]) -> list[str]:
    """Returns their UIDs. A result that is known keeps its file, unless that is damaged or gone."""
    known, targets = {each.sop_instance_uid: each for each in study.results}, {}
    for each, context in zip(written, contexts(study, written), strict=True):
        if not (result := known.get(each.sop_instance_uid)):
            result = Result(
                sop_instance_uid=each.sop_instance_uid,
                series_uid=each.series_uid,
                kind=each.kind,
                has_numbers=each.has_numbers,
                created_at=time.time(),
                report=asdict(each.report) if each.report else None,
            )
            study.results.append(result)
        if each.sop_instance_uid not in known or result.deleted or not files.is_intact(site, result):
            targets[each.path] = files.result_file(site, result)
            result.checksum, result.deleted, result.current = each.checksum, False, False
        result.modality, result.context = each.modality, context
    files.put_in_place(site, study, targets)
    return [each.sop_instance_uid for each in written]


def subject_of(finding: StoredFinding) -> str:
    side = {"L": ", left", "R": ", right"}.get(finding.side or "", "")
    return f"{'CT' if finding.kind == 'ct' else 'Radiograph'} {finding.source}{side}"


def _store(site: Site, session: Session, study: Study, outcome: JobOutcome) -> str:
    """Returns why the study has failed, if it has."""
    used = [choice for choice in outcome.choices if choice["used"]]
    routing = sentences(choice["reason"] for choice in used or outcome.choices)
    summary = f"Chose {len(used)} of {counted(len(outcome.choices), 'input')}. {routing}".strip()
    audit.record(session, "routed", summary, study=study, detail={"choices": outcome.choices})

    deleted = {each.fingerprint for each in in_force(study) if each.deleted}
    earlier: list[StoredProposal | StoredReview] = [
        *study.proposals,
        *(each for each in study.reviews if each.current),
    ]
    incomplete = {each.automatic.source for each in earlier if deleted.intersection(each.images)}
    kinds = {each.finding.kind for each in outcome.proposals} | {each.kind for each in study.exams}
    failure = ""
    for kind in KIND_NAMES:
        findings = [each for each in study.findings if each.kind == kind and each.shows_shoulder]
        unseen = [each for each in findings if each.source in incomplete]
        has_results = any(each.modality == kind for each in outcome.results)
        if has_results and any(each.status != "declined" for each in unseen):
            failure = _ONLY_A_PART
        elif (has_results or not unseen) and kind in kinds:
            _store_exam(site, session, study, study.exam(kind), outcome)

    study.seconds = outcome.seconds
    unreadable = sentences(f"An image cannot be read: {each}" for each in outcome.unreadable)
    has_shoulder = any(each.automatic.shows_shoulder for each in study.proposals)
    study.remark = unreadable if has_shoulder else routing
    return failure or ("" if has_shoulder else unreadable)


def _store_exam(site: Site, session: Session, study: Study, exam: StoredExam, outcome: JobOutcome) -> None:
    earlier, verdicts = study.proposals_of(exam.kind), study.verdicts(exam.kind)
    written = [each for each in outcome.results if each.modality == exam.kind]
    paths = _proposals_in(site, study, exam.kind, outcome)
    new = list(paths)
    for proposal in new:
        finding = proposal.automatic
        models = ", ".join(f"{name} {version}" for name, version in finding.models.items())
        words = f"measured by {models}." if finding.status == "measured" else finding.reason
        detail = finding.as_json() | {"software": __version__}
        audit.record(session, finding.status, f"{subject_of(finding)}: {words}", study=study, detail=detail)
        if study.was_reviewed(exam.kind):
            proposal.changes = _last_marks(session, proposal, new)

    if verdicts and new:
        new = _as_reviewed(site, study, new, earlier, verdicts)
        exam.order = next((each.report.order for each in written if each.report), "")
        summary = f"{KIND_NAMES[exam.kind]}: measured again, and the verdict of {verdicts[0].by} stands."
        audit.record(session, "kept", summary, study=study)
    elif not verdicts:
        _release_or_withhold(site, study, exam, earlier, new, written)
    targets = {}
    for proposal in new:
        # An unchanged finding keeps its name, so that a page that is open stays valid.
        same = (
            each for each in earlier if (each.automatic, each.images) == (proposal.automatic, proposal.images)
        )
        if path := paths.get(proposal):
            proposal.name = next((each.name for each in same), "") or uuid.uuid4().hex
            targets[path] = site.folder.proposal(study.key, proposal.name)
    files.put_in_place(site, study, targets)
    study.proposals = [*(each for each in study.proposals if each not in earlier), *new]


def _proposals_in(
    site: Site, study: Study, kind: str, outcome: JobOutcome
) -> dict[StoredProposal, Path | None]:
    """A finding that names no files may rest on any of the images."""
    images = {files.image_file(site, each).name: each.fingerprint for each in files.to_measure(study)}
    return {
        StoredProposal(
            kind=kind,
            name="",
            automatic=each.finding,
            images=[images[name] for name in each.files or images],
            changes={},
        ): each.path
        for each in outcome.proposals
        if each.finding.kind == kind
    }


def _release_or_withhold(
    site: Site,
    study: Study,
    exam: StoredExam,
    earlier: Sequence[StoredProposal],
    new: Sequence[StoredProposal],
    written: Sequence[WrittenResult],
) -> None:
    """After a reader's verdict, only a reader releases further results."""
    stored = [each for each in study.results if each.sop_instance_uid in exam.automatic]
    findings, hold = [each.automatic for each in new], site.settings.review.hold
    # The PACS's rejection of results holds until the images change.
    if any(each.rejected for each in stored) and _images(earlier) == _images(new):
        return
    if is_recomputed(study, stored, written, earlier, new):
        # Keep the stored findings, so that they match the results in the PACS.
        for proposal, finding in zip(new, [each.automatic for each in earlier], strict=True):
            proposal.automatic = finding
        return
    is_held = hold == "always" or (hold == "doubtful" and bool(exam_doubts(findings)))
    must_wait = is_held or study.was_reviewed(exam.kind)
    exam.withheld = must_wait and any(each.sop_instance_uid not in exam.automatic for each in written)
    numbers = [as_shown(each.automatic) for each in earlier if each.automatic.status != "declined"]
    if not exam.withheld:
        exam.automatic = store_results(site, study, written)
    elif not numbers or any(each not in map(as_shown, findings) for each in numbers):
        # While their successors wait, only results that are still true stay.
        exam.automatic = []


def _as_reviewed(
    site: Site,
    study: Study,
    new: Sequence[StoredProposal],
    earlier: Sequence[StoredProposal],
    verdicts: Sequence[StoredReview],
) -> list[StoredProposal]:
    """A new model's proposal does not replace the one that the reader saw, while its file is there."""
    kept = []
    for source in dict.fromkeys(each.automatic.source for each in new):
        own, seen = ([each for each in rows if each.automatic.source == source] for rows in (new, earlier))
        has_files = all(site.folder.proposal(study.key, each.name).exists() for each in seen)
        is_changed = [each.automatic for each in own] != [each.automatic for each in seen]
        is_seen = all(has_seen(verdicts, each) for each in (*own, *seen))
        kept += seen if seen and has_files and is_changed and is_seen else own
    return kept


def _last_marks(session: Session, proposal: StoredProposal, exam: Sequence[StoredProposal]) -> dict[str, Any]:
    """The last reader's marks on these very pixels, perhaps under a patient or side since corrected."""
    finding, pixels = proposal.automatic, set(map(without_side, proposal.images))
    # On a radiograph of one shoulder, the marks hold whichever side its tag gives.
    is_alone = finding.kind != "ct" and sum(each.automatic.source == finding.source for each in exam) == 1
    reviews = select(StoredReview).filter_by(source=finding.source).order_by(StoredReview.id.desc())
    for review in session.scalars(reviews):
        same_side = review.automatic.side == finding.side
        if (same_side or is_alone) and review.images and pixels.issuperset(map(without_side, review.images)):
            has_no_section = finding.kind == "ct" and finding.status == "declined"
            return {} if has_no_section else review.changes | ({} if same_side else {"side": None})
    return {}


def _images(proposals: Sequence[StoredProposal]) -> set[str]:
    return {image for each in proposals for image in each.images}

"""The review of a node's studies. An exam's key is the study's number and the modality, such as `12-ct`."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from node.analysis.findings_json import entry_of
from node.lifecycle import files, training
from node.lifecycle.measured import issued_reports, store_results, subject_of
from node.lifecycle.progress import check_stored, find_study
from node.lifecycle.reconcile import reconcile
from node.records import audit
from node.records.database import after_commit
from node.records.tables import COMPLETED, StoredExam, StoredProposal, StoredReview, Study
from node.review.exam import Exam, Exams, Heading, Worklist, WorklistItem, described, verdict_of
from node.review.marks import Marks
from node.review.proposal import Proposal, reviewed_together
from node.review.questions import Ask
from node.site import Site
from node.storage import slots
from node.text import counted, person_name, sentences
from node.work.job import WrittenResult, reader_for, write_results
from pipelines.errors import InputError
from pipelines.findings import KIND_NAMES, Declined, Finding


@dataclass(frozen=True)
class NodeExams(Exams):
    """`reader` is named in the reports, and `actor` in the audit log."""

    site: Site
    reader: str
    actor: str
    ask: Ask

    def worklist(self) -> Worklist:
        waiting = select(StoredExam).join(Study).where(StoredExam.waiting, Study.state.in_(COMPLETED))
        order = (StoredExam.doubt == "", StoredExam.held.desc(), StoredExam.study_id, StoredExam.kind)
        latest = select(StoredReview.study_id, StoredReview.kind).order_by(StoredReview.id.desc())
        with self.site.database.reading() as session:
            first = session.scalars(waiting.order_by(*order).limit(self.WORKLIST_ROWS)).all()
            reviewed = dict.fromkeys(session.execute(latest.limit(10 * self.REVIEWED_ROWS)).all())
            return Worklist(
                [_waiting_item(session, each) for each in first],
                session.scalar(select(func.count()).select_from(waiting.subquery())) or 0,
                [
                    _item(verdicts[0].study, kind, _described(verdicts))
                    for number, kind in list(reviewed)[: self.REVIEWED_ROWS]
                    if (verdicts := session.get_one(Study, number).verdicts(kind))
                ],
            )

    def open(self, key: str) -> Exam:
        """With only a number, the study's first modality that waits."""
        with self.site.database.reading() as session:
            return self._exam(*_find(session, key))

    def open_all(self, number: int) -> list[Exam]:
        """Each modality that shows a shoulder."""
        with self.site.database.reading() as session:
            study, _ = _find(session, str(number))
            kinds = dict.fromkeys(each.kind for each in study.findings if each.shows_shoulder)
            if not kinds:
                raise InputError(f"Study {number} has no results, because it shows no shoulder.")
            return [self._exam(*_find(session, f"{number}-{kind}")) for kind in kinds]

    def note_view(self, summary: str, key: str | None = None) -> None:
        with self.site.database.writing() as session:
            study = find_study(session, int(key.partition("-")[0])) if key else None
            audit.record(session, "viewed", summary, study=study, actor=self.actor)

    def sign(self, exam: Exam, marks: Mapping[str, Marks]) -> str:
        now, subject = datetime.now(), _subject(exam)
        changes = [each.changes_in(marks[each.id]) for each in exam.proposals]
        findings = reviewed_together(exam.proposals, marks, self.reader, now)
        verdict = verdict_of([each.review.verdict for each in findings if each.review])
        scratch = self.site.folder.scratch()
        try:
            # Making the results takes a second, and the listener must not wait for that.
            with self.site.database.reading() as session:
                study, rows = self._unchanged(session, exam)
                if self._is_repeat(study, rows, changes):
                    return f"{subject}: nothing has changed since your verdict."
                written = self._results(study, rows, findings, scratch)
            with self.site.database.writing() as session:
                study, rows = self._unchanged(session, exam)
                self._record(session, study, rows, findings, changes, now)
                stored = study.exam(rows[0].kind)
                stored.verified, stored.automatic = store_results(self.site, study, written), []
                stored.withheld, stored.order = False, ""
                reconcile(self.site, session, study, self.actor)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        outcome = f"Issued {counted(len(written), 'verified result')}." if written else "No result stands."
        return f"{subject}: {verdict}. {outcome}"

    def _exam(self, study: Study, rows: Sequence[StoredProposal]) -> Exam:
        kind = rows[0].kind
        stored, verdicts = study.exam(kind), study.verdicts(kind)
        proposals = [
            Proposal(
                row.name,
                self.site.folder.proposal(study.key, row.name),
                files.images_behind(self.site, study, row),
                self.ask,
                Marks.model_validate(row.changes),
            )
            for row in rows
        ]
        notices = [_described(verdicts)] if verdicts else []
        doubt = stored.doubt
        for row in rows:
            doubt = doubt.replace(row.automatic.reason, "").strip()  # The panel gives it already.
        hold = "These results are held until you give a verdict." if stored.held else ""
        notices += filter(None, [sentences([hold, doubt])])
        version = " ".join([*(str(each.id) for each in verdicts), *(row.name for row in rows)])
        return Exam(f"{study.id}-{kind}", _heading(study), proposals, version, notices)

    def _unchanged(self, session: Session, exam: Exam) -> tuple[Study, Sequence[StoredProposal]]:
        study, rows = _find(session, exam.key)
        self._exam(study, rows).check_version(exam.version)
        return study, rows

    def _is_repeat(self, study: Study, rows: Sequence[StoredProposal], changes: Sequence[Marks]) -> bool:
        """Whether this reader has given this very verdict, and its results still stand."""
        stored = study.exam(rows[0].kind)
        given = [(each.by, Marks.model_validate(each.changes)) for each in study.verdicts(stored.kind)]
        results = (each for each in study.results if each.sop_instance_uid in stored.verified)
        return (
            given == [(self.reader, each) for each in changes]
            and not stored.waiting
            and all(each.current and files.is_intact(self.site, each) for each in results)
        )

    def _results(
        self, study: Study, rows: Sequence[StoredProposal], findings: Sequence[Finding], folder: Path
    ) -> list[WrittenResult]:
        """Empty where a rejection leaves no number."""
        from sr_templates.results import build_results

        is_rejected = any(each.review and each.review.reason for each in findings)
        if is_rejected and all(isinstance(each, Declined) for each in findings):
            return []
        read = reader_for(files.files_to_measure(self.site, study))
        images = {row.automatic.source: files.images_behind(self.site, study, row) for row in rows}
        if not all(slots.is_intact(path) for paths in images.values() for path in paths):
            raise InputError(f"An image of study {study.id} is missing or damaged. Send or pull it again.")
        sources = {source: [read(path) for path in paths] for source, paths in images.items()}
        return write_results(build_results(findings, sources, issued_reports(study)), folder)

    def _record(
        self,
        session: Session,
        study: Study,
        rows: Sequence[StoredProposal],
        findings: Sequence[Finding],
        changes: Sequence[Marks],
        now: datetime,
    ) -> None:
        kind = rows[0].kind
        for earlier in study.verdicts(kind):
            earlier.current = False
        for row, finding, change in zip(rows, findings, changes, strict=True):
            assert finding.review
            whole = entry_of(finding)
            entry = whole.without_outlines().changed(acquisition=row.automatic.acquisition)
            row.changes = change.model_dump(mode="json")
            study.reviews.append(
                StoredReview(
                    kind=kind,
                    source=finding.source,
                    side=finding.side,
                    verdict=finding.review.verdict,
                    by=self.reader,
                    at=now.timestamp(),
                    reason=change.rejected,
                    touched=change.touched and not change.rejected,
                    changes=row.changes,
                    images=row.images,
                    automatic=row.automatic,
                    reviewed=entry,
                )
            )
            summary = f"{subject_of(entry)}: {finding.review.verdict} by {self.reader}."
            detail = entry.as_json() | {"moved": list(change.shapes)}
            action = f"{finding.review.verdict}_on_review"
            audit.record(session, action, summary, study=study, actor=self.actor, detail=detail)
            images = files.images_behind(self.site, study, row)
            after_commit(session, partial(training.keep, self.site, study.key, row, whole, images))


def _find(session: Session, key: str) -> tuple[Study, Sequence[StoredProposal]]:
    number, _, kind = key.partition("-")
    if not re.fullmatch(r"[0-9]{1,19}", number):
        raise InputError(f"There is no study {number or key}.")
    study = find_study(session, int(number))
    check_stored(study)
    if study.state not in COMPLETED:
        raise InputError(
            f"Study {number} cannot be reviewed while its state is {study.state}. {study.reason}".strip()
        )
    kinds = [each.kind for each in study.proposals if each.name]
    if study.findings and not kinds:
        raise InputError(
            f"Study {number} has to be measured again before a review: use retry, or send it again."
        )
    kind = kind or min(kinds, key=lambda each: not study.exam(each).waiting, default="")
    if kind not in kinds:
        raise InputError(f"Study {number} has no {kind or 'finding'} to review.")
    return study, study.proposals_of(kind)


def _described(verdicts: Sequence[StoredReview]) -> str:
    return described([each.reviewed.review for each in verdicts if each.reviewed.review])


def _waiting_item(session: Session, exam: StoredExam) -> WorklistItem:
    study = session.get_one(Study, exam.study_id)
    return _item(study, exam.kind, exam.doubt, study.held_since if exam.held else None)


def _item(study: Study, kind: str, remark: str, held_since: float | None = None) -> WorklistItem:
    return WorklistItem(f"{study.id}-{kind}", _heading(study), KIND_NAMES[kind], remark, held_since)


def _heading(study: Study) -> Heading:
    if not (who := study.identity):
        return Heading(f"Study {study.id}")
    facts = {"ID": who.patient_id, "Born": who.birth_date, "Scanned": who.scanned_at, "Study": study.id}
    return Heading(
        person_name(who.patient_name) or "No name",
        [f"{label} {fact}" for label, fact in facts.items() if fact],
    )


def _subject(exam: Exam) -> str:
    number, _, kind = exam.key.partition("-")
    return f"Study {number}, {'CT' if kind == 'ct' else kind}"

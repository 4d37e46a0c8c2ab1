"""The review of a node's studies. An exam's key is the study's number and the modality, such as `12-ct`."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import cast

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from node.admin import actions
from node.analysis.findings_json import entry_of
from node.records import audit
from node.records.reviews import StoredProposal, StoredReview
from node.records.tables import COMPLETED, LARGEST_ID, Study
from node.review import training
from node.review.exam import Exam, Exams, Heading, Worklist, WorklistItem, described, verdict_of
from node.review.intake import doubts_of, note_holds
from node.review.marks import Marks
from node.review.proposal import Proposal, reviewed_together
from node.review.questions import Ask, about
from node.site import Site
from node.spool import holdings, result_files
from node.storage import slots
from node.text import counted, person_name, sentences
from node.work import publish
from node.work.job import WrittenResult, reader_for, write_results
from pipelines.errors import InputError
from pipelines.findings import KIND_NAMES, Declined, Finding, Kind
from sr_templates.withdrawal import Grounds


@dataclass(frozen=True)
class NodeExams(Exams):
    """`reader` is named in the reports, and `actor` in the audit log."""

    site: Site
    reader: str
    actor: str
    ask: Ask

    def worklist(self) -> Worklist:
        row, exam = StoredProposal, (StoredProposal.study_id, StoredProposal.kind)
        waiting = select(*exam).join(Study).where(row.waiting, Study.state.in_(COMPLETED)).group_by(*exam)
        order = (func.max(row.doubt != "").desc(), func.max(row.held).desc(), *exam)
        latest = select(StoredReview.study_id, StoredReview.kind).order_by(StoredReview.id.desc())
        with self.site.database.reading() as session:
            first = session.execute(waiting.order_by(*order).limit(self.WORKLIST_ROWS)).all()
            reviewed = dict.fromkeys(session.execute(latest.limit(10 * self.REVIEWED_ROWS)).all())
            return Worklist(
                [_waiting_item(session, *each) for each in first],
                session.scalar(select(func.count()).select_from(waiting.subquery())) or 0,
                [
                    _item(session.get_one(Study, number), kind, _described(verdicts))
                    for number, kind in list(reviewed)[: self.REVIEWED_ROWS]
                    if (verdicts := _verdicts(session, number, kind))
                ],
            )

    def open(self, key: str) -> Exam:
        """With only a number, the study's first modality that waits."""
        with self.site.database.reading() as session:
            return self._exam(session, *_find(session, key))

    def open_all(self, number: int) -> list[Exam]:
        """Each modality that shows a shoulder."""
        with self.site.database.reading() as session:
            study, _ = _find(session, str(number))
            kinds = dict.fromkeys(each.kind for each in study.findings if each.shows_shoulder)
            if not kinds:
                raise InputError(f"Study {number} has no results, because it shows no shoulder.")
            return [self._exam(session, *_find(session, f"{number}-{kind}")) for kind in kinds]

    def note_view(self, summary: str, key: str | None = None) -> None:
        actions.note(self.site, "viewed", summary, self.actor, int(key.partition("-")[0]) if key else None)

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
                if self._is_repeat(session, study, rows, changes):
                    return f"{subject}: nothing has changed since your verdict."
                written = self._results(session, study, rows, findings, scratch)
            with self.site.database.writing() as session:
                study, rows = self._unchanged(session, exam)
                self._record(session, study, rows, findings, changes, now)
                grounds = _grounds(findings, is_replaced=bool(written))
                publish.issue(self.site, session, study, rows[0].kind, written, grounds, self.actor)
                for row, finding in zip(rows, findings, strict=True):
                    training.keep(self.site, study.key, row, entry_of(finding), self._files(study, row))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        outcome = f"Issued {counted(len(written), 'verified result')}." if written else "No result stands."
        return f"{subject}: {verdict}. {outcome}"

    def _exam(self, session: Session, study: Study, rows: Sequence[StoredProposal]) -> Exam:
        kind, verdicts = rows[0].kind, _verdicts(session, study.id, rows[0].kind)
        proposals = [
            Proposal(
                row.name,
                file := self.site.folder.proposal(study.key, row.name),
                next(iter(self._files(study, row)), None),
                Marks.model_validate(row.changes),
                ask=partial(about, self.ask, file, self._files(study, row)),
            )
            for row in rows
        ]
        notices = [_described(verdicts)] if verdicts else []
        # The panel gives a finding's own reason already.
        doubts = doubts_of([row for row in rows if row.waiting and row.doubt != row.automatic.reason])
        hold = "These results are held until you give a verdict." if any(row.held for row in rows) else ""
        notices += filter(None, [sentences([hold, doubts])])
        version = " ".join([*(str(each.id) for each in verdicts), *(row.name for row in rows)])
        return Exam(f"{study.id}-{kind}", _heading(study), proposals, version, notices)

    def _unchanged(self, session: Session, exam: Exam) -> tuple[Study, Sequence[StoredProposal]]:
        study, rows = _find(session, exam.key)
        self._exam(session, study, rows).check_version(exam.version)
        return study, rows

    def _is_repeat(
        self, session: Session, study: Study, rows: Sequence[StoredProposal], changes: Sequence[Marks]
    ) -> bool:
        """Whether this reader has given this very verdict, and the node still has its results."""
        given = [
            (each.by, Marks.model_validate(each.changes))
            for each in _verdicts(session, study.id, rows[0].kind)
        ]
        results = (each for each in study.results if each.current and each.modality == rows[0].kind)
        return (
            given == [(self.reader, each) for each in changes]
            and not any(each.waiting for each in rows)
            and all(result_files.is_intact(self.site, each) for each in results)
        )

    def _files(self, study: Study, row: StoredProposal) -> list[Path]:
        folder = self.site.folder.images(study.key)
        return [folder / name for name in row.files]

    def _results(
        self,
        session: Session,
        study: Study,
        rows: Sequence[StoredProposal],
        findings: Sequence[Finding],
        folder: Path,
    ) -> list[WrittenResult]:
        """Empty where a rejection leaves no number."""
        from sr_templates.results import build_results

        if all(isinstance(each, Declined) for each in findings) and any(_reasons(findings)):
            return []
        read = reader_for(holdings.files(self.site, session, study))
        files = {row.automatic.source: self._files(study, row) for row in rows}
        if not all(slots.is_intact(path) for paths in files.values() for path in paths):
            raise InputError(f"An image of study {study.id} is missing or damaged. Send or pull it again.")
        sources = {source: [read(path) for path in paths] for source, paths in files.items()}
        return write_results(build_results(findings, sources, publish.issued_reports(study)), folder)

    def _record(
        self,
        session: Session,
        study: Study,
        rows: Sequence[StoredProposal],
        findings: Sequence[Finding],
        changes: Sequence[Marks],
        now: datetime,
    ) -> None:
        kind, entries = rows[0].kind, []
        for earlier in _verdicts(session, study.id, kind):
            earlier.current = False
        for row, finding, change in zip(rows, findings, changes, strict=True):
            assert finding.review
            entry = entry_of(finding).without_outlines().changed(acquisition=row.automatic.acquisition)
            entries.append(entry)
            row.changes, row.waiting, row.held = change.model_dump(mode="json"), False, False
            session.add(
                StoredReview(
                    study_id=study.id,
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
            summary = f"{publish.subject_of(entry)}: {finding.review.verdict} by {self.reader}."
            action, detail = (
                f"{finding.review.verdict}_on_review",
                entry.as_json() | {"moved": list(change.shapes)},
            )
            audit.record(session, action, summary, study=study, actor=self.actor, detail=detail)
        study.findings = [*(each for each in study.findings if each.kind != kind), *entries]
        study.state, study.reason = publish.state_of(study.findings)
        note_holds(study, _proposals(session, study.id))


def _find(session: Session, key: str) -> tuple[Study, Sequence[StoredProposal]]:
    number, _, kind = key.partition("-")
    is_number = re.fullmatch(r"[0-9]{1,19}", number) and int(number) <= LARGEST_ID
    if not (study := session.get(Study, int(number)) if is_number else None):
        raise InputError(f"There is no study {number or key}.")
    actions.check_stored(study)
    if study.state not in COMPLETED:
        raise InputError(
            f"Study {number} cannot be reviewed while its state is {study.state}. {study.reason}".strip()
        )
    rows = _proposals(session, study.id)
    if not rows and study.findings:
        raise InputError(f"Study {number} was measured by an earlier release. Measure it again with retry.")
    kind = kind or next((each.kind for each in sorted(rows, key=lambda each: not each.waiting)), "")
    if not (rows := [each for each in rows if each.kind == kind]):
        raise InputError(f"Study {number} has no {kind or 'finding'} to review.")
    return study, rows


def _proposals(session: Session, number: int) -> Sequence[StoredProposal]:
    rows = select(StoredProposal).where(StoredProposal.study_id == number)
    return session.scalars(rows.order_by(StoredProposal.id)).all()


def _verdicts(session: Session, number: int, kind: str) -> Sequence[StoredReview]:
    own = (StoredReview.study_id == number, StoredReview.kind == kind, StoredReview.current)
    return session.scalars(select(StoredReview).where(*own).order_by(StoredReview.id)).all()


def _described(verdicts: Sequence[StoredReview]) -> str:
    return described([each.reviewed.review for each in verdicts if each.reviewed.review])


def _waiting_item(session: Session, number: int, kind: str) -> WorklistItem:
    study = session.get_one(Study, number)
    rows = [each for each in _proposals(session, number) if each.kind == kind]
    return _item(study, kind, doubts_of(rows), study.held_since if any(row.held for row in rows) else None)


def _item(study: Study, kind: str, remark: str, held_since: float | None = None) -> WorklistItem:
    return WorklistItem(
        f"{study.id}-{kind}", _heading(study), KIND_NAMES[cast(Kind, kind)], remark, held_since
    )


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


def _reasons(findings: Sequence[Finding]) -> list[str]:
    return list(dict.fromkeys(each.review.reason for each in findings if each.review and each.review.reason))


def _grounds(findings: Sequence[Finding], is_replaced: bool) -> Grounds:
    if is_replaced:
        return Grounds("Results that a reader has verified take their place.")
    review = findings[0].review
    assert review
    return Grounds(
        f"{person_name(review.by)} rejected them on review: {'; '.join(_reasons(findings))}", reader=review.by
    )

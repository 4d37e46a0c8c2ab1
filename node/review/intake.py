"""What a new measurement means for the review: which results wait, and which a reader has already settled.

Once a reader has given a verdict on a study's CT or radiographs, only a reader releases further results for
them. The verified results stay as they are, unless the images behind them are replaced.
"""

import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from node.analysis.stored_finding import StoredFinding
from node.records import audit
from node.records.reviews import StoredProposal, StoredReview
from node.records.tables import DAMAGED_RESULT, DeliveryState, InstanceState, StoredInstance, Study
from node.review import training
from node.review.doubts import doubts
from node.site import Site
from node.spool import holdings, result_files
from node.storage import durable
from node.text import sentences
from node.work.job import JobOutcome
from pipelines.findings import KIND_NAMES, Kind

_NEW_IMAGES = "New images have arrived since the review."
_CORRECTED = "The images or the patient have been corrected since the review."
_NEW_ORDER = "The accession number has been corrected since the review."
_RESULT_LOST = "A verified result was damaged or deleted before it was delivered."
_VERDICT_LOST = "A reader's verdict was sent, but the database has lost it."


def take_in(site: Site, session: Session, study: Study, outcome: JobOutcome) -> tuple[JobOutcome, set[str]]:
    """The outcome without what has to wait for a reader, and the modalities whose results must not change."""
    images = {
        holdings.file_of(site, study, row).name: f"{row.pixel_checksum} {row.laterality}"
        for row in holdings.instances_of(session, study)
        if row.state in (InstanceState.HELD, InstanceState.DELETED)
    }
    parts = [_Intake(site, session, study, kind, outcome, images) for kind in KIND_NAMES]
    findings = outcome.findings
    settled: set[str] = set()
    for part in parts:
        if part.verdicts_stand():
            part.keep_verdicts()
            findings = [
                *(each for each in findings if each.kind != part.kind),
                *part.entries_with_verdicts(),
            ]
            settled.add(part.kind)
        else:
            part.start_afresh()
            if part.keeps_earlier_results():
                settled.add(part.kind)
        part.store()
    held = note_holds(study, [each for part in parts for each in part.proposals])
    results = [each for each in outcome.results if each.modality not in held | settled]
    return replace(outcome, findings=findings, results=results), settled


def end_void_verdicts(site: Site, session: Session, study: Study) -> None:
    """A correction or a rejection note removes the findings that it concerns, and so ends their verdicts."""
    verdicts = session.scalars(select(StoredReview).filter_by(study_id=study.id, current=True)).all()
    for kind in KIND_NAMES.keys() - {each.kind for each in study.findings if each.review}:
        _end(site, session, study, [each for each in verdicts if each.kind == kind])


def note_holds(study: Study, proposals: Sequence[StoredProposal]) -> set[str]:
    """Given all of a study's proposals, set since when it is held, and return the modalities that are."""
    held = {each.kind for each in proposals if each.held}
    study.held_since = (study.held_since or time.time()) if held else None
    return held


def doubts_of(proposals: Sequence[StoredProposal]) -> str:
    return sentences(each.doubt for each in proposals)


class _Intake:
    """One modality's part of a new measurement.

    `images` has each file's pixel checksum and side, which identify the image even after retention.
    """

    def __init__(
        self,
        site: Site,
        session: Session,
        study: Study,
        kind: Kind,
        outcome: JobOutcome,
        images: Mapping[str, str],
    ) -> None:
        self._site, self._session, self._study, self.kind = site, session, study, kind
        self._images = set(images.values())
        self._results = [each for each in outcome.results if each.modality == kind]
        self._issued = [each for each in study.results if each.modality == kind]
        self._earlier = [each for each in study.findings if each.kind == kind]
        self._stored = session.scalars(select(StoredProposal).filter_by(study_id=study.id, kind=kind)).all()
        self._reviews = session.scalars(select(StoredReview).filter_by(study_id=study.id, kind=kind)).all()
        self._verdicts = [each for each in self._reviews if each.current]
        self._written: dict[StoredProposal, Path] = {}
        for each in outcome.proposals:
            if each.entry.kind == kind:
                own = [images[name] for name in each.files]
                # An unchanged finding keeps its name, so that a page that is open stays valid.
                same = (old.name for old in self._stored if (old.automatic, old.images) == (each.entry, own))
                name = next(same, uuid.uuid4().hex)
                row = StoredProposal(
                    study_id=study.id,
                    kind=kind,
                    name=name,
                    automatic=each.entry,
                    files=each.files,
                    images=own,
                )
                self._written[row] = each.path
        self.proposals = list(self._written)

    def verdicts_stand(self) -> bool:
        """They do while the reviewed images are still there, or the new ones give the same numbers."""
        return bool(self._verdicts) and all(
            self._images.issuperset(review.images)
            or not review.reviewed.shows_shoulder
            or any(_has_same_numbers(review, each) for each in self.proposals)
            for review in self._verdicts
        )

    def keep_verdicts(self) -> None:
        """What the reader saw stays on the page. Numbers from images that they did not see wait."""
        new, self.proposals = self.proposals, []
        for source in dict.fromkeys(each.automatic.source for each in new):
            own, seen = _of_source(new, source), _of_source(self._stored, source)
            unseen = [each for each in own if not any(_covers(review, each) for review in self._verdicts)]
            is_changed = {each.name for each in seen} != {each.name for each in own}
            # A new model's proposal does not replace the one that was reviewed.
            if seen and is_changed and not unseen and all(self._file(each).exists() for each in seen):
                self.proposals += seen
                continue
            for each in own:
                self._take_over_marks(each, own)
                each.waiting = each.held = each in unseen and each.automatic.status != "declined"
                each.doubt = _NEW_IMAGES if each.held else ""
            self.proposals += own
        if why := self._why_to_sign_again():
            for each in self.proposals:
                each.waiting = each.held = each.automatic.shows_shoulder
                each.doubt = why if each.held else ""
        if new:
            self._log("kept", f"measured again, and the verdict of {self._verdicts[0].by} stands.")

    def entries_with_verdicts(self) -> list[StoredFinding]:
        signed = [each for each in self._earlier if each.review]
        sources = {each.source for each in signed}
        return [
            *signed,
            *(each.automatic for each in self.proposals if each.automatic.source not in sources),
        ]

    def start_afresh(self) -> None:
        """End any verdicts, and hold what the settings ask for or what a reader has had a say in."""
        _end(self._site, self._session, self._study, self._verdicts)
        marked = [each for each in self.proposals if self._take_over_marks(each, self.proposals)]
        # A verdict's results without the verdict are what a restored backup of the database leaves.
        is_lost = self._has_verified_report() or self._has_rejected_result()
        why = _CORRECTED if marked or self._reviews else (_VERDICT_LOST if is_lost else "")
        sent = {each.sop_instance_uid for each in self._issued if each.current}
        has_new_results = any(each.sop_instance_uid not in sent for each in self._results)
        entries, hold = [each.automatic for each in self.proposals], self._site.settings.review.hold
        for each in self.proposals:
            each.waiting = each.automatic.shows_shoulder
            each.doubt = (why or doubts(each.automatic, entries)) if each.waiting else ""
            must_wait = why or hold == "always" or (hold == "doubtful" and each.doubt)
            each.held = bool(each.waiting and has_new_results and must_wait)

    def keeps_earlier_results(self) -> bool:
        """While their successors are held, results that are still true need not be withdrawn."""
        if self._reviews or not any(each.held for each in self.proposals):
            return False
        shown = [_as_shown(each.automatic) for each in self.proposals]
        measured = [each for each in self._earlier if each.status != "declined"]
        return self._has_verified_report() or (
            bool(measured) and all(_as_shown(each) in shown for each in measured)
        )

    def store(self) -> None:
        for each in self._stored:
            if each not in self.proposals:
                self._session.delete(each)
                self._file(each).unlink(missing_ok=True)
        for each in self.proposals:
            if each in self._written:
                durable.make_folder(self._file(each).parent)
                durable.move(self._written[each], self._file(each))
                self._session.add(each)
        if any(each.held for each in self.proposals):
            self._log("held", f"the results wait for a reader. {doubts_of(self.proposals)}")

    def _has_verified_report(self) -> bool:
        return any(
            each.report and each.report.get("verified") and not each.withdrawn_at for each in self._issued
        )

    def _has_rejected_result(self) -> bool:
        return any(each.grounds and each.grounds.get("reader") for each in self._issued)

    def _why_to_sign_again(self) -> str:
        """Why the verified results need issuing again, which only a reader can do. Usually empty."""
        orders = {each.report.order for each in self._results if each.report}
        for result in (each for each in self._issued if each.current):
            if orders and result.report and result.report.get("order") not in orders:
                return _NEW_ORDER
            is_owed = any(
                each.state == DeliveryState.CANCELLED or each.reason == DAMAGED_RESULT
                for each in result.deliveries
            )
            if is_owed and not result_files.is_intact(self._site, result):
                return _RESULT_LOST
        return ""

    def _take_over_marks(self, proposal: StoredProposal, siblings: Sequence[StoredProposal]) -> bool:
        """Start from the last reader's marks on these images, perhaps under a patient since corrected."""
        entry, proposal.changes = proposal.automatic, {}
        # On a radiograph of one shoulder, the marks hold whichever side its tag gives.
        is_alone = self.kind != "ct" and len(_of_source(siblings, entry.source)) == 1
        earlier = select(StoredReview).filter_by(source=entry.source).order_by(StoredReview.id.desc())
        for review in self._session.scalars(earlier).all():
            same_side = review.automatic.side == entry.side
            if (same_side or is_alone) and self._is_of_same_images(review, proposal):
                if self.kind != "ct" or entry.status != "declined":
                    proposal.changes = review.changes | ({} if same_side else {"side": None})
                return True
        return False

    def _is_of_same_images(self, review: StoredReview, proposal: StoredProposal) -> bool:
        if review.study_id == self._study.id:
            return _pixels(review.images) <= _pixels(proposal.images) or _has_same_numbers(review, proposal)
        other = self._session.get_one(Study, review.study_id)
        return bool(
            holdings.instances_of(self._session, other, StoredInstance.state == InstanceState.SUPERSEDED)
        )

    def _file(self, proposal: StoredProposal) -> Path:
        return self._site.folder.proposal(self._study.key, proposal.name)

    def _log(self, action: str, words: str) -> None:
        audit.record(self._session, action, f"{KIND_NAMES[self.kind]}: {words}".strip(), study=self._study)


def _end(site: Site, session: Session, study: Study, verdicts: Sequence[StoredReview]) -> None:
    for review in verdicts:
        review.current = False
    if verdicts:
        training.forget(site, study.key, verdicts[0].kind)
        summary = f"The verdict of {verdicts[0].by} no longer applies. {_CORRECTED}"
        audit.record(session, "reopened", summary, study=study, detail={"kind": verdicts[0].kind})


def _of_source(proposals: Sequence[StoredProposal], source: str) -> list[StoredProposal]:
    return [each for each in proposals if each.automatic.source == source]


def _pixels(images: Sequence[str]) -> set[str]:
    return {each.split()[0] for each in images}


def _as_shown(entry: StoredFinding) -> list[Any]:
    return [entry.source, entry.side, *((each.column, each.text) for each in entry.values)]


def _has_same_numbers(review: StoredReview, proposal: StoredProposal) -> bool:
    """As when the images come again in another transfer syntax, or with a slice far from the shoulder."""
    seen = review.automatic
    return seen.status != "declined" and _as_shown(seen) == _as_shown(proposal.automatic)


def _covers(review: StoredReview, proposal: StoredProposal) -> bool:
    """Whether the proposal has nothing that this reader has not seen."""
    same_images = review.source == proposal.automatic.source and set(review.images) == set(proposal.images)
    return same_images or _has_same_numbers(review, proposal)

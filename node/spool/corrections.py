"""Storing what the PACS says about images that it has sent before: corrections and rejection notes.

An instance that comes again with the same pixels is a correction, and the newer copy wins. A CT series
belongs to one patient, so it is corrected as a whole. Where the node cannot tell which copy is right, both
studies are in conflict until the administrator has chosen.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from node.lifecycle.files import image_file
from node.lifecycle.progress import start_quiet_period
from node.lifecycle.reconcile import reconcile
from node.records import audit
from node.records.tables import Conflict, Delivery, Result, StoredInstance, Study
from node.site import Site
from node.spool import holdings
from node.spool.arrival import Arrival, Rejection
from node.spool.overlaps import Overlap, overlaps
from node.storage import durable
from node.text import counted


@dataclass
class Corrections:
    """One transaction's. `finish` reconciles every study that they have changed."""

    site: Site
    session: Session
    actor: str
    _changed: set[Study] = field(default_factory=set)

    def take_in(self, study: Study, arrivals: Sequence[Arrival]) -> None:
        lost = {
            each.source for each in self.session.query(StoredInstance).filter_by(study=study, superseded=True)
        }
        self._reopen(study)
        self._claim(study, holdings.add(self.site, self.session, study, arrivals, self.actor), lost)
        for arrival in arrivals:
            if arrival.rejection:
                self._follow_note(study, arrival.rejection)
        study.purged = study.purged and not arrivals

    def choose(self, chosen: Sequence[Study]) -> None:
        """End a conflict in favour of these studies. Images that several of them have stay with each."""
        for study in chosen:
            self._log(study, "chosen", "This is the right patient and study.")
            self._reopen(study)
            for number in sorted({each.rival_id for each in study.conflicts if each.doubt}):
                rival = self.session.get_one(Study, number)
                if rival not in chosen:
                    for source in [
                        each.source for each in rival.conflicts if each.rival_id == study.id and each.doubt
                    ]:
                        self._supersede(study, rival, source)
            for conflict in study.conflicts:
                conflict.doubt = ""

    def finish(self) -> None:
        self.session.flush()
        for study in sorted(self._changed, key=lambda each: each.id):
            reconcile(self.site, self.session, study, self.actor)

    def _claim(
        self, study: Study, rows: Sequence[StoredInstance], lost: Collection[str], doubt: str = ""
    ) -> None:
        """Weigh these copies against those of other studies. `lost` are sources that this one had lost."""
        self.session.flush()
        found = [
            (each, each.doubt(self.actor)) for each in overlaps(self.site, self.session, study, rows, lost)
        ]
        for overlap, own_doubt in found:
            rested_on = {image for each in study.proposals for image in each.images}
            # A reader's marks follow the pixels, whatever their transfer syntax.
            for ours, theirs in overlap.pairs if overlap.certain else ():
                if ours.fingerprint not in rested_on:
                    holdings.set_fingerprint(ours, theirs.pixels)
            if (doubt or own_doubt) and not all(each.rejected for each in overlap.theirs):
                self._dispute(study, overlap, doubt or own_doubt)
            else:
                self._supersede(study, overlap.rival, overlap.theirs[0].source)

    def _dispute(self, study: Study, overlap: Overlap, doubt: str) -> None:
        sides = (
            (study, overlap.ours[0].source, overlap.rival),
            (overlap.rival, overlap.theirs[0].source, study),
        )
        for one, source, other in sides:
            if all(each.rival_id != other.id or not each.doubt for each in one.conflicts):
                summary = f"Study {other.id} has the same images under another patient or study. {doubt}"
                self._log(one, "conflict", summary, with_study=other.id)
            if all((each.source, each.rival_id) != (source, other.id) for each in one.conflicts):
                one.conflicts.append(Conflict(source=source, rival_id=other.id, doubt=doubt))
            self._reopen(one)

    def _supersede(self, winner: Study, loser: Study, source: str) -> None:
        theirs = [each for each in loser.instances if each.source == source and not each.superseded]
        self._end_conflicts(loser, source)
        if not theirs:
            return
        images, uids = counted(len(theirs), "image"), [each.sop_instance_uid for each in theirs]
        summary = f"The newer copy of {images} is in study {winner.id}."
        self._log(loser, "corrected", summary, to_study=winner.id, instances=uids)
        summary = f"It replaces {images} of study {loser.id}."
        self._log(winner, "corrected", summary, from_study=loser.id, instances=uids)
        kind, same_study = theirs[0].kind or "radiograph", winner.study_uid == loser.study_uid
        if same_study and kind == "ct" and any(each.source == source for each in winner.instances):
            self._adopt(winner, theirs)
        if same_study or not loser.identity:
            self._refile(loser, winner)
        if loser.was_reviewed(kind):
            winner.exam(kind).reviewed_elsewhere = True
        for row in theirs:
            row.superseded = True
        # The correction of its other images may be on the way.
        self._reopen(loser, cut_short=True)

    def _end_conflicts(self, loser: Study, source: str) -> None:
        for conflict in [each for each in loser.conflicts if each.source == source]:
            loser.conflicts.remove(conflict)
            rival = self.session.get_one(Study, conflict.rival_id)
            is_last = all(each.rival_id != rival.id for each in loser.conflicts)
            ended = [
                each
                for each in rival.conflicts
                if each.rival_id == loser.id and (is_last or each.source == source)
            ]
            rival.conflicts = [each for each in rival.conflicts if each not in ended]
            self._changed.update((loser, rival))

    def _adopt(self, study: Study, theirs: Sequence[StoredInstance]) -> None:
        """Take over the slices of a corrected series that have not come again, with their old headers."""
        ours = {(each.series_uid, each.sop_instance_uid): each for each in study.instances}
        for other in theirs:
            row, file = ours.get((other.series_uid, other.sop_instance_uid)), image_file(self.site, other)
            if (not row or row.superseded) and file.exists():
                if not row:
                    study.instances.append(row := StoredInstance())
                for column in set(StoredInstance.__table__.columns.keys()) - {"id", "study_id"}:
                    setattr(row, column, getattr(other, column))
                row.adopted, study.purged = True, False
                self.site.folder.make_study(study.key)
                durable.link(file, image_file(self.site, row))

    def _refile(self, wrong: Study, right: Study) -> None:
        """Notices about the results that the PACS had under one patient now bear the other."""
        for study in self.session.scalars(select(Study).where(Study.study_uid == wrong.study_uid)):
            for result in study.results:
                if not result.is_notice and (result.corrected_to_id or study.id) == wrong.id:
                    result.corrected_to_id = right.id
                    self._changed.add(study)

    def _follow_note(self, study: Study, note: Rejection) -> None:
        """The note may bear the patient as corrected, so it counts for every patient under its study UID."""
        unmet, title = {uid: series_uid for series_uid, uid in note.instances}, note.title or ""
        sent_as = Result.deliveries.any(Delivery.sent_uid.in_(own := note.own_results))
        results = select(Result).where(
            Result.modality.is_not(None), or_(Result.sop_instance_uid.in_(own), sent_as)
        )
        related = Result.study_id.in_(select(Study.id).where(Study.study_uid == study.study_uid))
        listed: defaultdict[Study, list[StoredInstance | Result]] = defaultdict(list)
        for each in (*holdings.with_uids(self.session, unmet), *self.session.scalars(results.where(related))):
            if each.study.study_uid == study.study_uid:
                unmet.pop(each.sop_instance_uid, None)
                if bool(each.rejected) != bool(title) or isinstance(each, Result):
                    listed[each.study].append(each)
        # A note may overtake the images that it rejects.
        for uid in unmet.keys() - own if title else ():
            study.instances.append(
                StoredInstance(series_uid=unmet[uid], sop_instance_uid=uid, rejected=title, deleted=True)
            )
        for owner, objects in listed.items():
            what = (
                f"A rejection note ({note.title.meaning})" if note.title else "The revocation of a rejection"
            )
            uids = [each.sop_instance_uid for each in objects]
            summary = f"{what} lists {counted(len(uids), 'object')}."
            self._log(owner, "excluded" if title else "readmitted", summary, instances=uids)
            for each in objects:
                each.rejected = title
            if not owner.identity:
                self._refile(owner, study)
            self._reopen(owner)
        for owner, objects in listed.items() if not title else ():
            self._readmit(owner, objects)

    def _readmit(self, study: Study, objects: Sequence[StoredInstance | Result]) -> None:
        """The archive shows them again. A withdrawn result stays withdrawn, so it needs a new note."""
        for delivery in (to for each in objects if isinstance(each, Result) for to in each.deliveries):
            delivery.noted = False
        study.instances = [each for each in study.instances if each.fingerprint or each.rejected]
        images = [each for each in study.instances if each in objects and not each.superseded]
        self._claim(study, images, (), "The PACS has taken back their rejection.")

    def _reopen(self, study: Study, *, cut_short: bool = False) -> None:
        start_quiet_period(study, cut_short=cut_short)
        self._changed.add(study)

    def _log(self, study: Study, action: str, summary: str, **detail: object) -> None:
        audit.record(self.session, action, summary, study=study, actor=self.actor, detail=detail)

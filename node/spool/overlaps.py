"""Finding the images that two studies share, and whether it is clear which copy is right."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from node.records.tables import IN_FORCE, StoredInstance, Study
from node.site import Site
from node.spool import holdings
from node.spool.pixel_comparison import copy_of, same_pixels

UNKNOWN_CALLER = "unknown"


@dataclass(frozen=True)
class Overlap:
    """Instances of ours that `rival` has too. `certain` means that they are known to be the same images."""

    ours: list[StoredInstance]
    rival: Study
    theirs: list[StoredInstance]
    certain: bool

    def doubt(self, caller: str, superseded: Collection[str]) -> str | None:
        """Why our copy cannot simply win. `superseded` are the sources that our study has lost before."""
        if any(row.disputed for row in (*self.ours, *self.theirs)):
            return "An earlier conflict over them is still open."
        if any(row.source in superseded for row in self.ours):
            return "A patient that had been corrected has come back."
        if not self.certain:
            return "Their UIDs are the same, and the node cannot confirm that their pixels are."
        if caller == UNKNOWN_CALLER or any(row.caller != caller for row in self.theirs):
            return "The copies are not known to come from the same caller."
        if max(row.received_at for row in self.theirs) > max(row.received_at for row in self.ours):
            return "The copies came at the same time."
        return None


def overlaps(site: Site, session: Session, study: Study, rows: Sequence[StoredInstance]) -> Iterator[Overlap]:
    """One for each CT series or other image that another study shares with these rows of `study`."""
    ours = {row.sop_instance_uid: row for row in rows}
    rivals = {row.study_id for row in holdings.with_uids(session, ours)}
    rivals.update(session.scalars(select(Study.id).where(Study.study_uid == study.study_uid)))
    for rival in (session.get_one(Study, number) for number in sorted(rivals - {study.id})):
        sources = defaultdict(list)
        for row in holdings.instances_of(session, rival, StoredInstance.state.in_(IN_FORCE)):
            sources[row.source].append(row)
        for theirs in sources.values():
            pairs = [
                (copy_of(site, study, ours[row.sop_instance_uid]), copy_of(site, rival, row))
                for row in theirs
                if row.sop_instance_uid in ours
            ]
            if pairs:
                if (same := same_pixels(pairs)) is not False:
                    yield Overlap([copy.row for copy, _ in pairs], rival, theirs, certain=bool(same))
            else:
                rest = [row for row in rows if row.kind == "ct" and row.series_uid == theirs[0].series_uid]
                if rest and _is_one_scan(session, study, rival, theirs):
                    yield Overlap(rest, rival, theirs, certain=True)


def _is_one_scan(session: Session, study: Study, rival: Study, theirs: Sequence[StoredInstance]) -> bool:
    """Whether the two have different slices of one series, as when a name is corrected during the scan."""
    ids = [each.identity.patient_id if each.identity else "" for each in (study, rival)]
    numbers = {row.number for row in holdings.held(session, study) if row.series_uid == theirs[0].series_uid}
    return (
        study.study_uid == rival.study_uid
        and ids[0] == ids[1] != ""
        and numbers.isdisjoint(row.number for row in theirs if row.number is not None)
    )

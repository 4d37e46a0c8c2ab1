"""Finding the images that two studies share, and whether it is clear which copy is right."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from node.lifecycle.files import image_file, to_measure
from node.records.tables import NOTE, StoredInstance, Study
from node.site import Site
from node.spool import holdings
from node.spool.pixel_comparison import Copy, copy_of, same_pixels

UNKNOWN_CALLER = "unknown"


@dataclass(frozen=True)
class Overlap:
    """A CT series or other image of ours that `rival` has too. `pairs` are the copies that share a UID.

    `certain` means that they are known to be the same images. It `came_back` if our study had lost it.
    """

    ours: list[StoredInstance]
    rival: Study
    theirs: list[StoredInstance]
    pairs: list[tuple[StoredInstance, StoredInstance]]
    certain: bool
    came_back: bool

    def doubt(self, caller: str) -> str:
        """Why our copy cannot simply win, or nothing."""
        for row in (self.ours[0], self.theirs[0]):
            if any(each.doubt and each.source == row.source for each in row.study.conflicts):
                return "An earlier conflict over them is still open."
        if self.came_back:
            return "A patient that had been corrected has come back."
        if not self.certain:
            return "Their UIDs are the same, and the node cannot confirm that their pixels are."
        if caller == UNKNOWN_CALLER or any(row.caller != caller for row in self.theirs):
            return "The copies are not known to come from the same caller."
        if max(row.received_at for row in self.theirs) > max(row.received_at for row in self.ours):
            return "The copies came at the same time."
        return ""


def overlaps(
    site: Site, session: Session, study: Study, rows: Sequence[StoredInstance], lost: Collection[str]
) -> Iterator[Overlap]:
    """Of these rows of `study`, which had `lost` some sources. What both are chosen to have is left out."""

    def copies(*pair: StoredInstance) -> list[Copy]:
        return [copy_of(each, image_file(site, each)) for each in pair]

    ours = {row.sop_instance_uid: row for row in rows}
    rivals = {row.study_id for row in holdings.with_uids(session, ours)}
    rivals.update(session.scalars(select(Study.id).where(Study.study_uid == study.study_uid)))
    for rival in (session.get_one(Study, number) for number in sorted(rivals - {study.id})):
        shared = {each.source for each in rival.conflicts if each.rival_id == study.id and not each.doubt}
        sources = defaultdict(list)
        for row in rival.instances:
            if row.fingerprint and row.kind != NOTE and not row.superseded and row.source not in shared:
                sources[row.source].append(row)
        for theirs in sources.values():
            pairs = [(ours[row.sop_instance_uid], row) for row in theirs if row.sop_instance_uid in ours]
            own = [row for row, _ in pairs] or [row for row in rows if row.source == theirs[0].series_uid]
            if own:
                came_back = any(row.source in lost for row in own)
                same = (
                    same_pixels([copies(*each) for each in pairs]) if pairs else _is_one_scan(study, theirs)
                )
                if same is not False or (came_back and pairs):
                    yield Overlap(own, rival, theirs, pairs, bool(same), came_back)


def _is_one_scan(study: Study, theirs: Sequence[StoredInstance]) -> bool:
    """Whether the two have different slices of one series, as when a name is corrected during the scan."""
    rival = theirs[0].study
    ids = [each.identity.patient_id if each.identity else "" for each in (study, rival)]
    numbers = {row.number for row in to_measure(study) if row.series_uid == theirs[0].series_uid}
    return (
        study.study_uid == rival.study_uid
        and ids[0] == ids[1] != ""
        and numbers.isdisjoint(row.number for row in theirs if row.number is not None)
    )

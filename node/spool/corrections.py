"""Following the PACS when it corrects or rejects images that it has sent.

An instance that comes again with the same pixels is a correction, and the newer copy wins. A CT series
belongs to one patient, so it is corrected as a whole. Where the node cannot tell which copy is right, both
studies are in conflict until the administrator has chosen.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from node.admin.text import counted
from node.records import audit
from node.records.tables import InstanceState, StoredInstance, Study
from node.service.site import Site
from node.spool import durable, holdings
from node.spool.arrival import Arrival, Rejection
from node.spool.pixel_comparison import Copy, same_pixels
from node.work.withdrawal import readdress, withdraw
from sr_templates.kinds import RejectionTitle
from sr_templates.withdrawal import Grounds

UNKNOWN_CALLER = "unknown"
_IN_FORCE = (InstanceState.HELD, InstanceState.DELETED)
_CORRECTED = Grounds(
    "They were made from images whose patient or study has since been corrected.",
    RejectionTitle.PATIENT_SAFETY,
)


@dataclass(frozen=True)
class _Overlap:
    """Instances of ours that `rival` has too. `certain` means that they are known to be the same images."""

    ours: list[StoredInstance]
    rival: Study
    theirs: list[StoredInstance]
    certain: bool


def take_in(site: Site, session: Session, study: Study, arrivals: Sequence[Arrival], caller: str) -> None:
    """Record what has arrived for a study, and act on what it corrects or rejects."""
    was_superseded = StoredInstance.state == InstanceState.SUPERSEDED
    superseded = {_unit(row) for row in holdings.instances_of(session, study, was_superseded)}
    arrived = holdings.add(session, study, arrivals, caller)
    for overlap in list(_overlaps(site, session, study, arrived)):
        if doubt := _doubt(overlap, caller, superseded):
            _dispute(session, study, overlap, doubt, caller)
        else:
            _supersede(site, session, study, overlap, caller)
    _replace_within(site, session, study, arrived, caller)
    for arrival in arrivals:
        if arrival.rejection:
            _reject(site, session, study, arrival.rejection, caller)


def settle(site: Site, session: Session, chosen: Sequence[Study], actor: str) -> None:
    """End a conflict in favour of these studies. Images that several of them have stay with each."""
    for study in chosen:
        disputed = [row for row in holdings.instances_of(session, study) if row.disputed]
        audit.record(session, "chosen", "This is the right patient and study.", study=study, actor=actor)
        for overlap in list(_overlaps(site, session, study, disputed)):
            if overlap.rival not in chosen:
                _supersede(site, session, study, overlap, actor)
        for row in holdings.instances_of(session, study):
            row.disputed = False
        holdings.reopen(session, study)


def _unit(row: StoredInstance) -> str:
    """What is corrected as a whole."""
    return row.series_uid if row.kind == "ct" else row.sop_instance_uid


def _copy(site: Site, study: Study, row: StoredInstance) -> Copy:
    return Copy(row, holdings.file_of(site, study, row))


def _overlaps(
    site: Site, session: Session, study: Study, rows: Sequence[StoredInstance]
) -> Iterator[_Overlap]:
    ours = {row.sop_instance_uid: row for row in rows}
    rivals = {row.study_id for row in holdings.with_uids(session, ours)}
    rivals.update(session.scalars(select(Study.id).where(Study.study_uid == study.study_uid)))
    for rival in (session.get_one(Study, number) for number in sorted(rivals - {study.id})):
        units = defaultdict(list)
        for row in holdings.instances_of(session, rival):
            if row.state in _IN_FORCE:
                units[_unit(row)].append(row)
        for theirs in units.values():
            pairs = [
                (_copy(site, study, ours[row.sop_instance_uid]), _copy(site, rival, row))
                for row in theirs
                if row.sop_instance_uid in ours
            ]
            if pairs:
                if (same := same_pixels(pairs)) is not False:
                    yield _Overlap([copy.row for copy, _ in pairs], rival, theirs, certain=bool(same))
            else:
                rest = [row for row in rows if row.kind == "ct" and row.series_uid == theirs[0].series_uid]
                if rest and _is_one_scan(session, study, rival, theirs):
                    yield _Overlap(rest, rival, theirs, certain=True)


def _is_one_scan(session: Session, study: Study, rival: Study, theirs: Sequence[StoredInstance]) -> bool:
    """Whether the two have different slices of one series, as when a name is corrected during the scan."""
    ids = [each.identity.patient_id if each.identity else "" for each in (study, rival)]
    numbers = {row.number for row in holdings.held(session, study) if row.series_uid == theirs[0].series_uid}
    return (
        study.study_uid == rival.study_uid
        and ids[0] == ids[1] != ""
        and numbers.isdisjoint(row.number for row in theirs if row.number is not None)
    )


def _doubt(overlap: _Overlap, caller: str, superseded: Collection[str]) -> str | None:
    """Why the newer copy cannot simply win."""
    if any(row.disputed for row in (*overlap.ours, *overlap.theirs)):
        return "An earlier conflict over them is still open."
    if any(_unit(row) in superseded for row in overlap.ours):
        return "A patient that had been corrected has come back."
    if not overlap.certain:
        return "Their UIDs are the same, and the node cannot confirm that their pixels are."
    if caller == UNKNOWN_CALLER or any(row.caller != caller for row in overlap.theirs):
        return "The copies are not known to come from the same caller."
    if max(row.received_at for row in overlap.theirs) > max(row.received_at for row in overlap.ours):
        return "The copies came at the same time."
    return None


def _dispute(session: Session, study: Study, overlap: _Overlap, doubt: str, caller: str) -> None:
    for row in (*overlap.ours, *overlap.theirs):
        row.disputed = True
    for one, other in ((study, overlap.rival), (overlap.rival, study)):
        reason = (
            f"Study {other.id} has the same images under another patient or study. {doubt}"
            " Nothing is sent until you run `shoulder-node choose` with the number of the right study."
        )
        if one.reason != reason:
            audit.record(
                session, "conflict", reason, study=one, actor=caller, detail={"with_study": other.id}
            )
        one.reason = reason
        holdings.reopen(session, one)


def _supersede(site: Site, session: Session, study: Study, overlap: _Overlap, actor: str) -> None:
    rival, same_study = overlap.rival, overlap.rival.study_uid == study.study_uid
    if same_study and overlap.ours[0].series_uid == overlap.theirs[0].series_uid:
        _adopt(site, session, study, overlap)
    images = counted(len(overlap.theirs), "image")
    uids = {"instances": [row.sop_instance_uid for row in overlap.theirs]}
    for one, summary, detail in (
        (rival, f"The newer copy of {images} is in study {study.id}.", {"to_study": study.id}),
        (study, f"It replaces {images} of study {rival.id}.", {"from_study": rival.id}),
    ):
        audit.record(session, "corrected", summary, study=one, actor=actor, detail=detail | uids)
    corrected_to = study if same_study else None
    _remove(site, session, rival, overlap.theirs, InstanceState.SUPERSEDED, _CORRECTED, actor, corrected_to)
    # The correction of its other images may be on the way.
    holdings.reopen(session, rival, cut_short=True)


def _adopt(site: Site, session: Session, study: Study, overlap: _Overlap) -> None:
    """Take over the slices of a corrected series that have not come again. Their headers stay as they are."""
    ours = {(row.series_uid, row.sop_instance_uid): row for row in holdings.instances_of(session, study)}
    for theirs in overlap.theirs:
        row = ours.get((theirs.series_uid, theirs.sop_instance_uid)) or StoredInstance(study_id=study.id)
        source = holdings.file_of(site, overlap.rival, theirs)
        if row.state in (None, InstanceState.SUPERSEDED) and source.exists():
            for column in set(StoredInstance.__table__.columns.keys()) - {"id", "study_id", "disputed"}:
                setattr(row, column, getattr(theirs, column))
            row.adopted = True
            session.add(row)
            site.folder.make_study(study.key)
            durable.move(source, holdings.file_of(site, study, row))


def _remove(
    site: Site,
    session: Session,
    study: Study,
    rows: Sequence[StoredInstance],
    state: InstanceState,
    grounds: Grounds,
    actor: str,
    corrected_to: Study | None = None,
) -> None:
    """Take instances out of a study, with the findings and results that rest on them."""
    void = holdings.findings_from(study, rows, holdings.instances_of(session, study))
    modalities = {finding["kind"] for finding in void}
    study.findings = [finding for finding in study.findings if finding["kind"] not in modalities]
    for row in rows:
        row.state, row.disputed = state, False
    if corrected_to:
        readdress(site, session, study, corrected_to)
    results = [each for each in study.results if each.modality in modalities or not each.current]
    withdraw(site, session, study, results, grounds, actor, corrected_to)


def _replace_within(
    site: Site, session: Session, study: Study, arrived: Sequence[StoredInstance], caller: str
) -> None:
    """Keep one copy of an image that has come again in another series, or as the other side."""
    newest = {row.sop_instance_uid: row for row in sorted(arrived, key=lambda row: row.received_at)}
    moved = defaultdict(list)
    for row in holdings.with_uids(session, newest):
        if row.study_id == study.id and row.state in _IN_FORCE and row is not newest[row.sop_instance_uid]:
            moved[_unit(row)].append(
                (_copy(site, study, row), _copy(site, study, newest[row.sop_instance_uid]))
            )
    replaced = {older.row for pairs in moved.values() if same_pixels(pairs) for older, _ in pairs}
    # Copies with UIDs of their own keep their first order, however often the study is sent.
    sides: dict[int | None, str] = {}
    sided = StoredInstance.laterality != "", StoredInstance.kind.is_distinct_from("ct")
    for row in reversed(holdings.instances_of(session, study, StoredInstance.state.in_(_IN_FORCE), *sided)):
        checksum = row not in replaced and row.pixel_checksum
        if checksum and sides.setdefault(checksum, row.laterality) != row.laterality:
            replaced.add(row)
    for row in replaced:
        row.state, row.disputed = InstanceState.REPLACED, False
    if replaced:
        summary = f"A newer copy replaces {counted(len(replaced), 'image')}."
        detail = {"instances": sorted(row.sop_instance_uid for row in replaced)}
        audit.record(session, "corrected", summary, study=study, actor=caller, detail=detail)


def _reject(site: Site, session: Session, study: Study, rejection: Rejection, caller: str) -> None:
    """The note may bear the patient as corrected, so it counts for every patient under its study UID."""
    unmet = {uid: series_uid for series_uid, uid in rejection.instances}
    by_study = defaultdict(list)
    for row in holdings.with_uids(session, unmet):
        if (owner := session.get_one(Study, row.study_id)).study_uid == study.study_uid:
            unmet.pop(row.sop_instance_uid, None)
            if row.state != InstanceState.REJECTED:
                by_study[owner].append(row)
    # A note may overtake the images that it rejects.
    session.add_all(
        StoredInstance(
            study_id=study.id, series_uid=series_uid, sop_instance_uid=uid, state=InstanceState.REJECTED
        )
        for uid, series_uid in unmet.items()
    )
    grounds = Grounds("They were made from images that have since been rejected.", rejection.title)
    for owner, rows in by_study.items():
        summary = f"A rejection note ({rejection.title.meaning}) lists {counted(len(rows), 'image')}."
        detail = {"instances": [row.sop_instance_uid for row in rows]}
        audit.record(session, "excluded", summary, study=owner, actor=caller, detail=detail)
        _remove(site, session, owner, rows, InstanceState.REJECTED, grounds, caller)
        # A copy that a rejected image had replaced is the one that the PACS now shows.
        pixels = {row.pixel_checksum for row in rows}
        for row in holdings.instances_of(session, owner, StoredInstance.state == InstanceState.REPLACED):
            if row.pixel_checksum in pixels and holdings.file_of(site, owner, row).exists():
                row.state = InstanceState.HELD
        holdings.reopen(session, owner)

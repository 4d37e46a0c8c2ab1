"""Following the PACS when it corrects or rejects images that it has sent.

An instance that comes again with the same pixels is a correction, and the newer copy wins. A CT series
belongs to one patient, so it is corrected as a whole. Where the node cannot tell which copy is right, both
studies are in conflict until the administrator has chosen.
"""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy.orm import Session

from node.records import audit
from node.records.tables import IN_FORCE, InstanceState, StoredInstance, Study
from node.site import Site
from node.spool import holdings
from node.spool.arrival import Arrival, Rejection
from node.spool.overlaps import Overlap, overlaps
from node.spool.pixel_comparison import copy_of, same_pixels
from node.storage import durable
from node.text import counted
from node.work.withdrawal import readdress, withdraw
from sr_templates.kinds import RejectionTitle
from sr_templates.withdrawal import Grounds

_CORRECTED = Grounds(
    "They were made from images whose patient or study has since been corrected.",
    RejectionTitle.PATIENT_SAFETY,
)


def take_in(site: Site, session: Session, study: Study, arrivals: Sequence[Arrival], caller: str) -> None:
    """Record what has arrived for a study, and act on what it corrects or rejects."""
    was_superseded = StoredInstance.state == InstanceState.SUPERSEDED
    superseded = {row.source for row in holdings.instances_of(session, study, was_superseded)}
    arrived = holdings.add(session, study, arrivals, caller)
    for overlap in list(overlaps(site, session, study, arrived)):
        if doubt := overlap.doubt(caller, superseded):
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
        for overlap in list(overlaps(site, session, study, disputed)):
            if overlap.rival not in chosen:
                _supersede(site, session, study, overlap, actor)
        for row in holdings.instances_of(session, study):
            row.disputed = False
        holdings.reopen(session, study)


def _dispute(session: Session, study: Study, overlap: Overlap, doubt: str, caller: str) -> None:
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


def _supersede(site: Site, session: Session, study: Study, overlap: Overlap, actor: str) -> None:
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


def _adopt(site: Site, session: Session, study: Study, overlap: Overlap) -> None:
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
    holdings.drop_findings(session, study, rows)
    for row in rows:
        row.state, row.disputed = state, False
    if corrected_to:
        readdress(site, session, study, corrected_to)
    results = [each for each in study.results if not each.current or each.lacks_findings]
    withdraw(site, session, study, results, grounds, actor, corrected_to)


def _replace_within(
    site: Site, session: Session, study: Study, arrived: Sequence[StoredInstance], caller: str
) -> None:
    """Keep one copy of an image that has come again in another series, or as the other side."""
    newest = {row.sop_instance_uid: row for row in sorted(arrived, key=lambda row: row.received_at)}
    moved = defaultdict(list)
    for row in holdings.with_uids(session, newest):
        newer = newest[row.sop_instance_uid]
        if row.study_id == study.id and row.state in IN_FORCE and row is not newer:
            moved[row.source].append((copy_of(site, study, row), copy_of(site, study, newer)))
    replaced = {old.row: new.row for pairs in moved.values() if same_pixels(pairs) for old, new in pairs}
    # Copies with UIDs of their own keep their first order, however often the study is sent.
    latest: dict[int, StoredInstance] = {}
    sided = StoredInstance.laterality != "", StoredInstance.kind.is_distinct_from("ct")
    for row in reversed(holdings.instances_of(session, study, StoredInstance.state.in_(IN_FORCE), *sided)):
        if row.pixel_checksum and row not in replaced:
            newer = latest.setdefault(row.pixel_checksum, row)
            if newer.laterality != row.laterality:
                replaced[row] = newer
    holdings.drop_findings(
        session, study, [row for row, new in replaced.items() if holdings.differ(row, new)]
    )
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

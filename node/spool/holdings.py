"""The instances that a study holds, and the findings that rest on them."""

import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pydicom import Dataset
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from node.analysis.stored_finding import StoredFinding
from node.records.identity import identity_columns, scanner_of
from node.records.tables import IN_FORCE, Identity, InstanceState, StoredInstance, Study, StudyState, Transfer
from node.site import Site
from node.spool.arrival import Arrival

_IS_HELD = StoredInstance.state == InstanceState.HELD
_UIDS_AT_ONCE = 10_000


def instances_of(
    session: Session, study: Study, *conditions: ColumnElement[bool]
) -> Sequence[StoredInstance]:
    """In the order in which they first arrived."""
    rows = select(StoredInstance).where(StoredInstance.study_id == study.id, *conditions)
    return session.scalars(rows.order_by(StoredInstance.id)).all()


def with_uids(session: Session, uids: Iterable[str]) -> list[StoredInstance]:
    """The instances of every study that have these SOP Instance UIDs."""
    wanted = list(uids)
    return [
        row
        for start in range(0, len(wanted), _UIDS_AT_ONCE)
        for row in session.scalars(
            select(StoredInstance).where(
                StoredInstance.sop_instance_uid.in_(wanted[start : start + _UIDS_AT_ONCE])
            )
        )
    ]


def held(session: Session, study: Study) -> list[StoredInstance]:
    """Those to measure. The last is the newest whose header has the study's own patient."""
    rows = sorted(instances_of(session, study, _IS_HELD), key=lambda row: (not row.adopted, row.received_at))
    return rows if rows and not rows[-1].adopted else []


def file_of(site: Site, study: Study, row: StoredInstance) -> Path:
    return site.folder.image(study.key, row.series_uid, row.sop_instance_uid)


def files(site: Site, session: Session, study: Study) -> list[Path]:
    return [file_of(site, study, row) for row in held(session, study)]


def describe(study: Study, header: Dataset) -> None:
    """Take over who and what the study is about. What this header leaves empty stays as it was."""
    columns = identity_columns(header)
    study.identity = study.identity or Identity(**columns)
    if not columns["accession_number"]:
        del columns["search_key"]
    for name, value in columns.items():
        if value:
            setattr(study.identity, name, value)
    if "Rows" in header:
        study.scanner = scanner_of(header) or study.scanner or ""


def add(session: Session, study: Study, arrivals: Sequence[Arrival], caller: str) -> list[StoredInstance]:
    """Make or update the row of each arrival, and return those that are now held."""
    namesakes = with_uids(session, (arrival.sop_instance_uid for arrival in arrivals))
    known = {(row.series_uid, row.sop_instance_uid): row for row in namesakes if row.study_id == study.id}
    rows, altered, modalities = {}, [], set(study.modalities.split())
    for arrival in arrivals:
        uids = arrival.series_uid, arrival.sop_instance_uid
        row = rows[uids] = known.setdefault(uids, StoredInstance(study_id=study.id))
        if row.state in IN_FORCE and differ(row, arrival):
            altered.append(row)
        for name in vars(arrival).keys() - {"modality", "rejection"}:
            setattr(row, name, getattr(arrival, name))
        row.caller, row.adopted = caller, False
        if row.state != InstanceState.REJECTED:
            row.state = InstanceState.NOTE if arrival.rejection else InstanceState.HELD
        modalities.add(arrival.modality)
        study.has_ct |= arrival.kind == "ct"
    study.modalities = " ".join(sorted(modalities)).strip()
    session.add_all(rows.values())
    session.flush()
    drop_findings(session, study, altered)
    return [row for row in rows.values() if row.state == InstanceState.HELD]


def differ(old: StoredInstance, new: StoredInstance | Arrival) -> bool:
    """Whether the new copy is known to have other pixels, or to be a radiograph of the other side."""
    checksums, sides = {old.pixel_checksum, new.pixel_checksum} - {None}, {old.laterality, new.laterality}
    return (old.compression == new.compression and len(checksums) == 2) or (
        old.kind != "ct" and sides == {"L", "R"}
    )


def reopen(session: Session, study: Study, *, cut_short: bool = False) -> None:
    """Start the quiet period of a study whose instances have changed."""
    of_study = StoredInstance.study_id == study.id
    study.images = session.scalar(select(func.count()).where(of_study, _IS_HELD)) or 0
    study.disputed = bool(session.scalar(select(func.count()).where(of_study, StoredInstance.disputed)))
    if session.scalar(select(Transfer.id).where(Transfer.study_id == study.id)):
        study.state = StudyState.RECEIVING
    else:
        study.state = StudyState.CONFLICT if study.disputed else StudyState.WAITING
    if not study.disputed:
        study.reason = ""
    study.quiet_since, study.purged = time.time(), False
    study.cut_short = bool(study.images) and (study.cut_short or cut_short)
    study.revision += 1


def of_shoulders(findings: Iterable[StoredFinding]) -> list[StoredFinding]:
    return [finding for finding in findings if finding.shows_shoulder]


def _sources_among(rows: Iterable[StoredInstance]) -> set[str]:
    """The source of a CT's finding is a series, and that of a radiograph's an instance."""
    return {uid for row in rows for uid in (row.series_uid, row.sop_instance_uid)}


def _findings_from(
    study: Study, some: Collection[StoredInstance], among: Collection[StoredInstance]
) -> list[StoredFinding]:
    """The stored findings about a shoulder that may rest on `some` of the study's instances.

    A source that had no usable UID was given one, and could be any of them.
    """
    touched, known = _sources_among(some), _sources_among(among)
    return [
        finding
        for finding in of_shoulders(study.findings)
        if finding.source in touched or (touched and finding.source not in known)
    ]


def drop_findings(session: Session, study: Study, rows: Collection[StoredInstance]) -> None:
    """Those that rest on these instances, and the others of their modality, which share their report."""
    if rows:
        void = {finding.kind for finding in _findings_from(study, rows, instances_of(session, study))}
        study.findings = [finding for finding in study.findings if finding.kind not in void]


def findings_without_images(session: Session, study: Study, examined: Collection[str]) -> list[StoredFinding]:
    """The stored findings whose images were deleted, and have not all been sent again.

    `examined` are the sources that are here now. They stand in where no row has a finding's source.
    """
    rows = instances_of(session, study)
    deleted = [row for row in rows if row.state == InstanceState.DELETED]
    whole = set(examined) - _sources_among(deleted)
    return [finding for finding in _findings_from(study, deleted, rows) if finding.source not in whole]


def forget_files(session: Session, study: Study) -> None:
    """Keep the rows that findings rest on, so that a later correction still finds the results."""
    rows = instances_of(session, study)
    sources = {finding.source for finding in of_shoulders(study.findings)}
    keep_all = not sources <= _sources_among(rows)
    for row in rows:
        if row.state in (InstanceState.HELD, InstanceState.NOTE):
            row.state = InstanceState.DELETED
            if not keep_all and sources.isdisjoint(_sources_among([row])):
                session.delete(row)

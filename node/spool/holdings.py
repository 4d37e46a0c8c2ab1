"""Recording the instances that have arrived, each with a fingerprint of its pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import fields

from sqlalchemy import select
from sqlalchemy.orm import Session

from node.lifecycle.files import image_file
from node.records.tables import NOTE, StoredInstance, Study
from node.site import Site
from node.spool.arrival import Arrival
from node.spool.pixel_comparison import Copy, copy_of, same_pixels
from node.storage.folder import key_of

_UIDS_AT_ONCE = 10_000
_COLUMNS = {each.name for each in fields(Arrival)} - {"modality", "rejection"}


def with_uids(session: Session, uids: Iterable[str]) -> list[StoredInstance]:
    """The instances of every study that have these SOP Instance UIDs."""
    wanted, uid = list(uids), StoredInstance.sop_instance_uid
    batches = (wanted[start : start + _UIDS_AT_ONCE] for start in range(0, len(wanted), _UIDS_AT_ONCE))
    return [row for batch in batches for row in session.scalars(select(StoredInstance).where(uid.in_(batch)))]


def add(
    site: Site, session: Session, study: Study, arrivals: Sequence[Arrival], caller: str
) -> list[StoredInstance]:
    """Make or update the row of each arrival, and return those that may be measured."""
    own = [
        each
        for each in with_uids(session, {each.sop_instance_uid for each in arrivals})
        if each.study_id == study.id
    ]
    rows = {(each.series_uid, each.sop_instance_uid): each for each in own}
    namesakes = {each.sop_instance_uid: each for each in own}
    latest = {(each.series_uid, each.sop_instance_uid): each for each in arrivals}
    transcoded: dict[str, bool] = {}
    for uids, arrival in latest.items():
        earlier = rows.get(uids) or namesakes.get(arrival.sop_instance_uid)
        pixels = key_of(arrival.sop_instance_uid, str(arrival.pixel_checksum))[:12]
        if earlier and earlier.fingerprint and _has_same_pixels(site, earlier, arrival, transcoded):
            pixels = earlier.pixels
        if uids not in rows:
            rows[uids] = StoredInstance(study=study, rejected=earlier.rejected if earlier else "")
            session.add(rows[uids])
        row = rows[uids]
        for name in _COLUMNS:
            setattr(row, name, getattr(arrival, name))
        row.kind = NOTE if arrival.rejection else arrival.kind
        row.caller, row.superseded, row.deleted = caller, False, False
        set_fingerprint(row, pixels)
    study.modalities = " ".join(
        sorted({*study.modalities.split(), *(each.modality for each in arrivals)})
    ).strip()
    study.has_ct |= any(each.kind == "ct" for each in arrivals)
    return [rows[uids] for uids in latest if rows[uids].kind != NOTE and not rows[uids].rejected]


def set_fingerprint(row: StoredInstance, pixels: str) -> None:
    row.fingerprint = pixels if row.kind == "ct" else f"{pixels}/{row.laterality}"


def _has_same_pixels(
    site: Site, earlier: StoredInstance, arrival: Arrival, transcoded: dict[str, bool]
) -> bool:
    """A copy in another transfer syntax is the same image, unless decoding shows otherwise.

    `transcoded` remembers that for each CT series, in which one slice stands for the others.
    """
    key = earlier.study.key
    file = image_file(site, earlier)
    new_file = site.folder.image(key, arrival.series_uid, arrival.sop_instance_uid)
    old = copy_of(earlier, site.folder.overwritten(key) / file.name if file == new_file else file)
    new = Copy(arrival.pixel_checksum, arrival.compression, new_file)
    if old.compression == new.compression and None not in (old.checksum, new.checksum):
        return old.checksum == new.checksum
    if earlier.source not in transcoded:
        transcoded[earlier.source] = same_pixels([(old, new)]) is not False
    return transcoded[earlier.source]

"""The schema of release 0.3: the instances held, withdrawn results, and more to find a study by.

The instances come from the audit log. A node takes in those that a crash kept out of it when it starts.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydicom import Dataset, dcmread

from node.records.identity import identity_columns, scanner_of
from node.records.search_key import search_key
from node.storage.folder import DataFolder
from node.storage.slots import labelled_checksum
from pipelines.dicom.kinds import kind_of
from pipelines.dicom.tags import Tags
from sr_templates.uids import derive_uid

revision = "0002"
down_revision = "0001"

_TEXT: dict[str, Any] = {"nullable": False, "server_default": ""}
_NO: dict[str, Any] = {"nullable": False, "server_default": "0"}
_COLUMNS: list[tuple[str, str, Any, dict[str, Any]]] = [
    ("studies", "modalities", sa.String(), _TEXT),
    ("studies", "scanner", sa.String(), _TEXT),
    ("studies", "disputed", sa.Boolean(), _NO),
    ("identities", "search_key", sa.String(), _TEXT),
    ("identities", "birth_date", sa.String(), _TEXT),
    ("identities", "sex", sa.String(), _TEXT),
    ("identities", "age_years", sa.Double(), {}),
    ("identities", "scanned_at", sa.String(), _TEXT),
    ("results", "series_uid", sa.String(), _TEXT),
    ("results", "modality", sa.String(), {}),
    ("results", "checksum", sa.Integer(), {}),
    ("results", "has_numbers", sa.Boolean(), _NO | {"server_default": "1"}),
    ("results", "context", sa.String(), _TEXT),
    ("results", "withdrawn_at", sa.Double(), {}),
    ("results", "grounds", sa.JSON(none_as_null=True), {}),
    ("results", "corrected_to_id", sa.Integer(), {}),
    ("deliveries", "in_flight", sa.Boolean(), _NO),
    ("deliveries", "offered", sa.Boolean(), _NO),
    ("deliveries", "noted", sa.Boolean(), _NO),
    ("deliveries", "explained", sa.Boolean(), _NO),
]


def upgrade() -> None:
    for table, name, kind, options in _COLUMNS:
        op.add_column(table, sa.Column(name, kind, **options))
    instances = op.create_table(
        "instances",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("study_id", sa.Integer(), sa.ForeignKey("studies.id"), nullable=False, index=True),
        sa.Column("series_uid", sa.String(), nullable=False),
        sa.Column("sop_instance_uid", sa.String(), nullable=False, index=True),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("disputed", sa.Boolean(), **_NO),
        sa.Column("adopted", sa.Boolean(), **_NO),
        sa.Column("caller", sa.String(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("kind", sa.String()),
        sa.Column("number", sa.Double()),
        sa.Column("laterality", sa.String(), nullable=False),
        sa.Column("checksum", sa.Integer()),
        sa.Column("pixel_checksum", sa.Integer()),
        sa.Column("compression", sa.String(), **_TEXT),
    )
    op.create_index("ix_studies_received_at", "studies", ["received_at"])
    op.execute("UPDATE deliveries SET offered = 1 WHERE sent_uid IS NOT NULL")
    # Beside a measured shoulder, nothing tells a key image without numbers from the others.
    op.execute(
        "UPDATE results SET has_numbers = 0"
        " WHERE study_id IN (SELECT id FROM studies WHERE state = 'declined')"
    )
    database = op.get_bind()
    folder = DataFolder(Path(database.engine.url.database or "").parent)
    _fill_results(database)
    for who in database.execute(sa.text("SELECT * FROM identities")).all():
        key = search_key(who.patient_name, who.patient_id, who.accession_number)
        _update(database, "identities", "study_id", who.study_id, {"search_key": key})
    for study in database.execute(sa.text("SELECT id, key, findings FROM studies")).all():
        if rows := list(_instances(database, folder, study)):
            database.execute(instances.insert(), rows)


def _update(database: sa.Connection, table: str, key: str, number: int, values: dict[str, Any]) -> None:
    changes = ", ".join(f"{name} = :{name}" for name in values)
    database.execute(
        sa.text(f"UPDATE {table} SET {changes} WHERE {key} = :number"), values | {"number": number}
    )


def _fill_results(database: sa.Connection) -> None:
    """A report was stored after the objects that came with it, and every series UID followed from a UID."""
    rows = database.execute(sa.text("SELECT * FROM results ORDER BY study_id, id DESC")).all()
    for _, results in groupby(rows, lambda row: row.study_id):
        report = {"kind": "ct", "sop_instance_uid": ""}
        for result in results:
            series_uid = derive_uid(result.sop_instance_uid, "series")
            if result.report:
                report = json.loads(result.report)
                series_uid = report["series_uid"]
            elif result.kind == "key_image":
                series_uid = derive_uid(report["sop_instance_uid"], "key images")
            _update(
                database, "results", "id", result.id, {"series_uid": series_uid, "modality": report["kind"]}
            )


def _instances(database: sa.Connection, folder: DataFolder, study: Any) -> Iterator[dict[str, Any]]:
    """Those whose files are here, or should be, and the deleted ones that a finding rests on."""
    received: dict[tuple[str, str], dict[str, Any]] = {}
    events = sa.text(
        "SELECT at, actor, action, detail FROM events"
        " WHERE study_id = :id AND +action IN ('received', 'purged', 'discarded') ORDER BY id"
    )
    for event in database.execute(events, {"id": study.id}).all():
        if event.action != "received":
            received = {uids: row | {"state": "deleted"} for uids, row in received.items()}
        for series_uid, uids in json.loads(event.detail).get("series", {}).items():
            for uid in uids:
                received[series_uid, uid] = {"state": "held", "caller": event.actor, "received_at": event.at}
    kinds = {each["source"]: each["kind"] for each in json.loads(study.findings) if "source" in each}
    if kinds.keys() - {uid for uids in received for uid in uids} and not folder.study(study.key).exists():
        # A crash left no list of the images behind a finding.
        received["", ""] = {"state": "deleted", "caller": "", "received_at": 0.0}
    headers: dict[str, Dataset] = {}
    for (series_uid, uid), row in received.items():
        kind, checksum = kinds.get(series_uid) or kinds.get(uid), None
        if row["state"] == "deleted" and uid and not kind:
            continue
        file = folder.image(study.key, series_uid, uid)
        with suppress(Exception):
            checksum = labelled_checksum(file)
            # One header stands for its series: reading them all would take hours on a large spool.
            if series_uid not in headers:
                headers[series_uid] = dcmread(file, stop_before_pixels=True)
        tags = Tags(headers.get(series_uid, Dataset()))
        yield row | {
            "study_id": study.id,
            "series_uid": series_uid,
            "sop_instance_uid": uid,
            "kind": kind or kind_of(tags.text("SOPClassUID")),
            "laterality": "",
            "checksum": checksum,
        }
    _describe(database, study, [header for header in headers.values() if "Rows" in header], kinds.values())


def _describe(database: sa.Connection, study: Any, images: list[Dataset], kinds: Iterable[str]) -> None:
    modalities = {Tags(image).text("Modality") for image in images} or {
        "CT" for kind in kinds if kind == "ct"
    }
    columns = {
        "modalities": " ".join(sorted(modalities)),
        "scanner": scanner_of(images[-1]) if images else "",
    }
    _update(database, "studies", "id", study.id, columns)
    if images:
        names = "patient_name patient_id accession_number search_key birth_date sex age_years scanned_at"
        who = identity_columns(images[-1])
        _update(database, "identities", "study_id", study.id, {name: who[name] for name in names.split()})

"""The schema of release 0.4: facts in the place of states, from which one rule derives the rest.

The facts are chosen so that the rule gives what the earlier release had decided, and nothing is sent.
"""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydicom import dcmread

from node.storage.folder import DataFolder, key_of

revision = "0004"
down_revision = "0003"

_TEXT, _NO, _LIST = (sa.String, ""), (sa.Boolean, "0"), (sa.JSON, "[]")
_COLUMNS: dict[str, dict[str, Any]] = {
    "studies": {"progress": _TEXT, "remark": _TEXT, "serial": (sa.Integer, "0")},
    "instances": {"fingerprint": _TEXT, "superseded": _NO, "rejected": _TEXT, "deleted": _NO},
    "results": {"rejected": _TEXT, "deleted": _NO, "listed": _LIST},
    "deliveries": {"fault": _TEXT},
}
_DROPPED = {"instances": ["state", "disputed"], "proposals": ["files", "waiting", "held", "doubt"]}
_UNDELIVERED = "('pending', 'failed', 'unconfirmed', 'refused')"
_STATEMENTS = f"""
UPDATE studies SET remark = CASE WHEN state IN ('failed', 'no_shoulder') THEN reason ELSE '' END,
    progress = CASE WHEN state IN ('receiving', 'waiting', 'measuring', 'conflict') THEN 'due'
    WHEN state IN ('failed', 'discarded') THEN state ELSE 'done' END;

UPDATE instances SET superseded = state = 'superseded', deleted = state = 'deleted',
    rejected = CASE state WHEN 'rejected' THEN '113001' ELSE '' END,
    kind = CASE state WHEN 'note' THEN 'note' ELSE kind END,
    fingerprint = CASE WHEN state = 'rejected' AND received_at = 0 THEN ''
        ELSE fingerprint(sop_instance_uid, pixel_checksum, kind, laterality) END;

UPDATE results SET deleted = 1 WHERE study_id IN (SELECT id FROM studies WHERE purged);

UPDATE deliveries SET state = 'cancelled', reason = '' WHERE state = 'refused'
    AND result_id IN (SELECT id FROM results WHERE deleted OR (NOT current AND modality IS NOT NULL));

UPDATE deliveries SET fault = CASE WHEN reason LIKE 'The result''s file is missing%' THEN 'damaged'
    WHEN reason LIKE 'It cannot commit%' THEN 'not_committed_yet' WHEN refusals THEN 'refused'
    WHEN reason LIKE 'It answered%' THEN 'busy' ELSE 'unreachable' END
WHERE reason != '' AND state IN {_UNDELIVERED};

UPDATE deliveries SET fault = 'damaged' WHERE state = 'cancelled' AND NOT refusals AND result_id IN (
    SELECT id FROM results WHERE current AND (study_id IN (SELECT id FROM studies WHERE state = 'discarded')
        OR study_id IN (SELECT study_id FROM proposals WHERE doubt LIKE 'A verified result was%')));

UPDATE deliveries SET noted = 1, explained = 1
WHERE offered AND result_id IN (SELECT id FROM results WHERE withdrawn_at);

UPDATE results AS notice SET
    listed = (SELECT json_group_array(sop_instance_uid) FROM results
        WHERE study_id = notice.study_id AND withdrawn_at <= notice.created_at),
    corrected_to_id = (SELECT corrected_to_id FROM results WHERE study_id = notice.study_id AND withdrawn_at
        ORDER BY withdrawn_at DESC, id DESC LIMIT 1)
WHERE modality IS NULL AND id IN (SELECT result_id FROM deliveries WHERE state IN {_UNDELIVERED})
"""
# Release 0.2.0 compared no images, and its rows have no checksum of their pixels.
_RIVALS = """
SELECT a.study_id, b.study_id AS rival_id, a.disputed, a.series_uid, b.series_uid AS rival_series_uid,
    a.sop_instance_uid, CASE a.kind WHEN 'ct' THEN a.series_uid ELSE a.sop_instance_uid END AS source
FROM instances a JOIN instances b ON {} AND a.study_id != b.study_id
WHERE a.state IN ('held', 'deleted') AND b.state IN ('held', 'deleted') AND {}
GROUP BY a.study_id, b.study_id, source
"""
_DISPUTED = _RIVALS.format(
    "(a.sop_instance_uid = b.sop_instance_uid OR (a.kind = 'ct' AND a.series_uid = b.series_uid))", "1"
).replace("instances", "(SELECT * FROM instances WHERE disputed)")
_UNCOMPARED = _RIVALS.format(
    "a.sop_instance_uid = b.sop_instance_uid",
    "a.pixel_checksum IS NULL AND b.pixel_checksum IS NULL AND a.sop_instance_uid != '' AND NOT a.disputed"
    " AND a.study_id NOT IN (SELECT study_id FROM events WHERE action = 'chosen')"
    " AND b.study_id NOT IN (SELECT study_id FROM events WHERE action = 'chosen')",
)


def upgrade() -> None:
    _add_to_schema()
    database = op.get_bind()
    folder = DataFolder(Path(database.engine.url.database or "").parent)
    database.connection.create_function("fingerprint", 4, _fingerprint)
    for statement in _STATEMENTS.split(";"):
        database.exec_driver_sql(statement)
    for study in _run("SELECT * FROM studies"):
        _fill_exams(study, _fill_files(folder, study))
    _fill_conflicts(folder)
    op.drop_index("ix_proposals_waiting")
    for table, names in _DROPPED.items():
        with op.batch_alter_table(table) as batch:
            for name in names:
                batch.drop_column(name)


def _add_to_schema() -> None:
    def columns(**kinds: Any) -> list[sa.Column[Any]]:
        return [
            sa.Column(name, kind(), nullable=False, server_default=value)
            for name, (kind, value) in kinds.items()
        ]

    def study_id(**options: Any) -> sa.Column[int]:
        return sa.Column("study_id", sa.Integer(), sa.ForeignKey("studies.id"), nullable=False, **options)

    for table, kinds in _COLUMNS.items():
        for column in columns(**kinds):
            op.add_column(table, column)
    for name in ("height_cm", "weight_kg"):
        op.add_column("identities", sa.Column(name, sa.Double()))
    op.create_table(
        "conflicts",
        sa.Column("id", sa.Integer(), primary_key=True),
        study_id(index=True),
        *columns(source=_TEXT, rival_id=(sa.Integer, "0"), doubt=_TEXT),
    )
    op.create_table(
        "exams",
        study_id(primary_key=True),
        sa.Column("kind", sa.String(), primary_key=True),
        *columns(automatic=_LIST, verified=_LIST, withheld=_NO, reviewed_elsewhere=_NO, order=_TEXT),
        *columns(waiting=_NO, held=_NO, doubt=_TEXT),
    )
    op.create_index("ix_exams_waiting", "exams", ["waiting"])
    op.create_index("ix_studies_serial", "studies", ["serial"])


def _run(statement: str, *values: Any) -> list[Any]:
    found = op.get_bind().exec_driver_sql(
        statement, tuple(json.dumps(each) if isinstance(each, list | dict) else each for each in values)
    )
    return list(found) if found.returns_rows else []


def _fingerprint(uid: str, checksum: object, kind: str | None, side: str) -> str:
    return key_of(uid, str(checksum))[:12] + ("" if kind == "ct" else f"/{side}")


def _fill_files(folder: DataFolder, study: Any) -> list[Any]:
    """Note which files are gone, and the sides that release 0.2.0 did not store. Returns the instances."""
    findings = json.loads(study.findings)
    sides = {each.get("source"): each.get("side") for each in findings if not each.get("side_assumed")}
    unclear = "state NOT IN ('held', 'deleted') OR (pixel_checksum IS NULL AND kind = 'radiograph')"
    for row in _run(
        f"SELECT * FROM instances WHERE study_id = ? AND fingerprint != '' AND ({unclear})", study.id
    ):
        file, side = folder.image(study.key, row.series_uid, row.sop_instance_uid), row.laterality
        if row.pixel_checksum is None and row.kind == "radiograph":
            side = sides.get(row.sop_instance_uid) or ""
            with suppress(Exception):
                header = dcmread(file, stop_before_pixels=True)
                side = str(header.get("ImageLaterality") or header.get("Laterality") or "")[:1]
        fingerprint = _fingerprint(row.sop_instance_uid, row.pixel_checksum, row.kind, side)
        is_deleted = row.state != "held" and not file.exists()
        changes = "laterality = ?, fingerprint = ?, deleted = ?"
        _run(f"UPDATE instances SET {changes} WHERE id = ?", side, fingerprint, is_deleted, row.id)
    undelivered = f"SELECT 1 FROM deliveries WHERE result_id = results.id AND state IN {_UNDELIVERED}"
    for row in _run(
        f"SELECT * FROM results WHERE study_id = ? AND NOT deleted AND NOT EXISTS ({undelivered})", study.id
    ):
        if not folder.result(study.key, row.sop_instance_uid).exists():
            _run("UPDATE results SET deleted = 1 WHERE id = ?", row.id)
    return _run("SELECT * FROM instances WHERE study_id = ? ORDER BY id", study.id)


def _fill_exams(study: Any, instances: list[Any]) -> None:
    findings = json.loads(study.findings)
    proposals, reviews, results = (
        _run(f"SELECT * FROM {table} WHERE study_id = ? ORDER BY id", study.id)
        for table in ("proposals", "reviews", "results")
    )
    in_force = [each for each in instances if each.state in ("held", "deleted")]
    of_source = defaultdict(list)
    for row in in_force:
        for uid in (row.series_uid, row.sop_instance_uid):
            of_source[uid].append(row)

    def images(source: str, stated: str = "[]") -> list[str]:
        """`stated` has the pixel checksums, each with a side."""
        checksums, rows = {each.split()[0] for each in json.loads(stated)}, of_source.get(source, in_force)
        return [
            each.fingerprint for each in [row for row in rows if str(row.pixel_checksum) in checksums] or rows
        ]

    for kind in sorted(
        {each["kind"] for each in findings}
        | {each.modality for each in results if each.modality}
        | {each.kind for each in reviews}
    ):
        found = [each for each in findings if each["kind"] == kind]
        own = [each for each in proposals if each.kind == kind and found]
        is_verified = any(each.get("review") for each in found)
        for row in own:
            behind = images(json.loads(row.automatic)["source"], row.images)
            _run("UPDATE proposals SET images = ? WHERE id = ?", behind, row.id)
        for entry in (each for each in found if not own and not each.get("review")):
            _run(
                "INSERT INTO proposals (study_id, kind, automatic, images,"
                " name, files, changes, waiting, held, doubt) VALUES (?, ?, ?, ?, '', '[]', '{}', 0, 0, '')",
                *(study.id, kind, entry, images(entry.get("source", ""))),
            )
        for row in (each for each in reviews if each.kind == kind):
            stands = bool(row.current) and is_verified
            checksums = {each.split()[0] for each in json.loads(row.images)}
            same = (each for each in instances if row.source in (each.series_uid, each.sop_instance_uid))
            seen = [each.fingerprint for each in same if str(each.pixel_checksum) in checksums]
            behind = images(row.source, row.images) if stands else seen
            _run("UPDATE reviews SET images = ?, current = ? WHERE id = ?", behind, stands, row.id)
        current = [each.sop_instance_uid for each in results if each.current and each.modality == kind]
        live = current if found or study.progress != "due" else []
        doubt, held = (
            " ".join(dict.fromkeys(each.doubt for each in own if each.waiting)),
            any(each.held for each in own),
        )
        _run(
            'INSERT INTO exams (study_id, kind, automatic, verified, withheld, reviewed_elsewhere, "order",'
            " waiting, held, doubt) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(
                study.id,
                kind,
                [] if is_verified else live,
                live if is_verified else [],
                held and not is_verified,
            ),
            "since the review" in doubt or "verdict was sent" in doubt,
            "corrected" if "accession number has been corrected" in doubt else "",
            *(any(each.waiting for each in own), held, doubt.strip()),
        )
    _run(
        f"DELETE FROM proposals WHERE study_id = ? AND kind NOT IN ({', '.join('?' * len(findings))})",
        study.id,
        *(each["kind"] for each in findings),
    )
    # The patient of a reviewed study may have been corrected just before the upgrade.
    for source in of_source if study.progress == "due" else ():
        for review in _run(
            "SELECT kind FROM reviews WHERE source = ?"
            " AND EXISTS (SELECT 1 FROM instances WHERE superseded AND study_id = reviews.study_id)",
            source,
        ):
            _run("INSERT OR IGNORE INTO exams (study_id, kind) VALUES (?, ?)", study.id, review.kind)
            _run(
                "UPDATE exams SET reviewed_elsewhere = 1 WHERE study_id = ? AND kind = ?",
                study.id,
                review.kind,
            )


def _fill_conflicts(folder: DataFolder) -> None:
    def pixels(number: int, series_uid: str, uid: str) -> tuple[str, bytes]:
        [study] = _run("SELECT key FROM studies WHERE id = ?", number)
        image = dcmread(folder.image(study.key, series_uid, uid))
        return image.file_meta.TransferSyntaxUID, image.PixelData

    doubt = "An earlier release has not decided between them."
    for row in {
        (each.study_id, each.rival_id, each.source): each for each in _run(_UNCOMPARED) + _run(_DISPUTED)
    }.values():
        with suppress(Exception):
            ours = pixels(row.study_id, row.series_uid, row.sop_instance_uid)
            theirs = pixels(row.rival_id, row.rival_series_uid, row.sop_instance_uid)
            if not row.disputed and ours[0] == theirs[0] and ours[1] != theirs[1]:
                continue
        values = row.study_id, row.source, row.rival_id, doubt
        _run("INSERT INTO conflicts (study_id, source, rival_id, doubt) VALUES (?, ?, ?, ?)", *values)
        reason = (
            f"Study {row.rival_id} has the same images under another patient or study. {doubt}"
            " Nothing is sent until you run `shoulder-node choose` with the number of the right study."
        )
        _run(
            "UPDATE studies SET state = 'conflict', disputed = 1, reason = ? WHERE id = ?",
            reason,
            row.study_id,
        )
    _run(
        "UPDATE studies SET state = 'waiting', disputed = 0"
        " WHERE disputed AND id NOT IN (SELECT study_id FROM conflicts)"
    )

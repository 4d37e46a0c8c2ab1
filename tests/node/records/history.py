"""Years of a node's work, written in bulk. The audit rows' hashes form no chain."""

import json
import sqlite3
import time
from contextlib import closing

DAYS = 1000
ACTIONS = "received routed measured measured finished delivered confirmed viewed purged purged".split()  # noqa: SIM905
_UID = "'1.2.826.0.1.3680043.8.498.' || (1000000000000 + {})"
_STATEMENTS = f"""
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :studies),
    timed AS (SELECT i, :now - (:studies - i) * {DAYS} * 86400.0 / :studies AS at FROM n)
INSERT INTO studies (id, key, study_uid, state, reason, caller, images, has_ct, revision, cut_short,
    received_at, quiet_since, finished_at, purged, findings, seconds, progress)
SELECT i, printf('%032d', i), {_UID.format("i")}, iif(i % 10, 'measured', 'declined'), '', 'PACS', 144, 1, 2,
    0, at, at, at, at < :now - 13 * 86400, json_array(json_object('kind', 'ct', 'status', 'declined',
    'source', '1.2', 'reason', printf('%.1000c', 'x'))), '{{}}', 'done' FROM timed;

INSERT INTO identities (study_id, patient_name, patient_id, accession_number, search_key)
SELECT id, 'Doe^Jane', 'ID-' || id, 'ACC-' || id, 'doe jane id-' || id || ' acc-' || id FROM studies
WHERE quiet_since > :now - 364 * 86400 OR NOT purged;

INSERT INTO results (study_id, sop_instance_uid, kind, created_at, current, modality)
SELECT studies.id, {_UID.format("4 * studies.id + kinds.key")}, value, finished_at, 1, 'ct'
FROM studies CROSS JOIN json_each('["section", "segmentation", "key_image", "report"]') AS kinds;

INSERT INTO deliveries (result_id, destination, state, reason, attempts, refusals, due_at, sent_uid)
SELECT results.id, 'PACS', iif(kind = 'segmentation', iif(purged, 'cancelled', 'refused'), 'delivered'),
    '', 1, 0, 0, sop_instance_uid FROM results JOIN studies ON studies.id = study_id;

INSERT INTO events (at, actor, action, study_id, study_uid, summary, detail, hash)
SELECT received_at + actions.key, 'node', value, studies.id, study_uid, 'Something was done to the study.',
    '{{"results": "' || printf('%.200c', '1') || '"}}', printf('%064d', 0)
FROM studies CROSS JOIN json_each(:actions) AS actions
"""


def fill_with_history(site, studies):
    """Ten audit rows and four results a study, with a PACS that refuses segmentations. Nothing is due."""
    values = {"studies": studies, "now": time.time() - 60, "actions": json.dumps(ACTIONS)}
    with closing(sqlite3.connect(site.folder.database)) as connection, connection:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000")
        for statement in _STATEMENTS.split(";"):
            connection.execute(statement, values)

"""An output folder of `analyze` or `cohort` once the measuring is done: its entries, and its tables."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from node.analysis.stored_finding import StoredEntry, StoredFinding, entry_from
from node.batch.cohort import flow
from node.batch.cohort.gallery import gallery
from node.batch.cohort.store import GALLERY, INDEX, MANIFEST, SUMMARY, TABLE, Store
from node.batch.outputs import FINDINGS, FINDINGS_TABLE
from node.batch.table import Row, row_of, write_csv, write_table
from node.review.files import latest_review
from node.storage.private import write_whole
from pipelines.errors import InputError
from pipelines.reading import reading


def entries(out: Path) -> list[StoredFinding]:
    """The automatic findings, each with the absolute `path` of its image."""
    document = _document(out)
    if document.get("pseudonymised"):
        raise InputError(f"{out} is pseudonymised, so it does not say where its images are.")
    if (stored := document.get("findings")) is None:
        store = Store(out)
        stored = [entry for key in store.require(INDEX)["studies"] for entry in store.require(key)]
    root = Path(document.get("folder", "")).absolute()
    return [
        each.changed(path=str(root / each.path))
        for each in _read(out, stored)
        if isinstance(each, StoredFinding)
    ]


def thresholds(out: Path) -> dict[str, Any]:
    """As the settings of the measurement."""
    return dict(_document(out).get("thresholds", {}))


def refresh(out: Path) -> None:
    """Write the tables again, with the latest reviews."""
    if (stored := _document(out).get("findings")) is not None:
        write_findings_table(out, _read(out, stored))
        return
    with (store := Store(out)).locked():
        write_cohort_tables(store)


def write_findings_table(out: Path, found: Iterable[StoredEntry]) -> None:
    write_table(out / FINDINGS_TABLE, _rows(out, found))


def write_cohort_tables(store: Store) -> Counter[str]:
    """The table, the summary and the gallery. Returns the count of rows by status."""
    out, index = store.folder, store.require(INDEX)
    studies = [_rows(out, _read(out, store.require(key))) for key in index["studies"]]
    others = _rows(out, _read(out, index["others"]))
    rows = [row for group in (*studies, others) for row in group]
    rows.sort(key=lambda row: (row["path"], row.get("study_uid", ""), row.get("patient_id", "")))
    write_table(out / TABLE, rows)
    write_csv(out / SUMMARY, flow.COLUMNS, flow.flow(index["files"], studies, others))
    write_whole(out / GALLERY, gallery(rows))
    return Counter(row["status"] for row in rows)


def _rows(out: Path, found: Iterable[StoredEntry]) -> list[Row]:
    return [
        row_of(entry, latest_review(out, entry) if isinstance(entry, StoredFinding) else None)
        for entry in found
    ]


def _read(out: Path, stored: Iterable[dict[str, Any]]) -> list[StoredEntry]:
    with reading(f"A finding in {out}"):
        return [entry_from(each) for each in stored]


def _document(out: Path) -> dict[str, Any]:
    for path in (out / MANIFEST, out / FINDINGS):
        if path.is_file():
            with reading(str(path)):
                return dict(json.loads(path.read_bytes()))
    raise InputError(f"{out} is not the output folder of analyze or cohort.")

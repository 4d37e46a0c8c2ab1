"""An output folder of `analyze` or `cohort` once the measuring is done: its entries, and its tables."""

import json
from pathlib import Path
from typing import Any

from node.analysis.stored_finding import StoredFinding
from node.batch.cohort.store import INDEX, MANIFEST, Store
from node.batch.cohort.tables import write_cohort_tables
from node.batch.outputs import FINDINGS, FINDINGS_TABLE
from node.batch.table import read_entries, rows_of, write_table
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
        for each in read_entries(out, stored)
        if isinstance(each, StoredFinding)
    ]


def thresholds(out: Path) -> dict[str, Any]:
    """As the settings of the measurement."""
    return dict(_document(out).get("thresholds", {}))


def refresh(out: Path) -> None:
    """Write the tables again, with the latest reviews."""
    if (stored := _document(out).get("findings")) is not None:
        write_table(out / FINDINGS_TABLE, rows_of(out, read_entries(out, stored)))
        return
    with (store := Store(out)).locked():
        write_cohort_tables(store)


def _document(out: Path) -> dict[str, Any]:
    for path in (out / MANIFEST, out / FINDINGS):
        if path.is_file():
            with reading(str(path)):
                return dict(json.loads(path.read_bytes()))
    raise InputError(f"{out} is not the output folder of analyze or cohort.")

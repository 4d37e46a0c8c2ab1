"""What a cohort shows of its records."""

from collections import Counter

from node.batch.cohort import flow
from node.batch.cohort.gallery import gallery
from node.batch.cohort.store import GALLERY, INDEX, SUMMARY, TABLE, Store
from node.batch.table import read_entries, rows_of, write_csv, write_table
from node.storage.private import write_whole


def write_cohort_tables(store: Store) -> Counter[str]:
    """The table, the summary and the gallery. Returns the count of rows by status."""
    out, index = store.folder, store.require(INDEX)
    studies = [rows_of(out, read_entries(out, store.require(key))) for key in index["studies"]]
    others = rows_of(out, read_entries(out, index["others"]))
    rows = [row for group in (*studies, others) for row in group]
    rows.sort(key=lambda row: (row["path"], row.get("study_uid", ""), row.get("patient_id", "")))
    write_table(out / TABLE, rows)
    write_csv(out / SUMMARY, flow.COLUMNS, flow.flow(index["files"], studies, others))
    write_whole(out / GALLERY, gallery(rows))
    return Counter(row["status"] for row in rows)

"""The node's own results as the cohort's table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlalchemy import select

from node.admin import actions
from node.analysis.stored_finding import Origin, StoredEntry, StoredFinding, Unexamined
from node.batch.outputs import dictionary_of, writing_to
from node.batch.pseudonyms import Pseudonyms
from node.batch.table import Row, row_of, write_table
from node.records.tables import StoredReview, Study, StudyState
from node.site import Site
from node.text import counted
from pipelines.errors import InputError

# In any other state, a study's numbers are withdrawn, in doubt or about to change.
_FINAL = (StudyState.MEASURED, StudyState.DECLINED, StudyState.NO_SHOULDER)


def export_table(site: Site, out: Path, pseudonyms: Pseudonyms | None, actor: str) -> int:
    """Returns the number of rows."""
    for path in (out, dictionary_of(out)):
        if path.exists():
            raise InputError(f"{path} exists. Name a new file with --out.")
    rows = []
    with site.database.reading() as session:
        verdicts = defaultdict(list)
        current = select(StoredReview).filter_by(current=True).order_by(StoredReview.id)
        for verdict in session.scalars(current):
            verdicts[verdict.study_id].append(verdict)
        for study in session.scalars(select(Study).order_by(Study.id).execution_options(yield_per=500)):
            for automatic, reviewed in _findings(study, verdicts[study.id]):
                rows.append(_row(automatic.at(_identity(study)), reviewed, pseudonyms))
    kind = "with pseudonyms" if pseudonyms else "with patient IDs"
    actions.note(site, "exported", f"Exported a table of {counted(len(rows), 'row')}, {kind}.", actor)
    with writing_to(out.parent):
        write_table(out, rows)
    return len(rows)


def _row(entry: StoredEntry, reviewed: StoredFinding | None, pseudonyms: Pseudonyms | None) -> Row:
    if not pseudonyms:
        return row_of(entry, reviewed)
    if isinstance(entry, Unexamined):
        entry = entry.changed(reason="")  # The reason of a whole study may quote a reader.
    return row_of(pseudonyms.hide(entry), reviewed and pseudonyms.hide(reviewed))


def _findings(
    study: Study, verdicts: Sequence[StoredReview]
) -> Iterator[tuple[StoredEntry, StoredFinding | None]]:
    """Each as the node made it, and as its reader left it. A study without any has one that says why."""
    if study.state not in _FINAL or not study.findings:
        yield (
            Unexamined(
                status="failed" if study.state == StudyState.FAILED else "skipped",
                reason=study.reason,
                reason_code=study.state,
            ),
            None,
        )
        return
    yield from ((entry, None) for entry in study.findings if not entry.review)
    for verdict in verdicts:
        review = verdict.reviewed.review and verdict.reviewed.review.changed(touched=verdict.touched)
        yield verdict.automatic, verdict.reviewed.changed(review=review)


def _identity(study: Study) -> Origin:
    """Retention deletes all but the number and the UID."""
    origin = Origin(path=str(study.id), study_uid=study.study_uid)
    if not (who := study.identity):
        return origin
    return origin.changed(
        patient_id=who.patient_id,
        accession_number=who.accession_number,
        study_date=who.scanned_at[:10].replace("-", ""),
        age_years=round(who.age_years, 1) if who.age_years else None,
        sex=who.sex,
        height_cm=who.height_cm,
        weight_kg=who.weight_kg,
    )

"""The scores as a table with a row for each case, for a statistics program."""

from collections.abc import Iterable, Iterator, Sequence

from pipelines.tables import column_key, table_text
from training.report.scores import CANDIDATES, STATED, Score, Scores, as_served
from training.sets.cases import Case


def case_table(cases: Sequence[Case], chapters: Iterable[Scores]) -> str:
    """A column is named after who measured, and then as in the cohort table: `shipped_csa_deg`."""
    rows: dict[Case, dict[str, object]] = {
        case: {"case": case.name, "patient": case.patient, "kind": case.kind}
        | {"held_out": case.held_out, "bmi": case.bmi, "view": case.view}
        for case in cases
    }
    for scores in chapters:
        for score in (each for each in scores.rows if each.reader in CANDIDATES):
            rows[score.case] |= _cells(score, scores.reference)
        for case, candidate, view in scores.views:
            rows[case][f"{column_key(candidate)}_view"] = view
    return table_text(list(dict.fromkeys(name for row in rows.values() for name in row)), rows.values())


def _cells(score: Score, reference: str) -> Iterator[tuple[str, object]]:
    """Against a stated value the reader is always the whole node, and each value has its own reason."""
    reader = column_key(as_served(score.reader) if reference == STATED else score.reader)
    for who, values in ((column_key(reference), score.reference), (reader, score.values)):
        for quantity, number in values.items():
            if quantity.column:
                yield f"{who}_{quantity.column.format(muscle=score.muscle)}", round(float(number), 6)
    if score.reason:
        subject = next(iter(score.reference)).column if reference == STATED else score.muscle
        words = [reader, subject and subject.format(muscle=score.muscle), "reason_code"]
        yield "_".join(filter(None, words)), score.reason.code

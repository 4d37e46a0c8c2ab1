"""The report's tables. Each is made from the scores of one chapter, and most from those of one quantity."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pipelines.tables import column_key, table_text
from training.report.scores import (
    CANDIDATES,
    LABELLED,
    RATERS,
    STATED,
    Quantity,
    Score,
    against_reference,
    as_served,
    grouped,
    paired,
)
from training.sets.cases import Case
from training.statistics import Interval, agreement, deviation, f1, paired_t_test, regression


@dataclass(frozen=True)
class ReportTable:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


def by_quantity(scores: Sequence[Score]) -> dict[Quantity, list[Score]]:
    return grouped(scores, lambda each: each.quantity)


def by_reader(scores: Sequence[Score]) -> dict[str, list[Score]]:
    groups = grouped(scores, lambda each: each.reader)
    return {name: groups[name] for name in (*CANDIDATES, RATERS) if name in groups} | groups


def _number(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−") if np.isfinite(value) else "–"


def _span(interval: Interval, decimals: int) -> str:
    return " to ".join(_number(end, decimals) for end in interval) if np.isfinite(interval).all() else "–"


def differences(scores: Sequence[Score], reader: str, other: str) -> ReportTable:
    rows = []
    for quantity, own in by_quantity(scores).items():
        first, second, patients = paired(own, reader, other, lambda each: each.shown)
        if patients:
            mean, interval, p = paired_t_test(first - second, patients)
            numbers = [_number(value, quantity.decimals) for value in (second.mean(), first.mean(), mean)]
            chance = "< 0.001" if p < 0.001 else _number(p, 3)
            span = _span(interval, quantity.decimals)
            rows.append([quantity.error_label, len(patients), len(set(patients)), *numbers, span, chance])
    header = ["", "n", "Patients", other, reader, "Difference", "95% CI", "p"]
    note = "Paired t-test. In the difference and the test each patient counts once, by their mean."
    return ReportTable(f"{reader} − {other}", header, rows, note)


def error_table(quantity: Quantity, scores: Sequence[Score]) -> ReportTable:
    """A row for each reader, and below it one for each condition and, on labelled images, each muscle."""
    rows = []
    for reader, own in by_reader(scores).items():
        muscles = grouped(
            own, lambda each: each.muscle.label if each.muscle and each.chapter in LABELLED else ""
        )
        rows.append([reader, *_errors(own, quantity.decimals)])
        for parts in (grouped(own, lambda each: each.condition), muscles):
            rows += [
                [f"– {name}", *_errors(part, quantity.decimals)]
                for name, part in parts.items()
                if len(parts) > 1
            ]
    header = ["", "Given", "Mean ± SD", "Median", "Worst", "In interval", "Median half-width", "Withheld"]
    return ReportTable(quantity.error_label, header, rows)


def _errors(scores: Sequence[Score], decimals: int) -> list[str]:
    known = [each for each in scores if np.isfinite(each.error)]
    values, margins = [each.shown for each in known], [each.margin for each in known if each.margin]
    cells = [f"{sum(each.number is not None for each in scores)} of {len(scores)}"]
    if known:
        moments = (float(np.mean(values)), deviation(values))
        spread = " ± ".join(_number(each, decimals) for each in moments if np.isfinite(each))
        worst = max(known, key=lambda each: each.error).shown
        cells += [spread, _number(float(np.median(values)), decimals), _number(worst, decimals)]
    if margins:
        covered = sum(each.error <= each.margin for each in known if each.margin)
        cells += [f"{covered / len(margins):.0%}", _number(float(np.median(margins)), decimals)]
    reasons = Counter(each.reason.code for each in scores if each.reason).most_common()
    return [*cells, *["–"] * (6 - len(cells)), ", ".join(f"{count} {code}" for code, count in reasons)]


def agreement_table(quantity: Quantity, scores: Sequence[Score]) -> ReportTable:
    rows, decimals = [], quantity.decimals
    for reader, own in by_reader(scores).items():
        found, true, patients = against_reference(own)
        if patients:
            result = agreement(found, true, patients)
            rows.append(
                [
                    reader,
                    result.n,
                    f"{_number(result.mae, decimals)} ({_span(result.mae_ci, decimals)})",
                    f"{_number(result.rmse, decimals)} ({_span(result.rmse_ci, decimals)})",
                    _number(result.bias, decimals),
                    _span(result.limits_of_agreement, decimals),
                    *(_number(value, 2) for value in (result.icc, result.slope, result.r2)),
                ]
            )
    header = ["", "n", "MAE (95% CI)", "RMSE (95% CI)", "Bias", "Limits of agreement", "ICC", "Slope", "R²"]
    return ReportTable(quantity.label, header, rows)


def reasons_table(scores: Sequence[Score]) -> ReportTable:
    readers = {name: own for name, own in by_reader(scores).items() if name in CANDIDATES[2:]}
    examples = {each.reason.code: each.reason for own in readers.values() for each in own if each.reason}
    counts = [Counter(each.reason.code for each in own if each.reason) for own in readers.values()]
    rows = [
        [f"{code}, for example: {reason}", *(own[code] for own in counts)]
        for code, reason in examples.items()
    ]
    shares = [f"{count.total()} of {len(own)}" for count, own in zip(counts, readers.values(), strict=True)]
    return ReportTable("Values that are labelled, but withheld", ["", *readers], [["In all", *shares], *rows])


def against_bmi(scores: Sequence[Score]) -> np.ndarray:
    """Two rows: each case's BMI, and its mean score. Every score needs a BMI and an error."""
    cases = grouped(scores, lambda each: each.case)
    return np.array([(case.bmi, np.mean([each.shown for each in own])) for case, own in cases.items()]).T


def bmi_table(scores: Sequence[Score]) -> ReportTable:
    rows = []
    for quantity, group in by_quantity(scores).items():
        for reader, own in by_reader(group).items():
            bmi, values = against_bmi(own)
            slope, _, r2 = regression(bmi, values)
            line = _number(slope, quantity.decimals + 1), _number(r2, 2)
            rows.append([quantity.error_label, reader, len(bmi), *line])
    return ReportTable("Regression on BMI", ["", "Reader", "Cases", "Slope", "R²"], rows)


def confusion_tables(scores: Sequence[Score]) -> Iterator[ReportTable]:
    for reader, own in by_reader([each for each in scores if each.named]).items():
        pairs = [each.named for each in own if each.named]
        counts, names = Counter(pairs), sorted({name for pair in pairs for name in pair})
        rows = [
            [name, *(counts[name, other] for other in names), _number(f1(pairs, name), 2)]
            for name in sorted({true for true, _ in pairs})
        ]
        yield ReportTable(f"{reader}: the truth (rows) and what was found", ["", *names, "F1"], rows)


def case_table(cases: Sequence[Case], scores: Sequence[Score]) -> str:
    """For a statistics program. A column is named after who measured, and then as in the cohort table."""
    rows: dict[Case, dict[str, object]] = {
        case: {"case": case.name, "patient": case.patient, "kind": case.kind}
        | {"held_out": case.held_out, "bmi": case.bmi, "view": case.view}
        for case in cases
    }
    for score in (each for each in scores if each.chapter in LABELLED and each.reader in CANDIDATES):
        row, column = rows[score.case], score.quantity.column.format(muscle=score.muscle)
        if score.quantity.measurement:
            source = "stated" if score.chapter == STATED else "reference"
            row[f"{source}_{column}"] = round(float(score.true), 6)
        if score.named:
            row[f"{column_key(score.reader.removesuffix(as_served('')))}_{column}"] = score.named[1]
        elif score.number is not None:
            row[f"{column_key(score.reader)}_{column}"] = round(float(score.number), 6)
        elif score.reason:
            row[f"{column_key(score.reader)}_{column}_reason_code"] = score.reason.code
    return table_text(list(dict.fromkeys(name for row in rows.values() for name in row)), rows.values())

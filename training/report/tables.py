"""The report's tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from training.report.scores import CANDIDATES, RATERS, SHIPPED, TRAINED, Quantity, Scores, as_served
from training.statistics import Interval, agreement, deviation, f1, paired_t_test, regression


@dataclass(frozen=True)
class ReportTable:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


def _number(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−") if np.isfinite(value) else "–"


def _span(interval: Interval, decimals: int) -> str:
    return " to ".join(_number(end, decimals) for end in interval) if np.isfinite(interval).all() else "–"


def _spread(values: Sequence[float], decimals: int) -> str:
    if not values:
        return "–"
    mean, spread = (_number(value, decimals) for value in (float(np.mean(values)), deviation(values)))
    return f"{mean} ± {spread} ({len(values)})"


def differences(scores: Scores, reader: str, other: str) -> ReportTable:
    rows = []
    for quantity in scores.errors:
        ours, theirs = scores.by_item(reader, quantity), scores.by_item(other, quantity)
        if items := [item for item in ours if item in theirs]:
            patients = [case.patient for case, _ in items]
            first, second = (np.array([side[item] for item in items]) for side in (ours, theirs))
            mean, interval, p = paired_t_test(first - second, patients)
            numbers = [_number(value, quantity.decimals) for value in (second.mean(), first.mean(), mean)]
            chance = "< 0.001" if p < 0.001 else _number(p, 3)
            span = _span(interval, quantity.decimals)
            rows.append([quantity.label, len(items), len(set(patients)), *numbers, span, chance])
    header = ["", "n", "Patients", other, reader, "Difference", "95% CI", "p"]
    note = "Paired t-test. In the difference and the test each patient counts once, by their mean."
    return ReportTable(f"{reader} − {other}", header, rows, note)


def error_table(scores: Scores, quantity: Quantity) -> ReportTable:
    parts = list(dict.fromkeys(row.part for row in scores.rows))
    groups = {part.capitalize(): [part] for part in parts if len(parts) > 1} | {"All": parts}
    rows = [
        [reader]
        + [
            _spread([value for (_, part), value in values.items() if part in group], quantity.decimals)
            for group in groups.values()
        ]
        for reader in scores.readers()
        if (values := scores.by_item(reader, quantity))
    ]
    return ReportTable(f"{quantity.label}: mean ± SD (n)", ["", *groups], rows)


def agreement_table(scores: Scores, quantity: Quantity) -> ReportTable:
    rows, decimals = [], quantity.decimals
    for reader in scores.readers(lambda reader: bool(scores.of(reader, quantity))):
        result = agreement(*scores.pairs(reader, quantity))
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


def declined_tables(scores: Scores) -> Iterator[ReportTable]:
    served = scores.readers(lambda reader: reader in map(as_served, (SHIPPED, TRAINED)))
    readers = served or scores.readers(lambda reader: reader in CANDIDATES)
    totals = Counter(row.reader for row in scores.rows)
    counts = Counter((row.reason.code, row.reader) for row in scores.rows if row.reason)
    examples = {row.reason.code: row.reason for row in reversed(scores.rows) if row.reason}
    declined = Counter(row.reader for row in scores.rows if row.reason)
    shares = [
        f"{declined[reader]} of {totals[reader]} ({declined[reader] / totals[reader]:.0%})"
        for reader in readers
    ]
    codes = dict.fromkeys(code for (code, _), _ in counts.most_common())
    rows = [
        [f"{code}, for example: {examples[code]}", *(counts[code, reader] for reader in readers)]
        for code in codes
    ]
    if readers:
        yield ReportTable("Labelled, but given no number", ["", *readers], [["In all", *shares], *rows])


def against_bmi(scores: Scores, reader: str, quantity: Quantity) -> np.ndarray:
    """Two rows: BMI, and the reader's mean over each case that has one."""
    by_case = defaultdict(list)
    for (case, _), value in scores.by_item(reader, quantity).items():
        by_case[case].append(value)
    return np.array([(case.bmi, np.mean(own)) for case, own in by_case.items() if case.bmi]).reshape(-1, 2).T


def bmi_table(scores: Scores) -> ReportTable:
    rows = []
    for quantity in scores.scored(scores.errors, (SHIPPED, TRAINED, RATERS)):
        for reader in scores.readers(lambda reader: reader in (SHIPPED, TRAINED, RATERS)):
            bmi, values = against_bmi(scores, reader, quantity)
            slope, _, r2 = regression(bmi, values)
            rows.append(
                [quantity.label, reader, len(bmi), _number(slope, quantity.decimals + 1), _number(r2, 2)]
            )
    return ReportTable("Regression on BMI", ["", "Reader", "Cases", "Slope", "R²"], rows)


def view_tables(scores: Scores) -> Iterator[ReportTable]:
    for candidate in dict.fromkeys(candidate for _, candidate, _ in scores.views):
        pairs = [(case.view, found) for case, reader, found in scores.views if reader == candidate]
        counts, views = Counter(pairs), sorted({view for pair in pairs for view in pair}, key=str)
        rows = [
            [view, *(counts[view, other] for other in views), _number(f1(pairs, view), 2)]
            for view in views
            if any(true == view for true, _ in pairs)
        ]
        yield ReportTable(
            f"{candidate}: labelled views (rows) and the node’s",
            ["", *(view or "none" for view in views), "F1"],
            rows,
        )

"""The report: one page that holds its own pictures, and loads nothing."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Template

from training.report import figures, tables
from training.report.scores import RATERS, SHIPPED, TRAINED, Scores, as_served
from training.report.tables import ReportTable


@dataclass(frozen=True)
class Part:
    """`figures` and `overlays` are PNG files with their captions."""

    title: str
    text: str = ""
    tables: Sequence[ReportTable] = ()
    figures: Sequence[tuple[str, bytes]] = ()
    overlays: Sequence[tuple[str, bytes]] = ()
    legend: Mapping[str, str] = field(default_factory=dict)


def gains(scores: Scores) -> list[ReportTable]:
    pairs = [(TRAINED, SHIPPED), (as_served(TRAINED), as_served(SHIPPED))]
    return [table for pair in pairs if (table := tables.differences(scores, *pair)).rows]


def parts_of(scores: Scores) -> Iterator[Part]:
    if gained := gains(scores):
        yield Part("The gain from training", tables=gained)
    if scores.rows:
        tests = [tables.differences(scores, candidate, RATERS) for candidate in (SHIPPED, TRAINED)]
        errors = [tables.error_table(scores, quantity) for quantity in scores.scored(scores.errors)]
        yield Part("Against the reference", tables=[*errors, *tests])
        yield Part("Declined", tables=list(tables.declined_tables(scores)))
        yield Part(
            "Measurements",
            "Intervals are from a bootstrap over patients. Bias is the reader less the reference. The ICC is "
            "two-way, for absolute agreement of single measurements. The figures show the plain rows.",
            [tables.agreement_table(scores, quantity) for quantity in scores.scored(scores.measures)],
            [
                ("Regressions. The dotted line is perfect agreement.", figures.regressions(scores)),
                (
                    "Bland–Altman plots, with the bias and the 95% limits of agreement.",
                    figures.bland_altman(scores),
                ),
            ],
        )
        if any(row.case.bmi for row in scores.rows):
            plots = [("A dot for each case.", figures.errors_by_bmi(scores))]
            yield Part("Against BMI", tables=[tables.bmi_table(scores)], figures=plots)
        else:
            yield Part("Against BMI", "The list of labels gave no bmi column for these cases.")
    if scores.views:
        yield Part("Views", tables=list(tables.view_tables(scores)))
    if scores.worst:
        legend = {reader: figures.COLOURS[reader] for shown in scores.worst for reader in shown.lines}
        yield Part(
            "The worst cases",
            overlays=[(each.caption, figures.overlay(each)) for each in scores.worst],
            legend=legend,
        )


def render(facts: Mapping[str, str], chapters: Sequence[tuple[str, str, Sequence[Part]]]) -> str:
    """Each chapter is a title, a paragraph and its parts."""
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    template = Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return template.render(facts=facts, chapters=chapters, encoded=lambda png: base64.b64encode(png).decode())

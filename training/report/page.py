"""The report: one page that holds its own pictures, and loads nothing."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jinja2 import Template
from rich.console import Console
from rich.table import Table

from pipelines.findings import Thresholds
from training.report import figures, tables
from training.report.scores import (
    CT,
    RADIOGRAPHS,
    RATERS,
    SHIPPED,
    STATED,
    TRAINED,
    Overlay,
    Score,
    as_served,
    grouped,
)
from training.report.tables import ReportTable

_AGREEMENT_PLOTS = {
    "Regressions. The dotted line is perfect agreement.": figures.regressions,
    "Bland–Altman plots, with the bias and the 95% limits of agreement.": figures.bland_altman,
}


@dataclass(frozen=True)
class Part:
    """`figures` and `overlays` are PNG files with their captions."""

    title: str
    text: str = ""
    tables: Sequence[ReportTable] = ()
    figures: Sequence[tuple[str, bytes]] = ()
    overlays: Sequence[tuple[str, bytes]] = ()
    legend: Mapping[str, str] = field(default_factory=dict)


def methods(thresholds: Thresholds) -> dict[str, str]:
    """The paragraph that heads each chapter on labels."""
    muscle_hu = f"{thresholds.fat_below_hu:g} to {thresholds.bone_above_hu:g} HU".replace("-", "−")
    return {
        CT: "The reference is the STAPLE of the raters’ outlines, or the only rater’s. A plain row outlines "
        "the labelled section, as the CT paper did, and declines nothing. A row “as served” is the whole "
        f"node, which finds its own section and may decline. Muscle runs from {muscle_hu}, and the rule for "
        f"the remaining muscle is {thresholds.remaining_muscle}.",
        RADIOGRAPHS: "The reference is the mean of the raters’ points, and angles are taken in true aspect. "
        "A plain row has every image on which a joint was found. A row “as served” has only what the node "
        "reports. The landmark error is their mean distance, in per cent of the glenoid’s height.",
        STATED: "The reference is the mean of the numbers that the raters stated in the list of labels. "
        "A sign counts as 1 or 0.",
    }


def _gains(scores: Sequence[Score]) -> list[ReportTable]:
    pairs = [(TRAINED, SHIPPED), (as_served(TRAINED), as_served(SHIPPED))]
    return [table for pair in pairs if (table := tables.differences(scores, *pair)).rows]


def print_tables(scores: Sequence[Score]) -> None:
    for chapter, own in grouped(scores, lambda each: each.chapter).items():
        for main in _main_tables(own):
            table = Table(*main.header, box=None, pad_edge=False)
            for row in main.rows:
                table.add_row(*map(str, row))
            Console(width=150).print(f"{chapter}: {main.caption}", table, "", highlight=False)


def _main_tables(scores: Sequence[Score]) -> Iterator[ReportTable]:
    shows_all, gains = scores[0].chapter not in (CT, RADIOGRAPHS), _gains(scores)
    yield from gains
    for quantity, own in {} if gains else tables.by_quantity(scores).items():
        if quantity.main or shows_all:
            yield tables.error_table(quantity, own)
    yield from tables.confusion_tables(scores)


def parts_of(scores: Sequence[Score], worst: Sequence[Overlay]) -> Iterator[Part]:
    quantities = tables.by_quantity(scores)
    if gained := _gains(scores):
        yield Part("The gain from training", tables=gained)
    errors = [tables.error_table(*each) for each in quantities.items()]
    tests = [tables.differences(scores, name, RATERS) for name in figures.plotted(scores) if name != RATERS]
    yield Part("Against the reference", tables=[*errors, *tests, *tables.confusion_tables(scores)])
    yield Part("Declined", tables=[tables.reasons_table(scores)])
    if measured := [each for each in scores if each.quantity.measurement and np.isfinite(each.error)]:
        yield Part(
            "Measurements",
            "Intervals are from a bootstrap over patients. Bias is the reader less the reference. The ICC is "
            "two-way, for absolute agreement of single measurements.",
            [tables.agreement_table(*each) for each in tables.by_quantity(measured).items()],
            [(caption, figures.panels(measured, draw)) for caption, draw in _AGREEMENT_PLOTS.items()],
        )
    if with_bmi := [each for each in scores if each.case.bmi and np.isfinite(each.error)]:
        plots = [("A dot for each case.", figures.panels(with_bmi, figures.errors_by_bmi))]
        yield Part("Against BMI", tables=[tables.bmi_table(with_bmi)], figures=plots)
    if worst:
        legend = {reader: figures.COLOURS[reader] for shown in worst for reader in shown.lines}
        overlays = [(each.caption, figures.overlay(each)) for each in worst]
        yield Part("The worst cases", overlays=overlays, legend=legend)


def render(facts: Mapping[str, str], chapters: Sequence[tuple[str, str, Sequence[Part]]]) -> str:
    """Each chapter is a title, a paragraph and its parts."""
    source = Path(__file__).with_suffix(".html").read_text("utf-8")
    template = Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return template.render(facts=facts, chapters=chapters, encoded=lambda png: base64.b64encode(png).decode())

"""The report's figures, as PNG."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from training.report.scores import (
    RATERS,
    REFERENCE,
    SHIPPED,
    TRAINED,
    Overlay,
    Score,
    against_reference,
    as_served,
)
from training.report.tables import against_bmi, by_quantity, by_reader
from training.statistics import limits_of_agreement, regression

COLOURS = {SHIPPED: "#56b4e9", TRAINED: "#d55e00", RATERS: "#009e73", REFERENCE: "#f0e442"}
_MARKERS = {SHIPPED: "o", TRAINED: "^", RATERS: "+"}


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def plotted(scores: Sequence[Score]) -> dict[str, str]:
    """Each reader that is drawn, with the name of its colour: the plain rows, or else those as served."""
    readers = {each.reader for each in scores}
    return {name if name in readers else as_served(name): name for name in _MARKERS}


def panels(scores: Sequence[Score], draw: Callable[[Axes, dict[str, list[Score]]], None]) -> bytes:
    """A panel for each quantity, over one legend. `draw` gets its scores by colour."""
    quantities = by_quantity(scores)
    rows, columns = math.ceil(len(quantities) / 4), min(len(quantities), 4)
    figure = Figure((3.1 * columns + 0.4, 3 * rows + 0.4), dpi=100, layout="constrained")
    for number, (quantity, own) in enumerate(quantities.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(textwrap.fill(quantity.label, 34), fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.locator_params(nbins=5)
        readers = by_reader(own)
        draw(axes, {name: readers[reader] for reader, name in plotted(own).items() if reader in readers})
    dots = {str(each.get_label()): each for axes in figure.axes for each in axes.collections}
    figure.legend(dots.values(), dots, loc="outside lower center", ncols=len(_MARKERS), frameon=False)
    return _png(figure)


def _scatter(axes: Axes, name: str, x: np.ndarray, y: np.ndarray, with_line: bool) -> None:
    axes.scatter(x, y, 18, COLOURS[name], marker=_MARKERS[name], alpha=0.75, label=name)
    slope, intercept, _ = regression(x, y)
    if with_line and np.isfinite(slope):
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, intercept + slope * ends, color=COLOURS[name], linewidth=1)


def regressions(axes: Axes, readers: dict[str, list[Score]]) -> None:
    for name, own in readers.items():
        found, true, _ = against_reference(own)
        _scatter(axes, name, true, found, with_line=True)
    ends = [min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])]
    axes.plot(ends, ends, ":", color="grey", linewidth=1)
    axes.set(xlabel="Reference", ylabel="Measured", xlim=ends, ylim=ends)


def bland_altman(axes: Axes, readers: dict[str, list[Score]]) -> None:
    for name, own in readers.items():
        found, true, _ = against_reference(own)
        _scatter(axes, name, (found + true) / 2, found - true, with_line=False)
        if len(found) > 1:
            low, high = limits_of_agreement(found - true)
            for level, style in ((low, "--"), ((low + high) / 2, "-"), (high, "--")):
                axes.axhline(level, color=COLOURS[name], linestyle=style, linewidth=0.9)
    axes.set(xlabel="Mean of both", ylabel="Measured − reference")


def errors_by_bmi(axes: Axes, readers: dict[str, list[Score]]) -> None:
    for name, own in readers.items():
        bmi, values = against_bmi(own)
        _scatter(axes, name, bmi, values, with_line=True)
    axes.set(xlabel="BMI (kg/m²)", ylabel="Error or overlap")


def overlay(shown: Overlay) -> bytes:
    """The picture with each reader's lines, cropped to a square round them."""
    points = np.vstack([line for lines in shown.lines.values() for line in lines])
    middle, scale = (points.min(axis=0) + points.max(axis=0)) / 2, np.array([1, shown.pixel_aspect])
    reach = 0.62 * (np.ptp(points, axis=0) * scale).max() / scale
    figure = Figure((3.6, 3.6), dpi=100, facecolor="black")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(shown.picture, "gray", vmin=0, vmax=1, aspect=shown.pixel_aspect)
    for reader, lines in shown.lines.items():
        for line in lines:
            marker = "o" if len(line) < 4 else ""
            axes.plot(*line.T, color=COLOURS[reader], linewidth=1.1, marker=marker, markersize=4)
    (left, top), (right, bottom) = middle - reach, middle + reach
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    return _png(figure)

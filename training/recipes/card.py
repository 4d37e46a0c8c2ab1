"""A trained model's card, and its learning curves."""

import json
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION
from pipelines.tables import read_json
from training.loop import CURVE
from training.recipes.settings import Recipe
from training.sets.cases import Case

CARD, CURVES = "card.md", "curves.png"

_STARTS = {
    "shipped": "It started from the shipped weights, so their credits and licences hold for it too.",
    "imagenet": "Its encoder started from timm’s ImageNet weights.",
    "random": "It started from random weights.",
}
_BESIDE = "The shipped network is stored with it, and still judges whether an image can be measured."
_LIMITS = {
    "muscle_unets": "It has no class for bone, so an outline that strays onto bone reads as secondary bone.",
    "landmarks": "Only the layers that place the landmarks have changed. The others judge views as shipped.",
    "glenoid": "Trained on a site’s rims, it gives no bone loss.",
    "named_views": "It only tells AP, axillary and Y views apart. All else is judged as shipped.",
    "heatmaps": _BESIDE,
    "views": _BESIDE,
}


def write_card(
    folder: Path, recipe: Recipe, cases: Sequence[Case], runs: Sequence[Path], intervals: Sequence[str]
) -> None:
    """It names no patient, image or rater, so that the folder can be passed on."""
    draw_curves(runs).savefig(folder / CURVES)
    raters = {rater for case in cases for rater in [*case.shoulders, *case.landmarks_px]}
    settings = "\n".join(f"{key} = {json.dumps(value)}" for key, value in recipe.model_dump().items())
    (folder / CARD).write_text(
        f"""# {folder.name} {read_json(folder / "model.json")["sha256"][:12]}

Trained on {date.today()} with {SOFTWARE_NAME} {SOFTWARE_VERSION}. For research use only.
{_STARTS[recipe.start]} The terms of the training images may restrict its use.

| Cases | Patients | Raters |
|---|---|---|
| {len(cases)} | {len({case.patient for case in cases})} | {len(raters)} |

## Accuracy and limits

Run `shoulder-train evaluate SET --models FOLDER` to measure its accuracy, and keep the report with this card.
{" ".join(intervals) or "The node’s uncertainty intervals were set for the shipped model."}
{_LIMITS.get(recipe.network, "")}

## Recipe

```toml
{settings}
```

![Learning curves]({CURVES})
""",
        "utf-8",
    )


def draw_curves(runs: Sequence[Path]) -> Figure:
    """The sum of the losses, with a line for each network."""
    figure = Figure((6.5, 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for run in runs:
        curve = np.genfromtxt(run / CURVE, delimiter=",", names=True, ndmin=1)
        names = curve.dtype.names or ()
        training = sum(curve[name] for name in names if name not in ("step", "validation"))
        axes.plot(curve["step"], training, ".-", color="#0072b2", label="training")
        if "validation" in names:
            axes.plot(curve["step"], curve["validation"], ".-", color="#d55e00", label="validation")
    lines = {str(line.get_label()): line for line in axes.lines}
    axes.legend(lines.values(), lines, frameon=False)
    axes.set(xlabel="Step", ylabel="Loss")
    return figure

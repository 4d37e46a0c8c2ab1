from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from node.batch.options import (
    AcceptModels,
    BoneAbove,
    Device,
    FatBelow,
    Masks,
    ModelsDir,
    Remaining,
    thresholds_from,
)


def analyze(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="DICOM, NIfTI, NRRD, PNG or JPEG files, or folders."),
    ],
    out: Annotated[Path, typer.Option(help="The folder for findings.json, pictures and DICOM results.")],
    replace: Annotated[bool, typer.Option("--replace", help="Remove another run's results from it.")] = False,
    masks: Masks = False,
    models: ModelsDir = None,
    accept_models: AcceptModels = False,
    device: Device = "auto",
    fat_below_hu: FatBelow = None,
    bone_above_hu: BoneAbove = None,
    remaining_muscle: Remaining = "envelope",
) -> None:
    """Measure files on disk, with no network."""
    from node.batch.analyze import analyze_paths
    from node.batch.models import load_models

    thresholds = thresholds_from(fat_below_hu, bone_above_hu, remaining_muscle)
    load = partial(load_models, models, device, bool(models) and not accept_models)
    if not analyze_paths(paths, out, load, thresholds, replace, masks):
        raise typer.Exit(2)

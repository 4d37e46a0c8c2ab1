from pathlib import Path
from typing import Annotated

import typer

from node.batch.options import BoneAbove, FatBelow, ModelsDir, thresholds_from


def analyze(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="DICOM, NIfTI, NRRD, PNG or JPEG files, or folders."),
    ],
    out: Annotated[Path, typer.Option(help="The folder for findings.json, pictures and DICOM results.")],
    replace: Annotated[bool, typer.Option("--replace", help="Remove another run's results from it.")] = False,
    models: ModelsDir = None,
    fat_below_hu: FatBelow = None,
    bone_above_hu: BoneAbove = None,
) -> None:
    """Measure files on disk, with no network."""
    from node.batch.analyze import analyze_paths

    if not analyze_paths(paths, out, models, thresholds_from(fat_below_hu, bone_above_hu), replace):
        raise typer.Exit(2)

"""`shoulder-train ct`. Heavy imports wait until a command runs."""

import csv
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Rebuild and evaluate the shipped CT models.", no_args_is_help=True)

Data = Annotated[Path, typer.Option(exists=True, file_okay=False, help="Holds ct/train and ct/test.")]
Out = Annotated[Path, typer.Option(file_okay=False, help="Gets the models' folders.")]


@app.command()
def evaluate(
    data: Data,
    models: Annotated[Path | None, typer.Option(help="Models to use in place of the shipped ones.")] = None,
    repeats: Annotated[int, typer.Option(min=0, help="Simulations per shoulder; 0 leaves them out.")] = 16,
) -> None:
    """Print the model card's figures, for real scans and for simulations apart."""
    from pipelines.models import Models
    from training.ct.cases import read_shoulders
    from training.ct.evaluation import report

    images = data / "ct" / "test"
    for line in report.evaluate(
        read_shoulders(images / "labels"), _arms_down(data), images, Models.load(models).ct, repeats
    ):
        typer.echo(line)


@app.command()
def calibrate(data: Data, out: Out, repeats: Annotated[int, typer.Option(min=1)] = 16) -> None:
    """Fit the muscles' intervals on simulated disease, and store them with the models in --out."""
    from training.ct.cases import read_shoulders
    from training.ct.evaluation import calibration

    images, arms_down = data / "ct" / "test", _arms_down(data)
    shoulders = [each for each in read_shoulders(images / "labels") if each.case in arms_down]
    for line in calibration.calibrate(shoulders, images, out, repeats):
        typer.echo(line)


@app.command()
def evaluate_glenoid(
    data: Data,
    models: Annotated[Path | None, typer.Option(help="Models to use in place of the shipped ones.")] = None,
    calibrate: Annotated[bool, typer.Option(help="Store new intervals with ct_glenoid in --models.")] = False,
) -> None:
    """Print the glenoid's and the bones' figures, for real scans and for known warps apart."""
    from pipelines.models import Models
    from training.ct.cases import read_shoulders
    from training.ct.evaluation import glenoid

    if calibrate and not (models and (models / "ct_glenoid").is_dir()):
        raise typer.BadParameter("--calibrate needs --models with a folder that holds ct_glenoid.")
    images, out = data / "ct" / "test", models if calibrate else None
    for line in glenoid.evaluate(read_shoulders(images / "labels"), images, Models.load(models).ct, out):
        typer.echo(line)


def _arms_down(data: Path) -> set[str]:
    with (data / "ct" / "index.csv").open(encoding="utf-8") as index:
        paths = [Path(row["path"]) for row in csv.DictReader(index) if row["arms"] == "down"]
    return {path.name.removesuffix(".nii.gz") for path in paths}

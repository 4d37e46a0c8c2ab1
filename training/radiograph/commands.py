"""`shoulder-train radiograph`. Heavy imports wait until a command runs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pipelines.errors import InputError

app = typer.Typer(help="Fit and evaluate the radiograph models.", no_args_is_help=True)

Data = Annotated[Path, typer.Option(exists=True, file_okay=False, help="Holds radiographs/, ct/ and atlas/.")]


@app.command()
def calibrate(
    data: Data,
    out: Annotated[Path, typer.Option(exists=True, file_okay=False, help="The folder that `fit` wrote to.")],
    rim_weight: Annotated[
        float, typer.Option(min=0, max=1, help="How far the rim network moves the rims.")
    ] = 0,
    projections: Annotated[int, typer.Option(min=20, help="How many projections go into each fit.")] = 150,
    seed: int = 1,
) -> None:
    """Fit the intervals, and store them with the landmark model."""
    import numpy as np

    from pipelines.networks.store import LIMITS, update_settings
    from pipelines.radiograph.limits import LandmarkLimits
    from pipelines.radiograph.networks import LANDMARKS, RadiographModels
    from training.radiograph.evaluation import calibration
    from training.radiograph.evaluation.projections import held_out_specimens
    from training.rebuild.provenance import provenance

    if not (out / LANDMARKS).is_dir():
        raise InputError(f"{out} holds no {LANDMARKS} model.")
    models = RadiographModels.load(out, LandmarkLimits(rim_weight=rim_weight))
    limits = calibration.calibrate(models, held_out_specimens(data), projections, np.random.default_rng(seed))
    update_settings(out / LANDMARKS, {LIMITS: asdict(limits)}, provenance(seed))
    typer.echo(limits)


@app.command()
def evaluate(
    data: Data,
    models: Annotated[Path | None, typer.Option(help="Models to use in place of the shipped ones.")] = None,
    projections: Annotated[int, typer.Option(min=20, help="How many projections go into a figure.")] = 100,
) -> None:
    """Print the model card's figures, for real images and for projections apart."""
    from pipelines.networks.store import SHIPPED
    from pipelines.radiograph.networks import RadiographModels
    from training.radiograph.evaluation.projections import held_out_specimens
    from training.radiograph.evaluation.real import evaluate_real
    from training.radiograph.evaluation.simulated import evaluate_projections

    loaded = RadiographModels.load(models or SHIPPED)
    for line in evaluate_real(data / "radiographs", loaded):
        typer.echo(line)
    for line in evaluate_projections(held_out_specimens(data), loaded, projections):
        typer.echo(line)

"""`shoulder-train radiograph`. Heavy imports wait until a command runs."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pipelines.errors import InputError

app = typer.Typer(help="Fit and evaluate the radiograph models.", no_args_is_help=True)

Data = Annotated[Path, typer.Option(exists=True, file_okay=False, help="Holds radiographs/, ct/ and atlas/.")]


class RadiographNetwork(StrEnum):
    FINDER = "finder"
    LANDMARKS = "landmarks"
    RIM = "rim"


_STEPS = {RadiographNetwork.FINDER: 8000, RadiographNetwork.LANDMARKS: 16000, RadiographNetwork.RIM: 8000}


@app.command()
def fit(
    name: RadiographNetwork,
    data: Data,
    out: Annotated[Path, typer.Option(file_okay=False, help="Gets the model's folder and the bones' DRRs.")],
    steps: Annotated[
        int | None, typer.Option(min=1, help="By default, enough for a start from ImageNet’s weights.")
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Fine-tune the model in this models folder."),
    ] = None,
    seed: int = 0,
) -> None:
    """Train one model. An interrupted run goes on from its checkpoint."""
    from training.loop import Schedule
    from training.radiograph.examples import ExampleSource, real_examples
    from training.radiograph.finder import fit_finder
    from training.radiograph.landmarker import fit_landmarker
    from training.radiograph.library import training_library
    from training.radiograph.rim import fit_rim

    real, model = real_examples(data / "radiographs"), f"radiograph_{name}"
    source = ExampleSource(training_library(data, out / "radiograph_library.npz"), real)
    if start:
        # The rim network is the landmark network, taught to look closer.
        start /= "radiograph_landmarks" if name == RadiographNetwork.RIM else model
    rate = 6e-4 if start and name != RadiographNetwork.RIM else 1.5e-3
    fitter = {
        RadiographNetwork.FINDER: fit_finder,
        RadiographNetwork.LANDMARKS: fit_landmarker,
        RadiographNetwork.RIM: fit_rim,
    }[name]
    fitter(source, Schedule(steps or _STEPS[name], rate, seed=seed, start=start), out / model)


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

"""`shoulder-train radiograph`. Heavy imports wait until a command runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Fit and evaluate the radiograph models.", no_args_is_help=True)

Data = Annotated[Path, typer.Option(exists=True, file_okay=False, help="Holds radiographs/, ct/ and atlas/.")]


class Name(StrEnum):
    FINDER = "finder"
    LANDMARKS = "landmarks"


_STEPS = {Name.FINDER: 8000, Name.LANDMARKS: 16000}


@app.command()
def fit(
    name: Name,
    data: Data,
    out: Annotated[Path, typer.Option(file_okay=False, help="Gets the model's folder and the bones' DRRs.")],
    steps: Annotated[
        int | None, typer.Option(min=1, help="By default enough to start from ImageNet.")
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Fine-tune the model in this models folder."),
    ] = None,
    seed: int = 0,
) -> None:
    """Train one model. An interrupted run goes on from its checkpoint."""
    from training.loop import Schedule
    from training.radiograph.examples import Source, real_examples
    from training.radiograph.finder import fit_finder
    from training.radiograph.landmarker import fit_landmarker
    from training.radiograph.library import training_library

    real, model = real_examples(data / "radiographs"), f"radiograph_{name}"
    source = Source(training_library(data, out / "radiograph_library.npz"), real)
    schedule = Schedule(
        steps or _STEPS[name], 6e-4 if start else 1.5e-3, seed=seed, start=start and start / model
    )
    fitter = fit_finder if name == Name.FINDER else fit_landmarker
    fitter(source, schedule, out / model)


@app.command()
def evaluate(
    data: Data,
    models: Annotated[
        Path | None, typer.Option(help="A folder with both models; by default the shipped ones.")
    ] = None,
    projections: Annotated[int, typer.Option(min=20, help="How many projections of the test CTs.")] = 200,
) -> None:
    """Print the model card's figures, for real images and for projections apart."""
    from pipelines.networks.store import SHIPPED
    from pipelines.radiograph.pipeline import RadiographModels
    from training.radiograph.evaluation import evaluate_projections, evaluate_real

    loaded = RadiographModels.load(models or SHIPPED)
    for lines in (
        evaluate_real(data / "radiographs", loaded),
        evaluate_projections(data, loaded, projections),
    ):
        for line in lines:
            typer.echo(line)

"""The commands of a reader."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, StudyNumber, actor, open_site, wait_for_interrupt
from node.commands.research import AcceptModels, ModelsDir

By = Annotated[str, typer.Option(metavar="NAME", help="The reader, as the report should name them.")]


def accept(study: StudyNumber, by: By, config: Config = DEFAULT_CONFIG) -> None:
    """Verify a study's results in a reader's name."""
    from node.commands import verdicts

    typer.echo("\n".join(verdicts.accept(open_site(config), study, by, actor())))


def correct(
    study: StudyNumber,
    file: Annotated[
        Path,
        typer.Argument(help="A finding as in findings.json: kind, side, and what you change."),
    ],
    by: By,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Measure a finding again from a reader's marks, and verify its report."""
    from node.commands import verdicts

    typer.echo("\n".join(verdicts.correct(open_site(config), study, file, by, actor())))


def reject(
    study: StudyNumber,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes to the PACS.")],
    by: By,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Withdraw a study's results in a reader's name."""
    from node.commands import verdicts

    typer.echo("\n".join(verdicts.reject(open_site(config), study, reason, by, actor())))


def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The output folder of analyze or cohort.")],
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="The reader. By default your login name.")
    ] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Hide the node's marks and numbers.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback. By default a free one.")] = 0,
    models: ModelsDir = None,
    accept_models: AcceptModels = False,
) -> None:
    """Review the findings in an output folder, in a browser."""
    from node.console.standalone import reviewing
    from node.review.exam import reader_name
    from node.settings import MeasurementSettings

    settings = MeasurementSettings(models_dir=models and models.absolute(), accept_models=accept_models)
    with reviewing(folder, reader_name(by or getpass.getuser()), blind, port, settings) as address:
        typer.echo(f"Open {address}\nEach verdict is saved at once. Press Ctrl+C to stop.")
        wait_for_interrupt()

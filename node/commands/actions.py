"""The commands that put a study right."""

from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, StudyNumber, StudyNumbers, actor, open_site
from node.text import counted
from pipelines.errors import InputError


def retry(
    studies: StudyNumbers = None,
    config: Config = DEFAULT_CONFIG,
    failed: Annotated[bool, typer.Option("--failed", help="Every study that has failed.")] = False,
) -> None:
    """Measure studies again. Only results that differ are sent."""
    from node.admin import actions
    from node.admin.search import list_studies
    from node.records.tables import StudyState

    if bool(studies) == failed:
        raise InputError("Give either study numbers or --failed.")
    site = open_site(config)
    numbers = studies or [study.id for study in list_studies(site, state=StudyState.FAILED, limit=None)]
    for number in numbers:
        actions.retry(site, number, actor())
        typer.echo(f"Study {number} will be measured again.")
    if not numbers:
        typer.echo("No study has failed.")


def resend(
    studies: StudyNumbers = None,
    config: Config = DEFAULT_CONFIG,
    to: Annotated[str | None, typer.Option(help="One destination's name, in place of all.")] = None,
    undelivered: Annotated[
        bool, typer.Option("--undelivered", help="All that has not been delivered.")
    ] = False,
) -> None:
    """Send the results of studies again."""
    from node.admin import actions
    from node.admin.search import list_studies

    if bool(studies) == undelivered:
        raise InputError("Give either study numbers or --undelivered.")
    site = open_site(config)
    numbers = studies or [study.id for study in list_studies(site, undelivered=True, limit=None)]
    for number in numbers:
        queued = actions.resend(site, number, actor(), to, all_results=not undelivered)
        typer.echo(f"Study {number}: {counted(queued, 'result')} in the outbox.")
    if not numbers:
        typer.echo("Everything has been delivered.")


def discard(study: StudyNumber, config: Config = DEFAULT_CONFIG) -> None:
    """Delete a study's images and results, delivered or not."""
    from node.admin import actions

    actions.discard(open_site(config), study, actor())
    typer.echo(f"The files of study {study} are deleted.")


def choose(
    studies: Annotated[
        list[int], typer.Argument(metavar="NUMBER...", help="The right study. Name both to keep both.")
    ],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Resolve a conflict between studies that have the same images. The other's results are withdrawn."""
    from node.admin import actions

    actions.choose(open_site(config), studies, actor())
    for number in studies:
        typer.echo(f"Study {number} is chosen, and will be measured.")

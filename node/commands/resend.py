from typing import Annotated

import typer

from node.admin.text import counted
from node.commands.common import DEFAULT_CONFIG, Config, StudyNumbers, actor, open_site
from pipelines.errors import InputError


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

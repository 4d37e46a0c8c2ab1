from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, StudyNumbers, actor, open_site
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

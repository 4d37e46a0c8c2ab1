from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, actor, open_site


def discard(
    study: Annotated[int, typer.Argument(help="Its number, as `studies` lists it.")],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Delete a study's images and results, delivered or not."""
    from node.admin import actions

    actions.discard(open_site(config), study, actor())
    typer.echo(f"The files of study {study} are deleted.")

from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, actor, open_site


def choose(
    studies: Annotated[
        list[int], typer.Argument(metavar="STUDY...", help="The right study. Name both to keep both.")
    ],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Settle a conflict between studies that have the same images. The other's results are withdrawn."""
    from node.admin import actions

    actions.choose(open_site(config), studies, actor())
    for number in studies:
        typer.echo(f"Study {number} is chosen, and will be measured.")

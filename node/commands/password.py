import sys
from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, actor
from pipelines.errors import InputError


def password(
    name: Annotated[str | None, typer.Argument(help="Without it, the users are listed.")] = None,
    config: Config = DEFAULT_CONFIG,
    remove: Annotated[bool, typer.Option("--remove", help="Take this user's access away.")] = False,
) -> None:
    """Add a user of the console, or change a password. It is asked for, or read from a pipe."""
    from node.console import users
    from node.service.settings import load_settings
    from node.service.site import Site

    site = Site.create(load_settings(config))
    if name is None:
        if remove:
            raise InputError("Give the name of the user to remove.")
        typer.echo("\n".join(sorted(users.password_hashes(site))) or "The console has no users.")
    elif remove:
        users.remove_user(site, name, actor())
        typer.echo(f"{name} can no longer log in.")
    else:
        users.set_password(site, name, _new_password(), actor())
        switch = "" if site.settings.console else " Add [console] to the settings to switch the console on."
        typer.echo(f"The password of {name} is set.{switch}")


def _new_password() -> str:
    if sys.stdin.isatty():
        return typer.prompt("New password", hide_input=True, confirmation_prompt=True)
    return sys.stdin.buffer.readline().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")

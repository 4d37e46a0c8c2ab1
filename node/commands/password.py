import sys
from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, actor, open_site
from node.console.roles import Role
from pipelines.errors import InputError


def password(
    name: Annotated[str | None, typer.Argument(help="Without it, the users are listed.")] = None,
    config: Config = DEFAULT_CONFIG,
    role: Annotated[
        list[Role] | None,
        typer.Option(help="Give it twice for both. Without it, a new user has both, and others keep theirs."),
    ] = None,
    keep_password: Annotated[bool, typer.Option("--keep-password", help="Change only the roles.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take this user's access away.")] = False,
) -> None:
    """Add a user of the console, or change one. The password is asked for, or read from a pipe."""
    from node.console import users

    site = open_site(config, create=True)
    if name is None:
        if remove or role or keep_password:
            raise InputError("Give the name of the user to change.")
        lines = [
            each if user.roles == set(Role) else f"{each} ({user.roles_in_words} only)"
            for each, user in sorted(users.load(site).items())
        ]
        typer.echo("\n".join(lines) or "The console has no users.")
    elif remove:
        users.remove_user(site, name, actor())
        typer.echo(f"{name} can no longer log in.")
    elif keep_password:
        if not role:
            raise InputError("With --keep-password, give the new --role.")
        typer.echo(f"{name} is now {users.set_roles(site, name, role, actor()).roles_in_words}.")
    else:
        user = users.set_password(site, name, _new_password(), actor(), role or ())
        switch = "" if site.settings.console else " Add [console] to the settings to switch the console on."
        typer.echo(f"The password of {name} is set. {name} is {user.roles_in_words}.{switch}")


def _new_password() -> str:
    if sys.stdin.isatty():
        return typer.prompt("New password", hide_input=True, confirmation_prompt=True)
    return sys.stdin.buffer.readline().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")

"""What the commands that work on a node share."""

import getpass
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from node.site import Site

DEFAULT_CONFIG = Path("/etc/shoulder-node/settings.toml")
Config = Annotated[
    Path,
    typer.Option("--config", "-c", envvar="SHOULDER_NODE_CONFIG", metavar="FILE", help="The settings file."),
]
StudyNumber = Annotated[int, typer.Argument(metavar="NUMBER", help="The study, as `studies` lists it.")]
StudyNumbers = Annotated[
    list[int] | None, typer.Argument(metavar="[NUMBER]...", help="The studies, as `studies` lists them.")
]


def open_site(config: Path, *, create: bool = False) -> "Site":
    from node.settings import load_settings
    from node.site import Site

    return (Site.create if create else Site.open)(load_settings(config))


def actor() -> str:
    """Who is at the keyboard, for the audit log."""
    try:
        return f"user {os.environ.get('SUDO_USER') or getpass.getuser()}"
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def wait_for_interrupt() -> None:
    """Return on Ctrl+C or SIGTERM, so that the caller can clear up."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(0.2)

"""Files that hold patient data, and so are for their owner alone."""

import os
from pathlib import Path
from typing import BinaryIO

from node.storage.durable import move


def create(path: Path) -> BinaryIO:
    """A new file, whatever the user's umask, and its folder if that is missing."""
    path.parent.mkdir(0o700, exist_ok=True)
    path.unlink(missing_ok=True)
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def write_file(folder: Path, name: str, content: bytes) -> str:
    """Returns the name, for an entry to hold."""
    with create(folder / name) as file:
        file.write(content)
    return name


def write_whole(path: Path, content: str | bytes) -> None:
    """An interrupted run leaves the file as it was."""
    if isinstance(content, str):
        content = content.encode("utf-8", "backslashreplace")
    partial = write_file(path.parent, f".{path.name}.partial", content)
    move(path.parent / partial, path)

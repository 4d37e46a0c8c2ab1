"""File operations that outlast a power cut."""

import os
import shutil
from pathlib import Path


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path, mode: int = 0o700) -> None:
    path.mkdir(mode, exist_ok=True)
    sync(path.parent)


def move(source: Path, target: Path) -> None:
    """Put a finished file in place: whoever reads `target` sees all of it or none."""
    sync(source)
    source.replace(target)
    sync(target.parent)


def link(source: Path, target: Path) -> None:
    """Give a file a second name, or a copy where the file system has no links."""
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)
        sync(target)
    sync(target.parent)

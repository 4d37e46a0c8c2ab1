"""What a model records of the run that trained it."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from training.rebuild.manifest import digest, is_data_folder, read_manifest

_CHECKOUT = Path(__file__).resolve().parents[2]


def provenance(seed: int, arguments: Sequence[str] | None = None) -> dict[str, Any]:
    """This process's command and commit. With the data folder, also how that matches the manifest."""
    program, *given = sys.argv if arguments is None else arguments
    words = [part for word in given for part in (word.split("=", 1) if word.startswith("--") else [word])]
    data = next((word for word in words if is_data_folder(Path(word))), None)
    shown = [
        "runs" if before == "--out" else "DIR" if word == data else _portable(word)
        for before, word in zip(["", *words], words, strict=False)
    ]
    record = {"command": shlex.join([Path(program).name, *shown]), "seed": seed, **_commit()}
    if data:
        entries = read_manifest()
        differing = sum(not entry.is_identical(Path(data)) for entry in entries)
        record |= {"manifest": digest(entries), "files_unlike_manifest": differing}
    return record


def _portable(word: str) -> str:
    """A path outside the checkout means nothing elsewhere, and may name a patient."""
    if "/" not in word:
        return word
    path = Path(word).resolve()
    return str(path.relative_to(_CHECKOUT)) if path.is_relative_to(_CHECKOUT) else path.name


def _commit() -> dict[str, Any]:
    """None outside a checkout, without git, or where git distrusts the checkout's owner."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(_CHECKOUT), *arguments]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()

    if (_CHECKOUT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            changes = git("status", "--porcelain", "pipelines", "training")
            return {"commit": git("rev-parse", "HEAD"), "uncommitted_changes": bool(changes)}
    return {"commit": None}

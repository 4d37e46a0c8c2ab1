"""The output folder of `analyze`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from node.spool.durable import move
from pipelines.errors import InputError

FINDINGS = "findings.json"
_OUTPUT_NAME = re.compile(r"study\d{3,}-\d{2,}-[a-zLR_-]+\.(png|dcm)")


def output_name(study: int, number: int, words: Sequence[str], suffix: str) -> str:
    return f"study{study:03}-{number:02}-{'-'.join(words)}.{suffix}"


def is_earlier_output(path: Path) -> bool:
    """Whether this is a picture of ours, which must not be taken for a radiograph."""
    return path.suffix == ".png" and _OUTPUT_NAME.fullmatch(path.name) is not None


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: The output folder cannot be written: {error.strerror}.") from error


def write_whole(path: Path, text: str) -> None:
    """An interrupted run leaves the file as it was."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, "utf-8", "backslashreplace", newline="")
    move(partial, path)


def holds(path: Path, settings: Mapping[str, Any]) -> bool:
    """Whether the JSON file has these values."""
    with suppress(OSError, ValueError, AttributeError):
        return settings.items() <= json.loads(path.read_bytes()).items()
    return False


def clear(folder: Path, run: Mapping[str, Any], inputs: Sequence[str], replace: bool) -> None:
    """Remove an earlier run's files, if it was this very run or the user has asked. Other files stay."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier = [
        path for path in folder.iterdir() if path.name == FINDINGS or _OUTPUT_NAME.fullmatch(path.name)
    ]
    if {path.resolve() for path in earlier} & {Path(file).resolve() for file in inputs}:
        raise InputError(f"{folder}: The results in this folder are among the inputs. Name another folder.")
    if earlier and not replace and not holds(folder / FINDINGS, run):
        raise InputError(
            f"{folder}: The folder holds the results of another run. Name another, or add --replace."
        )
    for path in earlier:
        path.unlink()

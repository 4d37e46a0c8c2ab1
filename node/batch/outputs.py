"""The output folder of `analyze`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pipelines.errors import InputError

FINDINGS = "findings.json"
FINDINGS_TABLE = "findings.csv"
PROPOSALS, REVIEWS = "proposals", "reviews"
_OUTPUT_NAME = re.compile(r"study\d{3,}-\d{2,}-[a-zLR_-]+(again-\w+)?\.(png|dcm|nii\.gz|zip)")
_COHORT_NAME = re.compile(r"study-\w{21,24}-\d+(\.jpeg|-(outlines|labels)\.nii\.gz)")


def output_name(study: int, number: int, words: Sequence[str]) -> str:
    """Without its suffix."""
    return f"study{study:03}-{number:02}-{'-'.join(words)}"


def is_earlier_output(path: Path) -> bool:
    """Whether this is a picture or a mask of ours, which must not be taken for a radiograph or a scan."""
    return path.suffix != ".dcm" and bool(
        _OUTPUT_NAME.fullmatch(path.name) or _COHORT_NAME.fullmatch(path.name)
    )


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: The output folder cannot be written: {error.strerror}.") from error


def dictionary_of(table: Path) -> Path:
    return table.with_name(f"{table.stem}-dictionary.csv")


def has_values(path: Path, settings: Mapping[str, Any]) -> bool:
    """Whether the JSON file has these values."""
    with suppress(OSError, ValueError, AttributeError):
        return settings.items() <= json.loads(path.read_bytes()).items()
    return False


def clear(folder: Path, run: Mapping[str, Any], inputs: Sequence[str], replace: bool) -> None:
    """Remove an earlier run's files, if it was this very run or the user has asked. Other files stay."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    tables = (folder / FINDINGS, folder / FINDINGS_TABLE, dictionary_of(folder / FINDINGS_TABLE))
    present = [*folder.iterdir(), *(folder / PROPOSALS).glob("*")]
    earlier = [path for path in present if path in tables or _OUTPUT_NAME.fullmatch(path.name)]
    if {path.resolve() for path in earlier} & {Path(file).resolve() for file in inputs}:
        raise InputError(f"{folder}: The results in this folder are among the inputs. Name another folder.")
    is_same_run = has_values(folder / FINDINGS, run)
    if not is_same_run and any((folder / REVIEWS).glob("*")):
        raise InputError(f"{folder}: The folder holds the reviews of another run. Name another folder.")
    if earlier and not replace and not is_same_run:
        raise InputError(
            f"{folder}: The folder holds the results of another run. Name another, or add --replace."
        )
    for path in earlier:
        # If this run is interrupted, the record that it is the same run must outlast it.
        if not (is_same_run and path.name == FINDINGS):
            path.unlink()

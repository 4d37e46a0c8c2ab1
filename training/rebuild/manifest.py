"""The list of every file that the shipped models are trained on."""

import csv
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

MANIFEST = Path(__file__).with_name("manifest.csv")


@dataclass(frozen=True)
class Entry:
    """One file of the data folder. docs/training.md explains the columns. Numbers are parted by spaces."""

    file: str
    collection: str
    identifier: str
    resized_to: str
    crop: str
    size: str
    spacing_mm: str
    rounding: str
    fingerprint: str
    sha256: str

    def is_identical(self, data: Path) -> bool:
        path = data / self.file
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


def read_manifest(path: Path = MANIFEST) -> list[Entry]:
    with path.open(newline="", encoding="utf-8") as file:
        return [Entry(**row) for row in csv.DictReader(file)]


def digest(entries: Sequence[Entry]) -> str:
    """Of the files' names and checksums alone, so that a better description of a file leaves it as it is."""
    return hashlib.sha256("".join(f"{each.sha256}  {each.file}\n" for each in entries).encode()).hexdigest()

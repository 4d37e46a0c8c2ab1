"""The list of every file that the shipped models are trained on."""

import csv
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MANIFEST = Path(__file__).with_name("manifest.csv")


@dataclass(frozen=True)
class DataFile:
    """One file of the data folder. README.md explains the columns. Numbers are separated by spaces."""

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


def is_data_folder(path: Path) -> bool:
    return (path / "ct" / "train").is_dir()


def read_manifest() -> list[DataFile]:
    with MANIFEST.open(newline="", encoding="utf-8") as file:
        return [DataFile(**row) for row in csv.DictReader(file)]


def digest(entries: Sequence[DataFile]) -> str:
    """Of the files' names and checksums alone, so that a better description of a file leaves it as it is."""
    return hashlib.sha256("".join(f"{each.sha256}  {each.file}\n" for each in entries).encode()).hexdigest()


def numbers(cell: str) -> list[float]:
    return [float(word) for word in cell.split()]


def block_means(image: NDArray) -> NDArray:
    """An image's fingerprint: the mean of each block, with three blocks along every axis."""
    means = image
    for axis in range(image.ndim):
        means = np.stack([part.mean(axis) for part in np.array_split(means, 3, axis)], axis)
    return means.ravel()

"""The rows of a list of labels. A VIA file is such a list, with a row for each image."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipelines.errors import InputError
from pipelines.findings import Frame, Points
from pipelines.tables import Row, Table, column_key, read_table
from training.sets import via
from training.sets.drawings import Drawing
from training.sets.images import ImageFolder, located

_WORDS: dict[str, Mapping[str, str]] = {
    "side": {"l": "L", "left": "L", "r": "R", "right": "R"},
    "view": {"ap": "ap", "grashey": "ap", "axillary": "axillary", "y": "y", "other": "other"},
    "split": {"train": "train", "training": "train", "test": "test", "held_out": "test"},
}
_OTHER_NAMES = {"patient": "patient_id", "labels": "label", "muscles": "muscle"}
_BMI = (10, 100)


@dataclass(frozen=True)
class LabelRow:
    """One row. `place` says where it stands, for messages. A cell is checked when it is asked for.

    A review names no file of labels, but holds them itself. If `unchanged`, they are the node's own marks.
    """

    place: str
    row: Row
    folder: Path
    images: ImageFolder
    separator: str = ""
    unchanged: bool = False
    landmarks_px: Points | None = None
    frame: Frame | None = None
    bones_mm: Mapping[str, Points] = field(default_factory=dict)
    drawings: Sequence[Drawing] = ()

    def text(self, column: str) -> str:
        return self.row[column] or self.row[_OTHER_NAMES.get(column, column)]

    def word(self, column: str) -> Any:
        text, words = self.text(column), _WORDS[column]
        if text and column_key(text) not in words:
            raise InputError(f"{column} = {text!r} is none of {', '.join(dict.fromkeys(words.values()))}.")
        return words.get(column_key(text))

    def number(self, column: str) -> float | None:
        try:
            return Table(self.folder, [], [self.row], self.separator).numbers(column)[0]
        except InputError as error:
            raise InputError(
                f"{column} = {self.text(column)!r} is not a plain number, or is ambiguous."
            ) from error

    def path(self, column: str) -> Path | None:
        return located(text, self.folder) if (text := self.text(column)) else None

    @property
    def image(self) -> Path:
        if not self.text("image"):
            raise InputError("The row names no image.")
        return self.images.find(self.text("image"))

    @property
    def rater(self) -> str:
        return _one_spelling(self.text("rater")) or "the rater"

    @property
    def patient(self) -> str:
        return same_patient(self.text("patient"))

    @property
    def muscles(self) -> list[str]:
        return re.split("[,;]", text) if (text := self.text("muscles")) else []

    @property
    def bmi(self) -> float | None:
        bmi = self.number("bmi")
        if bmi is not None and not _BMI[0] <= bmi <= _BMI[1]:
            raise InputError(f"bmi = {self.text('bmi')!r} is not a number from {_BMI[0]} to {_BMI[1]}.")
        return bmi


def _one_spelling(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def same_patient(text: str) -> str:
    """One spelling, whatever the case, and whether or not a spreadsheet has dropped leading zeros."""
    text = _one_spelling(text)
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def read_list(path: Path, images: Path | None) -> Iterator[LabelRow]:
    folder = ImageFolder(images or path.parent)
    table = None if path.suffix.lower() == ".json" else read_table(path, ["image"], via.COLUMNS)
    if table and via.COLUMNS[1] not in table.columns:
        for row in table.rows:
            place = f"{path.name}, row {row.number} ({row['image']})"
            yield LabelRow(place, row, path.parent, folder, table.separator)
    else:
        for name, annotation in via.read_via(path).items():
            cells = {"rater": path.stem, **annotation.attributes, "image": name, "labels": path.name}
            yield LabelRow(f"{path.name} ({name})", Row(0, cells), path.parent, folder)

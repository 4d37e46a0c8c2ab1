"""The work that a cohort hands to its workers. They only read: what they return is stored by the caller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from PIL.Image import Image

from node.batch.inputs import Label, Study, label_of
from node.batch.models import load_models
from node.batch.report import report_on
from pipelines.catalogue.entries import Entry
from pipelines.errors import InputError
from pipelines.findings import ModelId, Thresholds

if TYPE_CHECKING:
    from pipelines.models import Models


@dataclass(frozen=True)
class Measured:
    """`pictures` are WebP, which is small, and which a later run does not take for radiographs."""

    entries: list[Entry]
    pictures: list[bytes]
    faults: dict[str, str]
    note: str = ""


@cache
def worker_models(folder: Path | None) -> "Models":
    return load_models(folder)


def identify_models(load: Callable[[], "Models"]) -> tuple[ModelId, ...] | InputError:
    """A fault in the models is the user's to mend, and no crash of the worker."""
    try:
        return load().ids
    except InputError as error:
        return error


def label_files(files: Sequence[str]) -> list[Label]:
    return [label_of(file) for file in files]


@dataclass(frozen=True)
class MeasureStudy:
    load: Callable[[], "Models"]
    model_ids: tuple[ModelId, ...]
    thresholds: Thresholds

    def __call__(self, study: Study) -> Measured:
        models = self.load()
        if models.ids != self.model_ids:
            raise InputError("it has other models than the first worker")
        report = report_on(study, models, self.thresholds, with_results=False)
        note = "" if report.entries else report.why_nothing
        return Measured(report.entries, [_webp(picture) for picture in report.pictures], report.faults, note)


def _webp(picture: Image) -> bytes:
    picture.save(encoded := BytesIO(), "WEBP", quality=85, method=0)
    return encoded.getvalue()

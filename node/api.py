"""Measuring from Python. docs/api.md is the manual, and what `__all__` names is kept stable."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from node.analysis.findings_json import entry_of
from node.analysis.study import analyze_study
from node.batch.grouping import find_studies
from node.batch.inputs import find_files
from node.batch.models import thresholds_from
from node.batch.table import Row, row_of
from pipelines.catalogue import ct, radiograph
from pipelines.dicom.identity import demographics_of
from pipelines.dicom.instance import read_instance
from pipelines.errors import InputError, UnsuitableError
from pipelines.files import read_itk_image
from pipelines.findings import AngleFinding, CuffFinding, Declined, Finding, Muscle, RemainingMuscle, Value
from pipelines.images import Volume
from pipelines.models import Models
from pipelines.networks.device_request import using_device, with_cpu_in_reserve
from pipelines.routing import reason_of

if TYPE_CHECKING:
    import SimpleITK

__all__ = [
    "Analyzer",
    "AngleFinding",
    "CuffFinding",
    "Declined",
    "Finding",
    "InputError",
    "Muscle",
    "Value",
    "as_row",
    "ct",
    "radiograph",
]

_IN_MEMORY = "image"


class Analyzer:
    """Loads the models once. The arguments are those of `shoulder-node analyze`."""

    def __init__(
        self,
        models: str | os.PathLike[str] | None = None,
        *,
        accept_models: bool = False,
        device: str = "auto",
        fat_below_hu: float | None = None,
        bone_above_hu: float | None = None,
        remaining_muscle: RemainingMuscle = "envelope",
    ) -> None:
        self._thresholds = thresholds_from(fat_below_hu, bone_above_hu, remaining_muscle)
        with using_device(device):
            self._models = Models.load(None if models is None else Path(models))
        if models is not None and not accept_models:
            from node.work.known_study import check_site_models

            check_site_models(self._models, "pass accept_models=True")

    def measure(self, image: "str | os.PathLike[str] | SimpleITK.Image") -> list[Finding]:
        """A finding for each shoulder of one study, or a `Declined` that says why there is none.

        Raises `InputError` if nothing can be read, or if a folder holds several studies.
        """
        if isinstance(image, str | os.PathLike):
            return self._measure_path(os.fspath(image))
        if not hasattr(image, "GetDirection"):
            raise TypeError(f"Give a path or a SimpleITK image, not {type(image).__name__}.")
        try:
            read = read_itk_image(image, _IN_MEMORY)
        except UnsuitableError as error:
            return [Declined("ct", _IN_MEMORY, reason_of(error), shows_shoulder=False)]
        if isinstance(read, Volume):
            return with_cpu_in_reserve(lambda: self._models.measure_ct(read, self._thresholds))
        return with_cpu_in_reserve(lambda: self._models.measure_radiographs([read]))

    def _measure_path(self, path: str) -> list[Finding]:
        files, faults = find_files([path])
        studies, unreadable = find_studies(files)
        if len(studies) > 1:
            raise InputError(f"{path} holds {len(studies)} studies. Give one at a time, or use cohort.")
        if not studies:
            raise InputError(f"{path}: {next(iter((faults | unreadable).values()))}")
        analysis = analyze_study(map(Path, studies[0]), self._models, self._thresholds, with_results=False)
        if not analysis.findings or len(analysis.unreadable) == len(studies[0]):
            reasons = [*analysis.unreadable.values(), *(choice.reason for choice in analysis.choices)]
            raise InputError(f"{path}: Nothing to measure. {' '.join(dict.fromkeys(reasons))}")
        return [_with_demographics(each, analysis.files.get(each.source, ())) for each in analysis.findings]


def _with_demographics(finding: Finding, images: Sequence[Path]) -> Finding:
    return (
        replace(finding, demographics=demographics_of(read_instance(images[0]).tags)) if images else finding
    )


def as_row(finding: Finding) -> Row:
    """Its outcome, values and demographics, under the names of the cohort table's columns."""
    return row_of(entry_of(finding))

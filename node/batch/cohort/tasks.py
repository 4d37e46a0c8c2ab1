"""The work that a cohort hands to its workers. They only read: what they return is stored by the caller."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from node.batch.cohort.runners import WORKER_NUMBER
from node.batch.grouping import Study
from node.batch.models import check_models, load_models, quick_imports
from node.batch.study_output import OutputOptions, StudyOutput, output_of
from pipelines.errors import InputError
from pipelines.findings import ModelId, Thresholds

if TYPE_CHECKING:
    from pipelines.models import Models


@cache
def worker_models(folder: Path | None, device: str, gpus: int, masks: bool) -> "Models":
    """Only masks need the labels of the voxels."""
    return replace(load_models(folder, _own_gpu(gpus) or device), with_voxel_labels=masks)


def _own_gpu(gpus: int) -> str | None:
    """Of several `gpus`, the one whose turn this local worker has, unless it does not work."""
    if gpus < 2:
        return None
    from pipelines.networks.device import choose_device

    try:
        return str(choose_device(f"cuda:{int(os.environ[WORKER_NUMBER]) % gpus}").device)
    except InputError:
        return None


def count_gpus(device: str) -> int:
    """How many the setting allows, if the first of them works."""
    with quick_imports():
        import torch

        from pipelines.networks.device import choose_device

    if choose_device(device).device.type == "cpu":
        return 0
    return 1 if ":" in device else torch.cuda.device_count()


def identify_models(load: Callable[[], "Models"], check: bool) -> tuple[ModelId, ...] | InputError:
    """A fault in the models is returned, because raising it would count as a crash of the worker."""
    try:
        if check:
            check_models(load())
        return load().ids
    except InputError as error:
        return error


@dataclass(frozen=True)
class MeasureStudy:
    load: Callable[[], "Models"]
    model_ids: tuple[ModelId, ...]
    thresholds: Thresholds
    options: OutputOptions

    def __call__(self, study: Study) -> StudyOutput:
        models = self.load()
        if models.ids != self.model_ids:
            raise InputError("it has other models than the first worker")
        return output_of(study, models, self.thresholds, self.options)

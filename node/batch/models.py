"""The models and thresholds to measure with. Loading waits until it is needed: torch is slow to import."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from pipelines.errors import InputError
from pipelines.findings import RemainingMuscle, Thresholds

if TYPE_CHECKING:
    from pipelines.models import Models


@contextmanager
def quick_imports() -> Iterator[None]:
    """The libraries' objects live as long as the process. Searching them for garbage slows an import."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def load_models(folder: Path | None, device: str, check: bool = False) -> "Models":
    with quick_imports():
        from pipelines.models import Models
        from pipelines.networks.device_request import using_device

        with using_device(device):
            models = Models.load(folder)
    if check:
        check_models(models)
    return models


def check_models(models: "Models") -> None:
    from node.work.known_study import check_site_models

    check_site_models(models, "add --accept-models")


def thresholds_from(
    fat_below_hu: float | None, bone_above_hu: float | None, remaining_muscle: RemainingMuscle
) -> Thresholds:
    if remaining_muscle not in get_args(RemainingMuscle):
        raise InputError(f"remaining_muscle must be envelope or largest_island, not {remaining_muscle!r}.")
    given = {"fat_below_hu": fat_below_hu, "bone_above_hu": bone_above_hu}
    thresholds = Thresholds(
        **{name: value for name, value in given.items() if value is not None},
        remaining_muscle=remaining_muscle,
    )
    if not -1000 <= thresholds.fat_below_hu < thresholds.bone_above_hu <= 3000:
        raise InputError("--fat-below-hu must be less than --bone-above-hu, and both from -1000 to 3000.")
    return thresholds

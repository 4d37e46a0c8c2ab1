"""Loading the models, only when there is something to measure: torch takes seconds to import."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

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

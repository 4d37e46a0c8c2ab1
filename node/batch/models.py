"""Loading the models, only when there is something to measure: torch takes seconds to import."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipelines.models import Models


def load_models(folder: Path | None) -> "Models":
    # The libraries' objects live as long as the process, and searching them for garbage slows their import.
    gc.disable()
    try:
        from pipelines.models import Models

        return Models.load(folder)
    finally:
        gc.freeze()
        gc.enable()

"""The networks that a CT passes through, in their order."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

from pipelines.findings import ModelId
from pipelines.networks.muscle_unets import build_ct_network
from pipelines.networks.store import SHIPPED, Model, load_model, own_or_shipped


@dataclass(frozen=True)
class CtModels:
    locator: Model
    aligner: Model
    segmenter: Model
    outliner: Model
    glenoid: Model

    @staticmethod
    def load(folder: Path = SHIPPED) -> "CtModels":
        names = [f"ct_{field.name}" for field in fields(CtModels)]
        return CtModels(*(load_model(own_or_shipped(folder, name), build_ct_network) for name in names))

    @cached_property
    def shipped_segmenter(self) -> Model:
        """It looks for injuries where a site's own segmenter, from before 0.4.0, has not learnt them."""
        return load_model(SHIPPED / "ct_segmenter", build_ct_network)

    @property
    def ids(self) -> tuple[ModelId, ...]:
        return tuple(getattr(self, field.name).id for field in fields(self))

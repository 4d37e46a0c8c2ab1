"""What a recipe file may say."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from pipelines.errors import InputError
from pipelines.tables import read_text

_TRAINING = Path(__file__).parent.parent
BUILT_IN = {
    path.stem: path
    for path in [*sorted(_TRAINING.glob("recipes/*.toml")), *sorted(_TRAINING.glob("rebuild/recipes/*.toml"))]
}


class BaseRecipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    format: Literal[1] = 1
    network: str
    start: str
    steps: int = Field(ge=1)
    batch_size: int = Field(ge=2, le=1024)
    learning_rate: float = Field(gt=0, le=0.1)
    weight_decay: float = Field(0.02, ge=0, le=1)
    folds: int = Field(1, ge=1, le=20)
    validation_share: float = Field(0.1, ge=0, le=0.5)
    seed: int = Field(0, ge=0, lt=2**32)


class OutlinerRecipe(BaseRecipe):
    network: Literal["outliner"]
    start: Literal["shipped", "random"] = "shipped"
    lowered_share: float = Field(0.5, ge=0, le=1)
    cuts: int = Field(24, ge=1, le=1000)
    frozen_levels: int = Field(0, ge=0, le=5)
    patch_height_mm: int = Field(160, ge=64, le=160, multiple_of=16)
    patch_width_mm: int = Field(128, ge=64, le=128, multiple_of=16)


class VolumeRecipe(BaseRecipe):
    network: Literal["locator", "aligner", "segmenter", "glenoid"]
    start: Literal["shipped", "random"] = "shipped"


class TuningRecipe(BaseRecipe):
    network: Literal["landmarks", "named_views"]
    start: Literal["shipped"] = "shipped"


class ProjectionsRecipe(BaseRecipe):
    """Projections mix the patients' bones, so none can be left out."""

    network: Literal["finder", "landmarker", "rim"]
    start: Literal["shipped", "imagenet"] = "shipped"
    folds: int = Field(1, ge=1, le=1)
    validation_share: float = Field(0.0, ge=0, le=0)


class PaperRecipe(BaseRecipe):
    size: int = Field(ge=64, le=1024, multiple_of=32)
    scale: float = Field(ge=0, le=0.5)
    rotation_deg: float = Field(ge=0, le=180)


class MuscleUNetsRecipe(PaperRecipe):
    network: Literal["muscle_unets"]
    start: Literal["random"] = "random"
    widths: list[Annotated[int, Field(ge=1, le=1024)]] = Field(min_length=2, max_length=6)
    copies: int = Field(ge=1)


class EncoderRecipe(PaperRecipe):
    encoder: str
    start: Literal["imagenet", "random"] = "imagenet"


class HeatmapsRecipe(EncoderRecipe):
    network: Literal["heatmaps"]
    sigma_px: float = Field(gt=0)
    peak_weight: float = Field(ge=0)


class ViewsRecipe(EncoderRecipe):
    network: Literal["views"]


Recipe = (
    OutlinerRecipe
    | VolumeRecipe
    | TuningRecipe
    | ProjectionsRecipe
    | MuscleUNetsRecipe
    | HeatmapsRecipe
    | ViewsRecipe
)


def recipe_path(name: str) -> Path:
    """A built-in recipe's name, or a file."""
    if name not in BUILT_IN and not Path(name).is_file():
        raise InputError(f"{name} is neither a file nor one of the recipes {', '.join(BUILT_IN)}.")
    return BUILT_IN.get(name, Path(name))


def load_recipe(name: str, **changes: object) -> Recipe:
    path = recipe_path(name)
    adapter: TypeAdapter[Recipe] = TypeAdapter(Annotated[Recipe, Field(discriminator="network")])
    try:
        return adapter.validate_python(tomllib.loads(read_text(path)) | changes)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}.") from error
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_fault, error.errors()[:3]))}.") from error


def _fault(error: Any) -> str:
    if not error["loc"]:
        return "network must be one that a built-in recipe names"
    network, setting, *_ = error["loc"]
    known = {"missing": "is missing", "extra_forbidden": f"is not a setting of the {network} network"}
    return f"{setting} " + known.get(error["type"], f"= {error['input']!r}: {error['msg']}")

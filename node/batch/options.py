"""The options that `analyze` and `cohort` share. Imports nothing heavy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from pipelines.errors import InputError

if TYPE_CHECKING:
    from pipelines.findings import Thresholds

ModelsDir = Annotated[
    Path | None, typer.Option("--models", help="A folder of models to use in place of the shipped ones.")
]
AcceptModels = Annotated[
    bool, typer.Option("--accept-models", help="Use those models without first measuring a known study.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, or one GPU such as cuda:1.")]
Masks = Annotated[bool, typer.Option("--masks", help="Also write each CT shoulder’s masks as NIfTI.")]
PseudonymKey = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Replace IDs, UIDs, paths and dates. Text burnt into images stays."),
]
FatBelow = Annotated[float | None, typer.Option(help="CT values below this are fat.  [default: -29]")]
BoneAbove = Annotated[float | None, typer.Option(help="CT values above this are bone.  [default: 166]")]
Remaining = Annotated[
    Literal["envelope", "largest_island"],
    typer.Option(help="What counts as the remaining muscle on CT. largest_island is the paper’s rule."),
]


def thresholds_from(
    fat_below_hu: float | None, bone_above_hu: float | None, remaining_muscle: Remaining
) -> "Thresholds":
    from pipelines.findings import RemainingMuscle, Thresholds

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

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from node.batch.options import (
    AcceptModels,
    BoneAbove,
    Device,
    FatBelow,
    Masks,
    ModelsDir,
    PseudonymKey,
    Remaining,
    thresholds_from,
)


def cohort(
    folder: Annotated[Path, typer.Argument(help="A folder of studies, searched at every depth.")],
    out: Annotated[Path, typer.Option(help="The folder for the table and gallery.")] = Path("cohort-results"),
    workers: Annotated[
        int | None,
        typer.Option(
            min=1, help="Local processes.  [default: one for each core and 2 GB, or fewer with GPUs]"
        ),
    ] = None,
    timeout_seconds: Annotated[int, typer.Option(min=1, max=86_400, help="For one study, locally.")] = 600,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler to use instead.")
    ] = None,
    masks: Masks = False,
    pseudonym_key: PseudonymKey = None,
    models: ModelsDir = None,
    accept_models: AcceptModels = False,
    device: Device = "auto",
    fat_below_hu: FatBelow = None,
    bone_above_hu: BoneAbove = None,
    remaining_muscle: Remaining = "envelope",
) -> None:
    """Measure many studies into one table and a gallery. Run it again to resume."""
    from node.batch.cohort.run import run_cohort
    from node.batch.cohort.runners import DaskRunner, LocalRunner
    from node.batch.cohort.store import GALLERY, SUMMARY, TABLE
    from node.batch.cohort.tasks import count_gpus, worker_models
    from node.batch.pseudonyms import Pseudonyms

    thresholds = thresholds_from(fat_below_hu, bone_above_hu, remaining_muscle)
    pseudonyms = Pseudonyms.read(pseudonym_key, out) if pseudonym_key else None
    with closing(DaskRunner(scheduler) if scheduler else LocalRunner(workers, timeout_seconds)) as runner:
        gpus = runner.share_gpus(count_gpus, device) if isinstance(runner, LocalRunner) else 0
        load = partial(worker_models, models and models.absolute(), device, gpus, masks)
        check = bool(models) and not accept_models
        rows = run_cohort(folder, out, load, thresholds, runner, masks, pseudonyms, check)
    counts = ", ".join(f"{count} {status}" for status, count in rows.most_common())
    typer.echo(f"{counts}. See {out / TABLE}, {out / SUMMARY} and {out / GALLERY}.")
    if set(rows) == {"failed"}:
        raise typer.Exit(2)

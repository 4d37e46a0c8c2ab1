from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from node.batch.options import BoneAbove, FatBelow, ModelsDir, thresholds_from


def cohort(
    folder: Annotated[Path, typer.Argument(help="A folder of studies, searched at every depth.")],
    out: Annotated[Path, typer.Option(help="The folder for the table and gallery.")] = Path("cohort-results"),
    workers: Annotated[
        int | None, typer.Option(min=1, help="Local processes.  [default: one for each core and 2 GB]")
    ] = None,
    timeout_seconds: Annotated[int, typer.Option(min=1, max=86_400, help="For one study, locally.")] = 600,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler to use instead.")
    ] = None,
    models: ModelsDir = None,
    fat_below_hu: FatBelow = None,
    bone_above_hu: BoneAbove = None,
) -> None:
    """Measure many studies into one table and a gallery. Run it again to resume."""
    from node.batch.cohort.run import run_cohort
    from node.batch.cohort.runners import DaskRunner, LocalRunner
    from node.batch.cohort.store import GALLERY, TABLE
    from node.batch.cohort.tasks import worker_models

    thresholds = thresholds_from(fat_below_hu, bone_above_hu)
    load = partial(worker_models, models and models.absolute())
    with closing(DaskRunner(scheduler) if scheduler else LocalRunner(workers, timeout_seconds)) as runner:
        rows = run_cohort(folder, out, load, thresholds, runner)
    counts = ", ".join(f"{count} {status}" for status, count in rows.most_common())
    typer.echo(f"{counts}. See {out / TABLE} and {out / GALLERY}.")
    if set(rows) == {"failed"}:
        raise typer.Exit(2)

"""The commands that make tables: of files on disk, and of a node's results."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from node.commands.common import DEFAULT_CONFIG, Config, actor, open_site
from node.text import counted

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


def analyze(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="DICOM, NIfTI, NRRD, PNG or JPEG files, or folders."),
    ],
    out: Annotated[Path, typer.Option(help="The folder for findings.json, pictures and DICOM results.")],
    replace: Annotated[bool, typer.Option("--replace", help="Remove another run's results from it.")] = False,
    masks: Masks = False,
    models: ModelsDir = None,
    accept_models: AcceptModels = False,
    device: Device = "auto",
    fat_below_hu: FatBelow = None,
    bone_above_hu: BoneAbove = None,
    remaining_muscle: Remaining = "envelope",
) -> None:
    """Measure files on disk, with no network."""
    from node.batch.analyze import analyze_paths
    from node.batch.models import load_models, thresholds_from

    thresholds = thresholds_from(fat_below_hu, bone_above_hu, remaining_muscle)
    load = partial(load_models, models, device, bool(models) and not accept_models)
    if not analyze_paths(paths, out, load, thresholds, replace, masks):
        raise typer.Exit(2)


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
    from node.batch.models import thresholds_from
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


def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV file.")],
    config: Config = DEFAULT_CONFIG,
    pseudonym_key: PseudonymKey = None,
) -> None:
    """Write the node’s results as the table that `cohort` writes."""
    from node.batch.export import export_table
    from node.batch.outputs import dictionary_of
    from node.batch.pseudonyms import Pseudonyms

    pseudonyms = Pseudonyms.read(pseudonym_key, out) if pseudonym_key else None
    rows = export_table(open_site(config), out, pseudonyms, actor())
    typer.echo(f"Wrote {counted(rows, 'row')} to {out}. {dictionary_of(out)} explains the columns.")

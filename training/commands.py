"""What each command of `shoulder-train` does. Heavy imports wait until one runs."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from pipelines.errors import InputError, warn

Lists = Annotated[
    list[Path],
    typer.Argument(metavar="LIST...", help="Tables of labels, VIA files, or folders with reviews."),
]
Images = Annotated[Path | None, typer.Option(help="The folder of the images. By default each list’s own.")]
OnePerPatient = Annotated[
    bool,
    typer.Option("--one-per-patient", help="Take an image with no known patient as a patient of its own."),
]
SetFile = Annotated[
    Path, typer.Argument(metavar="SET", help="The file that import wrote, or the folder that data built.")
]
RecipeName = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A built-in recipe’s name, or a TOML file.")
]


def export(
    findings: Annotated[
        Path,
        typer.Argument(
            metavar="RESULTS", help="The output folder of analyze or cohort, or a cohort’s table."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new folder.")],
    models: Annotated[Path | None, typer.Option(help="Models to propose points on declined views.")] = None,
) -> None:
    """Write the node’s results as files to correct in 3D Slicer and VIA."""
    from training.sets.export import LIST, export_findings

    typer.echo(f"Cases to correct: {export_findings(findings, out, models, warn)}. Then import {out / LIST}.")


def check(lists: Lists, images: Images = None, one_per_patient: OnePerPatient = False) -> None:
    """Name each bad case and why. The exit status is 1 if there is one."""
    from training.sets.importing import Importer, summary

    importer = Importer(one_per_patient, warn)
    typer.echo("\n".join([*summary(importer.read(lists, images, 0)), f"Bad cases: {importer.faults}"]))
    raise typer.Exit(int(importer.faults > 0))


def import_labels(
    lists: Lists,
    out: Annotated[Path, typer.Option(help="The set to write, such as site.json.")],
    images: Images = None,
    held_out: Annotated[
        float, typer.Option(min=0, max=1, help="The share of patients, if no row has a split.")
    ] = 0.2,
    one_per_patient: OnePerPatient = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Write the set without its bad cases.")
    ] = False,
) -> None:
    """Check labels, hold some patients out, and write a set."""
    from training.sets.cases import check_target, save_set
    from training.sets.importing import Importer, summary

    check_target(out)
    importer = Importer(one_per_patient, warn)
    cases = importer.read(lists, images, held_out)
    if not cases:
        raise InputError("There is no good case, so no set was written.")
    if importer.faults and not skip_bad:
        raise InputError(f"Bad cases: {importer.faults}. No set was written. Mend them, or add --skip-bad.")
    save_set(out, cases)
    typer.echo("\n".join(summary(cases)))


def recipe(name: RecipeName) -> None:
    """Print a recipe, to save and change, such as ct, section, glenoid, radiograph or views."""
    from pipelines.tables import read_text
    from training.recipes.settings import load_recipe, recipe_path

    load_recipe(name)
    typer.echo(read_text(recipe_path(name)), nl=False)


def fit(
    name: RecipeName,
    cases: SetFile,
    out: Annotated[Path, typer.Option(help="The folder of models that the node can then serve.")],
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the recipe’s.")] = None,
) -> None:
    """Train a recipe on a set. The same command resumes an interrupted run."""
    from training.recipes.settings import load_recipe

    chosen = load_recipe(name, **({"steps": steps} if steps else {}))

    from training.recipes.run import run_recipe
    from training.sets.project import open_cases

    own, data = open_cases(cases)
    typer.echo(f"The model and its card are in {run_recipe(chosen, own, out, data)}.")


def evaluate(
    cases: SetFile,
    models: Annotated[
        Path | None, typer.Option(help="A folder of models to compare with the shipped ones.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The report.")] = Path("report.html"),
    cross_validate: Annotated[
        bool,
        typer.Option("--cross-validate", help="Measure each training case with the fold that left it out."),
    ] = False,
    remaining_muscle: Annotated[
        Literal["envelope", "largest_island"], typer.Option(help="largest_island is the CT paper’s rule.")
    ] = "envelope",
    simulate: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A simulation on the data folder, such as disease."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="The size of each simulation.")] = 8,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Refit the intervals of --models, in place of a verdict.")
    ] = False,
) -> None:
    """Compare the models with a set’s labels, in one HTML report and a table of the cases."""
    from pipelines.findings import Thresholds
    from training.report import page
    from training.report.evaluate import SIMULATIONS, Evaluation, table_path
    from training.sets.project import open_cases

    own, data = open_cases(cases)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: The report’s name must end in .html.")
    if simulate and not (data and SIMULATIONS.keys() >= set(simulate)):
        raise InputError(f"--simulate needs the data folder, and one of {', '.join(SIMULATIONS)}.")
    if calibrate and (cross_validate or not models):
        raise InputError("--calibrate needs --models, without --cross-validate.")
    out.parent.mkdir(parents=True, exist_ok=True)
    evaluation = Evaluation(own, data, models, cross_validate, Thresholds(remaining_muscle=remaining_muscle))
    # Intervals are fitted on other simulated cases than those that they are then judged on.
    seed = int(calibrate)
    evaluation.measure()
    for name in simulate or ():
        evaluation.simulate(name, repeats, seed)
    verdicts = {"Intervals": " ".join(evaluation.calibrate(seed))} if calibrate else evaluation.verdicts()
    evaluation.write(out, verdicts)
    page.print_tables(evaluation.scores)
    typer.echo(f"The report is {out}, and each case is a row of {table_path(out)}.")
    for name, words in verdicts.items():
        typer.echo(f"{name}: {words}")


def population(
    data: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that data built.")],
    models: Annotated[Path | None, typer.Option(help="Models to use in place of the shipped ones.")] = None,
) -> None:
    """Print each CT measurement’s mean and spread, left against right, beside published healthy values."""
    from pipelines.models import Models
    from training.ct.evaluation.population import measure_patients, population_lines

    typer.echo("\n".join(population_lines(measure_patients(data, Models.load(models).ct))))


def angles(file: Annotated[Path, typer.Argument(help="A VIA file, CSV or JSON.")]) -> None:
    """Print CSA and AI of each image in a VIA file, as CSV. It needs no images, and assumes square pixels."""
    from training.sets.via import angles_table

    typer.echo(angles_table(file), nl=False)


def agreement(
    file: Annotated[Path, typer.Argument(help="A CSV or XLSX table.")],
    first: Annotated[str, typer.Argument(metavar="COLUMN", help="The measurements.")],
    second: Annotated[str, typer.Argument(metavar="COLUMN", help="The reference.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compare two columns of measurements: MAE, RMSE and bias with intervals, and ICC."""
    from training.report.columns import compare_columns

    typer.echo(compare_columns(file, first, second, as_json))


def data(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder that fit takes in place of a set.")
    ],
    downloads: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Your unpacked downloads. Without it, only check."),
    ] = None,
) -> None:
    """Build the shipped models’ training data, and check them against the manifest."""
    from training.rebuild.folder import build_folder
    from training.rebuild.manifest import digest, read_manifest

    entries, counts = read_manifest(), Counter[str]()
    for entry, state in build_folder(folder, downloads, entries):
        counts[state] += 1
        if state in ("different", "missing"):
            typer.echo(f"{entry.file} is {state}. It comes from {entry.collection}: {entry.identifier}")
    typer.echo(f"Manifest {digest(entries)}")
    typer.echo(", ".join(f"{count} {state}" for state, count in counts.most_common()))
    raise typer.Exit(int(counts["different"] + counts["missing"] > 0))

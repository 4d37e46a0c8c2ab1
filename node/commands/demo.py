from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node.commands.common import print_table, wait_for_interrupt
from pipelines.errors import InputError

if TYPE_CHECKING:
    from pydicom import Dataset


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the key images and results.")] = Path(
        "demo-output"
    ),
    console: Annotated[
        bool, typer.Option("--console", help="Stay up with the console, and a few studies to review.")
    ] = False,
) -> None:
    """Start a small PACS and the node on loopback, send a generated study, and show what comes back."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        (_with_console if console else _demo)(out)
    except OSError as error:
        raise InputError(f"{error.filename or out} cannot be written: {error.strerror}.") from error


def _demo(out: Path) -> None:
    from node.demo.run import demonstrate

    shown = demonstrate(typer.echo)
    typer.echo(f"\nThe PACS received {len(shown.results)} results:\n")
    rows = [
        (
            each.Modality,
            each.SeriesDescription,
            _save(each, out, f"{each.SeriesNumber}-{each.InstanceNumber}"),
        )
        for each in shown.results
    ]
    print_table(("Modality", "Series", "Saved as"), rows)
    typer.echo()
    print_table(("Right shoulder", "Measured", "True"), (each.cells() for each in shown.comparisons))
    for reason in shown.reasons:
        typer.echo(reason)
    typer.echo("\nThe study is synthetic: it shows that the node works, not how accurate it is on patients.")


def _with_console(out: Path) -> None:
    from node.demo.console import USER, console_demo

    numbers = count(1)

    def on_result(result: "Dataset") -> None:
        path = _save(result, out, f"{next(numbers):03}-{result.PatientID}")
        typer.echo(f"The PACS received {path} {result.get('VerificationFlag', '')}".rstrip())

    with console_demo(on_result, typer.echo) as (address, password):
        typer.echo(f"\nOpen {address}\nName: {USER}\nPassword: {password}\n")
        typer.echo("The studies are synthetic. Press Ctrl+C to stop, which deletes the node's data.")
        wait_for_interrupt()


def _save(result: "Dataset", out: Path, name: str) -> Path:
    """The path to show, which for a key image is that of a PNG copy."""
    from PIL import Image

    from sr_templates.kinds import ResultKind, result_kind

    path = out / f"{name}-{result_kind(result)}.dcm"
    result.save_as(path, enforce_file_format=True)
    if result_kind(result) == ResultKind.KEY_IMAGE:
        path = path.with_suffix(".png")
        Image.fromarray(result.pixel_array).save(path)
    return path

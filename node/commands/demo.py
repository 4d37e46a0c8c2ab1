from pathlib import Path
from typing import Annotated

import typer

from node.commands.common import print_table
from pipelines.errors import InputError


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the key images and results.")] = Path(
        "demo-output"
    ),
) -> None:
    """Start a small PACS and the node on loopback, send a generated study, and show what comes back."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        _demo(out)
    except OSError as error:
        raise InputError(f"{error.filename or out} cannot be written: {error.strerror}.") from error


def _demo(out: Path) -> None:
    from PIL import Image

    from node.demo.run import demonstrate
    from sr_templates.kinds import ResultKind, result_kind

    shown = demonstrate(typer.echo)
    typer.echo(f"\nThe PACS received {len(shown.results)} results:\n")
    rows = []
    for result in shown.results:
        path = out / f"{result.SeriesNumber}-{result.InstanceNumber}-{result_kind(result)}.dcm"
        result.save_as(path, enforce_file_format=True)
        if result_kind(result) == ResultKind.KEY_IMAGE:
            path = path.with_suffix(".png")
            Image.fromarray(result.pixel_array).save(path)
        rows.append((result.Modality, result.SeriesDescription, path))
    print_table(("Modality", "Series", "Saved as"), rows)
    typer.echo()
    print_table(("Right shoulder", "Measured", "True"), (each.cells() for each in shown.comparisons))
    for reason in shown.reasons:
        typer.echo(reason)
    typer.echo("\nThe study is synthetic: it shows that the node works, not how accurate it is on patients.")

"""The commands for a hospital's own data. Heavy imports wait until one runs."""

from pathlib import Path
from typing import Annotated

import typer


def agreement(
    file: Annotated[Path, typer.Argument(help="A CSV or XLSX table.")],
    first: Annotated[str, typer.Argument(metavar="COLUMN", help="The measurements.")],
    second: Annotated[str, typer.Argument(metavar="COLUMN", help="The reference.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compare two columns of measurements: MAE, RMSE and bias with intervals, and ICC."""
    from training.report.columns import compare_columns

    typer.echo(compare_columns(file, first, second, as_json))

"""The `shoulder-node` command. Commands import what is heavy only when they run."""

import typer

from pipelines.errors import InputError

app = typer.Typer(
    help="Measure the rotator cuff on CT, and the critical shoulder angle on radiographs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    try:
        app()
    except InputError as error:
        typer.echo(" ".join(str(error).splitlines()), err=True)
        raise SystemExit(2) from None

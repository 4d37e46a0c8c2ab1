"""The `shoulder-train` command."""

import typer

from pipelines.errors import InputError, errors_as_one_line
from training import commands

_TRAIN_EXTRA = ("matplotlib", "trimesh")

app = typer.Typer(
    help="Validate the models on your own labels, improve them, and reproduce the papers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command()(commands.export)
app.command()(commands.check)
app.command("import")(commands.import_labels)
app.command()(commands.recipe)
app.command()(commands.fit)
app.command()(commands.evaluate)
app.command()(commands.population)
app.command()(commands.angles)
app.command()(commands.agreement)
app.command()(commands.data)


@errors_as_one_line()
def main() -> None:
    try:
        app(prog_name="shoulder-train")
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in _TRAIN_EXTRA:
            raise
        raise InputError(
            f"This command needs {package}. In the checkout, run: pip install '.[train]'"
        ) from error

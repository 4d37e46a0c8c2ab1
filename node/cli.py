"""The `shoulder-node` command. Commands import what is heavy only when they run."""

import gc

import typer

from node.commands import actions, audit, password, pull, research, review, service, studies
from pipelines.errors import errors_as_one_line

app = typer.Typer(
    help="Measure the rotator cuff on CT, and the critical shoulder angle on radiographs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


app.command()(service.demo)
app.command()(service.serve)
app.command()(research.analyze)
app.command()(research.cohort)
app.command()(service.check)
app.command()(service.status)
app.command()(studies.studies)
app.command()(studies.show)
app.command()(actions.retry)
app.command()(actions.resend)
app.command()(actions.discard)
app.command()(actions.choose)
app.command()(review.accept)
app.command()(review.correct)
app.command()(review.reject)
app.command()(review.review)
app.command()(pull.pull)
app.command()(research.export)
app.command()(audit.audit)
app.command()(password.password)


@errors_as_one_line()
def main() -> None:
    try:
        app()
    finally:
        # Collecting the libraries' objects on the way out takes a fifth of a short command's time.
        gc.freeze()

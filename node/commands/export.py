from pathlib import Path
from typing import Annotated

import typer

from node.batch.options import PseudonymKey
from node.commands.common import DEFAULT_CONFIG, Config, actor, open_site
from node.text import counted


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

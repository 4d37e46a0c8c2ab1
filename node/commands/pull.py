import warnings
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, actor, open_site
from node.text import counted, printable
from pipelines.errors import InputError

_DAYS = ["%Y-%m-%d", "%Y%m%d"]


def pull(
    config: Config = DEFAULT_CONFIG,
    accession: Annotated[str | None, typer.Option(help="An accession number.")] = None,
    accessions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A list of accession numbers: CSV, XLSX or text.")
    ] = None,
    since: Annotated[datetime | None, typer.Option(formats=_DAYS, help="The first study date.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAYS, help="The last study date.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the studies and fetch nothing.")] = False,
) -> None:
    """Fetch CT and radiograph series from the PACS, for the node to measure."""
    from node.batch.accessions import listed_queries
    from node.network.pull import Query, find, retrieve

    # pydicom's warnings quote attribute values.
    warnings.simplefilter("ignore")
    if accession and accessions:
        raise InputError("Give --accession or --accessions, not both.")
    days = (since and since.date(), until and until.date())
    rows = listed_queries(accessions, *days) if accessions else {Query(accession, *days): 0}
    site = open_site(config, create=True)
    found = {query: find(site, query) for query in rows}
    unmatched = [query for query in rows if accessions and not found[query]]
    for query in unmatched:
        typer.echo(f"Row {rows[query]}: No study with CT or radiographs matches {query.accession_number}.")
    if any(str(query.accession_number).isdecimal() for query in unmatched):
        typer.echo("Check whether the spreadsheet has dropped leading zeros.")
    wanted = list(dict.fromkeys(study for studies in found.values() for study in studies))
    complete = not unmatched
    for study in wanted:
        if dry_run:
            typer.echo(printable(f"{study.study_uid}: {len(study.series_uids)} series"))
            continue
        pulled = retrieve(site, study, actor())
        complete &= not pulled.fault
        typer.echo(printable(f"{study.study_uid}: {counted(pulled.images, 'image')}. {pulled.fault or ''}"))
    if not wanted:
        typer.echo("No study with CT or radiographs matches.")
    elif not dry_run and not site.folder.is_served():
        typer.echo("The node is not running. It will measure these when it starts.")
    if not complete:
        raise typer.Exit(1)

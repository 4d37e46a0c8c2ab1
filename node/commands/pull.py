import warnings
from datetime import datetime
from typing import Annotated

import typer

from node.admin.text import counted, printable
from node.commands.common import DEFAULT_CONFIG, Config, actor

_DAYS = ["%Y-%m-%d", "%Y%m%d"]


def pull(
    config: Config = DEFAULT_CONFIG,
    accession: Annotated[str | None, typer.Option(help="An accession number.")] = None,
    since: Annotated[datetime | None, typer.Option(formats=_DAYS, help="The first study date.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAYS, help="The last study date.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the studies and fetch nothing.")] = False,
) -> None:
    """Fetch CT and radiograph series from the PACS, for the node to measure."""
    from node.network.pull import Query, find, retrieve
    from node.service.settings import load_settings
    from node.service.site import Site

    # pydicom's warnings quote attribute values.
    warnings.simplefilter("ignore")
    query = Query(accession, since and since.date(), until and until.date())
    site = Site.create(load_settings(config))
    wanted = find(site, query)
    complete = True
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

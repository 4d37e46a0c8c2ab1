from datetime import datetime
from typing import Annotated, Literal

import typer

from node.commands.common import DEFAULT_CONFIG, Config, open_site
from node.text import counted, local_time, print_table


def audit(
    task: Annotated[
        Literal["search", "verify", "export"],
        typer.Argument(help="Export prints whole rows as lines of JSON."),
    ] = "search",
    config: Config = DEFAULT_CONFIG,
    study: Annotated[
        str | None, typer.Option(help="A whole study UID, patient ID or accession number.")
    ] = None,
    action: Annotated[str | None, typer.Option(help="Such as received, measured or delivered.")] = None,
    user: Annotated[str | None, typer.Option(help="Who did it: a user's name or an AE title.")] = None,
    text: Annotated[str | None, typer.Option(help="Whole words or a UID, anywhere in a row.")] = None,
    views: Annotated[bool, typer.Option(help="Whether to list who looked at what.")] = True,
    since: Annotated[datetime | None, typer.Option(help="Local time.")] = None,
    until: Annotated[datetime | None, typer.Option(help="Local time, not included.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of the latest rows to show.")] = 100,
    head: Annotated[str | None, typer.Option(help="For verify: the head that it printed earlier.")] = None,
) -> None:
    """Show, verify or export the audit log."""
    from node.records import audit as log

    database = open_site(config).database
    search = log.Search(
        study=study, action=action, user=user, text=text, since=since, until=until, with_views=views
    )
    if task == "verify":
        verdict = log.verify(database, head)
        if verdict.fault:
            typer.echo(f"The audit log is not intact. {verdict.fault}", err=True)
            raise typer.Exit(1)
        typer.echo(f"The audit log is intact: {counted(verdict.rows, 'row')}, head {verdict.head}")
    elif task == "export":
        for line in log.export(database, search):
            print(line)
    else:
        events = log.latest(database, search, limit)
        print_table(
            ("Time", "Who", "Action", "Study UID", "What"),
            (
                (local_time(event.at), event.actor, event.action, event.study_uid or "", event.summary)
                for event in reversed(events)
            ),
        )
        if action and not events:
            typer.echo(f"No row matches. The log's actions: {', '.join(log.actions_in(database))}.", err=True)

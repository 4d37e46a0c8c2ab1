from typing import TYPE_CHECKING, Annotated

import typer

from node.admin.text import local_time
from node.commands.common import DEFAULT_CONFIG, Config, open_site, print_table
from pipelines.errors import InputError

if TYPE_CHECKING:
    from node.records.tables import Study


def studies(
    query: Annotated[str | None, typer.Argument(help="A study UID, patient ID or accession number.")] = None,
    config: Config = DEFAULT_CONFIG,
    state: Annotated[str | None, typer.Option(help="Only those in this state, such as failed.")] = None,
    undelivered: Annotated[
        bool, typer.Option("--undelivered", help="Only those with results left over.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9)] = 50,
) -> None:
    """List studies, newest first, with their state and the reason for it."""
    from node.admin.search import list_studies
    from node.records.tables import StudyState

    if state and state not in tuple(StudyState):
        raise InputError(f"{state} is not a state. The states are {', '.join(StudyState)}.")
    found = list_studies(open_site(config), state=state, query=query, undelivered=undelivered, limit=limit)
    heads = (
        "Study",
        "Received",
        "Accession",
        "Study UID",
        "Images",
        "Seconds",
        "State",
        "Deliveries",
        "Reason",
    )
    print_table(heads, map(_row, found))


def _row(study: "Study") -> tuple[object, ...]:
    faults = [f"{each.destination}: {each.reason}" for each in study.deliveries if each.reason]
    return (
        study.id,
        local_time(study.received_at),
        study.identity.accession_number if study.identity else "",
        study.study_uid,
        study.images,
        f"{sum(study.seconds.values()):.1f}" if study.seconds else "",
        study.state,
        ", ".join(f"{number} {state}" for state, number in study.delivery_counts.items()),
        " ".join(dict.fromkeys([study.reason, *faults])).strip(),
    )

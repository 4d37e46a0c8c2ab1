from typing import TYPE_CHECKING, Annotated

import typer

from node.admin.text import local_time
from node.commands.common import DEFAULT_CONFIG, Config, open_site, print_table
from pipelines.errors import InputError

if TYPE_CHECKING:
    from node.admin.deliveries import Standing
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
    from node.admin.deliveries import Standing
    from node.admin.search import list_studies
    from node.records.tables import StudyState

    if state and state not in tuple(StudyState):
        raise InputError(f"{state} is not a state. The states are {', '.join(StudyState)}.")
    site = open_site(config)
    found, standing = (
        list_studies(site, state=state, query=query, undelivered=undelivered, limit=limit),
        Standing.of(site),
    )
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
    print_table(heads, (_row(study, standing) for study in found))


def _row(study: "Study", standing: "Standing") -> tuple[object, ...]:
    return (
        study.id,
        local_time(study.received_at),
        study.identity.accession_number if study.identity else "",
        study.study_uid,
        study.images,
        f"{sum(study.seconds.values()):.1f}" if study.seconds else "",
        study.state,
        ", ".join(f"{number} {state}" for state, number in standing.counts(study).items()),
        " ".join(dict.fromkeys([study.reason, *standing.faults(study)])).strip(),
    )

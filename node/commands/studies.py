from typing import TYPE_CHECKING, Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, actor, open_site, print_table
from node.text import age, local_time, person_name, sentences
from pipelines.errors import InputError

if TYPE_CHECKING:
    from node.records.tables import Study

_PATIENT = ("Patient", "Patient ID", "Born")
_HEADS = (
    *("Study", "Received", "Scanned", "Modality", *_PATIENT, "Accession", "Study UID"),
    *("Images", "Seconds", "State", "Deliveries", "Reason"),
)


def studies(
    words: Annotated[
        list[str] | None,
        typer.Argument(help="Parts of a name, ID or accession number, a date such as 2026-01-31, or a UID."),
    ] = None,
    config: Config = DEFAULT_CONFIG,
    state: Annotated[str | None, typer.Option(help="Only those in this state, such as failed.")] = None,
    undelivered: Annotated[
        bool, typer.Option("--undelivered", help="Only those with results left over.")
    ] = False,
    held: Annotated[bool, typer.Option("--held", help="Only those that wait for a reader.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9)] = 50,
) -> None:
    """List studies, newest first, with their state. A search also names the patients, and is logged."""
    from node.admin import actions
    from node.admin.search import list_studies
    from node.records.tables import StudyState

    if state and state not in tuple(StudyState):
        raise InputError(f"{state} is not a state. The states are {', '.join(StudyState)}.")
    site, query = open_site(config), " ".join(words or ())
    found = list_studies(site, state=state, query=query, undelivered=undelivered, held=held, limit=limit)
    if query and found:
        actions.note_listed(site, found, actor())
    heads = [head for head in _HEADS if query or head not in _PATIENT]
    print_table(heads, ([row.get(head, "") for head in heads] for row in map(_cells, found)))


def _cells(study: "Study") -> dict[str, object]:
    from node.admin.deliveries import counts, faults

    deliveries = [f"{number} {state}" for state, number in counts(study).items()]
    if study.held_since:
        deliveries.append(f"held for {age(study.held_since)}")
    cells: dict[str, object] = {
        "Study": study.id,
        "Received": local_time(study.received_at),
        "Modality": study.modalities,
        "Study UID": study.study_uid,
        "Images": study.images,
        "Seconds": f"{sum(study.seconds.values()):.1f}" if study.seconds else "",
        "State": study.state,
        "Deliveries": ", ".join(deliveries),
        "Reason": sentences([study.reason, *faults(study)]),
    }
    if who := study.identity:
        cells |= {
            "Scanned": who.scanned_at,
            "Patient": person_name(who.patient_name),
            "Patient ID": who.patient_id,
            "Born": who.birth_date,
            "Accession": who.accession_number,
        }
    return cells

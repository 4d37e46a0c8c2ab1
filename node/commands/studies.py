"""The commands that list studies and show one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, StudyNumber, actor, open_site
from node.text import age, local_time, print_table, printable, sentences
from pipelines.errors import InputError

if TYPE_CHECKING:
    from node.records.tables import Study
    from node.site import Site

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
    from node.admin.details import facts

    deliveries = [f"{number} {state}" for state, number in counts(study).items()]
    if study.held_since:
        deliveries.append(f"held for {age(study.held_since)}")
    return facts(study) | {
        "Study": study.id,
        "Received": local_time(study.received_at),
        "Images": study.images,
        "Seconds": f"{sum(study.seconds.values()):.1f}" if study.seconds else "",
        "State": study.state,
        "Deliveries": ", ".join(deliveries),
        "Reason": sentences([study.reason, *faults(study)]),
    }


def show(
    study: StudyNumber,
    config: Config = DEFAULT_CONFIG,
    key_images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save its key images there, as PNG.")
    ] = None,
) -> None:
    """Show a study's patient, timings, findings and deliveries."""
    from node.admin import actions

    site = open_site(config)
    found = actions.get_study(site, study)
    actions.note(site, "viewed", "Saw the study.", actor(), study)
    _print(found)
    if key_images:
        _save_key_images(site, found, key_images)


def _print(study: "Study") -> None:
    from node.admin import deliveries, details

    state = {"State": f"{study.state}. {study.reason}" if study.reason else study.state}
    print_table(("Study", str(study.id)), (state | details.facts(study) | details.timings(study)).items())
    if caveat := details.caveat(study):
        typer.echo(f"\n{caveat}")
    for card in details.cards(study):
        typer.echo(f"\n{card.title}")
        for table in card.tables:
            print_table(*table)
        for remark in filter(None, [*card.remarks, card.verdict]):
            typer.echo(printable(remark))
    if rows := [
        (
            result.kind,
            result.sop_instance_uid,
            each.destination,
            deliveries.state(result, each),
            each.reason,
            details.fate(result),
        )
        for result in study.results
        for each in result.deliveries
    ]:
        typer.echo()
        print_table(("Result", "UID", "Destination", "State", "Fault", "Note"), rows)


def _save_key_images(site: "Site", study: "Study", folder: Path) -> None:
    from node.admin import actions, details
    from node.batch.outputs import writing_to

    found = details.key_images(site, study)
    if not found:
        raise InputError(f"The node holds no key image of study {study.id}.")
    typer.echo()
    for result, source in found.items():
        path = folder / f"study-{study.id}-key-image-{result.id}.png"
        actions.note(site, "viewed", f"Saved the key image {result.sop_instance_uid}.", actor(), study.id)
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            path.write_bytes(details.png_of(source))
        typer.echo(f"Saved {path}")

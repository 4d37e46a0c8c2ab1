from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, StudyNumber, actor, open_site, print_table
from node.text import printable
from pipelines.errors import InputError

if TYPE_CHECKING:
    from node.records.tables import Study
    from node.site import Site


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

from typing import Annotated

import typer

from node.admin.text import printable
from node.commands.common import DEFAULT_CONFIG, Config, open_site, print_table


def status(
    config: Config = DEFAULT_CONFIG,
    health: Annotated[
        bool, typer.Option("--health", help="Exit 1 if the node is down or its disk full.")
    ] = False,
) -> None:
    """Say whether all is well, and count the studies and each destination's results."""
    from node.admin.status import status_of
    from node.records.tables import DeliveryState

    found = status_of(open_site(config))
    typer.echo(" ".join(found.faults) or "The node is running.")
    for concern in found.concerns:
        option = " ".join(f"--{name} {value}".removesuffix(" on") for name, value in concern.studies.items())
        typer.echo(printable(f"FIX  {concern.what} {concern.next_step} See `studies {option}`."))
    if not found.faults and not found.concerns:
        typer.echo("All is well.")
    if found.holds:
        typer.echo(found.holds)
    if found.device:
        typer.echo(f"Device: {found.device}")
    typer.echo(f"Disk: {found.free_bytes / 2**30:.1f} GB free")
    counts = ", ".join(f"{number} {state}" for state, number in found.studies.items() if number)
    typer.echo(f"Studies: {counts or 'none'}\n")
    states = [state for state in DeliveryState if any(each.deliveries[state] for each in found.destinations)]
    print_table(
        ("Destination", "Address", *(state.capitalize() for state in states), "Fault"),
        (
            (each.name, each.address or "", *(each.deliveries[state] for state in states), each.fault or "")
            for each in found.destinations
        ),
    )
    if health and found.faults:
        raise typer.Exit(1)

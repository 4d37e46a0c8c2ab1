"""The commands that run the node and say how it is doing."""

from pathlib import Path
from typing import Annotated

import typer

from node.commands.common import DEFAULT_CONFIG, Config, open_site, wait_for_interrupt
from node.text import print_table, printable


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the key images and results.")] = Path(
        "demo-output"
    ),
    console: Annotated[
        bool, typer.Option("--console", help="Stay up with the console, and a few studies to review.")
    ] = False,
) -> None:
    """Start a small PACS and the node on loopback, send a generated study, and show what comes back."""
    from node.batch.outputs import writing_to
    from node.demo.console import console_demo
    from node.demo.run import demonstrate

    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)
        if console:
            with console_demo(out):
                wait_for_interrupt()
        else:
            demonstrate(out)


def serve(config: Config = DEFAULT_CONFIG) -> None:
    """Run the node: receive studies, measure them and send the results."""
    from node.settings import load_settings

    settings = load_settings(config)

    from node.service import run

    run.serve(settings)


def check(config: Config = DEFAULT_CONFIG) -> None:
    """Check the settings, the disk, every peer and the models, and say what to fix."""
    from node.admin.checks import run_checks
    from node.settings import load_settings

    settings = load_settings(config)
    typer.echo(f"ok    Settings: {config}")
    passed = True
    for each in run_checks(settings):
        typer.echo(f"{'ok ' if each.passed else 'FIX'}   {each.subject}: {each.words}")
        passed &= each.passed
    if not passed:
        raise typer.Exit(1)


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
        listing = f"studies {option}" if option else "audit --action rejected"
        typer.echo(printable(f"FIX  {concern.what} {concern.next_step} See `{listing}`."))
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

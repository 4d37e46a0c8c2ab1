"""`shoulder-train data`. Heavy imports wait until it runs."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer


def data(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder that fit takes in place of a set.")
    ],
    downloads: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Your unpacked downloads. Without it, only check."),
    ] = None,
) -> None:
    """Build the shipped models’ training data, and check them against the manifest."""
    from training.rebuild.folder import build_folder
    from training.rebuild.manifest import digest, read_manifest

    entries, counts = read_manifest(), Counter[str]()
    for entry, state in build_folder(folder, downloads, entries):
        counts[state] += 1
        if state in ("different", "missing"):
            typer.echo(f"{entry.file} is {state}. It comes from {entry.collection}: {entry.identifier}")
    typer.echo(f"Manifest {digest(entries)}")
    typer.echo(", ".join(f"{count} {state}" for state, count in counts.most_common()))
    raise typer.Exit(int(counts["different"] + counts["missing"] > 0))

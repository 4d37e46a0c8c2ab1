"""Building the data folder from downloads, and checking it against the manifest."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pipelines.errors import InputError
from pipelines.reading import reading
from pipelines.tables import table_text
from training.rebuild.manifest import DataFile
from training.rebuild.sources import Meshes, Originals, Pictures, Scans

State = Literal["identical", "alike", "different", "missing"]
_OUR_OWN = "shoulder-node"


def build_folder(
    data: Path, downloads: Path | None, entries: Sequence[DataFile]
) -> Iterator[tuple[DataFile, State]]:
    """Make what `data` lacks, and compare each file with the manifest. A file that is there is left alone."""
    paths = downloads.rglob("*") if downloads else ()
    files = sorted((path for path in paths if path.is_file()), key=lambda path: (path.parent, path.name))
    kinds = {"radiographs": Pictures(files), "ct": Scans(files), "atlas": Meshes(files)}
    if downloads:
        _write_index(data / "radiographs" / "index.csv", entries)
    for entry in entries:
        originals, target = kinds[Path(entry.file).parts[0]], data / entry.file
        if downloads and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            if entry.collection == _OUR_OWN:
                shutil.copyfile(Path(__file__).parents[2] / entry.identifier, target)
            else:
                _make(entry, originals, target)
        yield entry, _state(entry, originals, data)


def _make(entry: DataFile, originals: Originals, target: Path) -> None:
    """From the closest download, since a patient has several series and an article many figures."""
    with TemporaryDirectory(dir=target.parent) as scratch:
        made = []
        for number, original in enumerate(originals.candidates(entry)):
            path = Path(scratch, f"{number}-{target.name}")
            with suppress(InputError), reading("The download"):
                originals.make(original, entry, path)
                made.append((originals.distance(entry, path), path))
        if made:
            min(made)[1].replace(target)


def _state(entry: DataFile, originals: Originals, data: Path) -> State:
    if not (data / entry.file).exists():
        return "missing"
    if entry.is_identical(data):
        return "identical"
    with suppress(InputError), reading("The file"):
        if originals.distance(entry, data / entry.file) <= originals.tolerance:
            return "alike"
    return "different"


def _write_index(path: Path, entries: Sequence[DataFile]) -> None:
    """What training reads of each radiograph, besides its labels."""
    rows = [
        {"file": str(Path(*parts[1:])), "kind": parts[-2], "collection": entry.collection}
        for entry in entries
        if (parts := Path(entry.file).parts)[0] == "radiographs"
    ]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(table_text(["file", "kind", "collection"], rows), "utf-8")

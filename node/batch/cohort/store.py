"""What a cohort has done so far, as one JSON file for each batch of headers and each study."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from node.batch.outputs import dictionary_of, has_values, writing_to
from node.storage.private import write_whole
from pipelines.errors import InputError

FORMAT = 1
TABLE, SUMMARY, GALLERY, MANIFEST = "cohort.csv", "summary.csv", "gallery.html", "cohort.json"
# The record of the last run that ended: its count of files, its studies' keys, and the entries of no study.
INDEX = "index"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Any:
        """None where there is no record, or a damaged one, so that the work is done again."""
        with suppress(OSError, ValueError):
            return json.loads(self._record(key).read_bytes())
        return None

    def require(self, key: str) -> Any:
        if (record := self.get(key)) is None:
            raise InputError(
                f"{self.folder}: The cohort is unfinished, or of an earlier release. Run it again."
            )
        return record

    def put(self, key: str, record: object) -> None:
        write_whole(self._record(key), json.dumps(record))

    @contextmanager
    def locked(self) -> Iterator[None]:
        (self.folder / "records").mkdir(0o700, exist_ok=True)
        try:
            lock = FileLock(self.folder / "records" / ".lock", mode=0o600).acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"{self.folder}: Another run is writing to this folder.") from error
        with lock:
            yield

    def _record(self, key: str) -> Path:
        return self.folder / "records" / f"{key}.json"


@contextmanager
def open_store(folder: Path, settings: Mapping[str, Any]) -> Iterator[Store]:
    """Refuses a folder that is in use, or whose results came from other images, models or thresholds."""
    settings = {"format": FORMAT, **settings}
    with writing_to(folder):
        names = (MANIFEST, TABLE, dictionary_of(Path(TABLE)).name, SUMMARY, GALLERY)
        if any((folder / name).exists() for name in names) and not has_values(folder / MANIFEST, settings):
            raise InputError(
                f"{folder}: The folder holds a cohort of another folder, release, model, threshold or key."
                " Name another with --out."
            )
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with (store := Store(folder)).locked():
            write_whole(folder / MANIFEST, json.dumps(settings, indent=1) + "\n")
            yield store

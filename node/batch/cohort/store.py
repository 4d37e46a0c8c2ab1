"""What a cohort has done so far, as one JSON file for each batch of headers and each study."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from node.batch.outputs import holds, write_whole, writing_to
from pipelines.errors import InputError

FORMAT = 1
TABLE = "cohort.csv"
GALLERY = "gallery.html"
_MANIFEST = "cohort.json"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Any:
        """None where there is no record, or a damaged one, so that the work is done again."""
        with suppress(OSError, ValueError):
            return json.loads(self._record(key).read_bytes())
        return None

    def put(self, key: str, record: object) -> None:
        write_whole(self._record(key), json.dumps(record))

    def put_picture(self, name: str, picture: bytes) -> str:
        """Its path from the output folder."""
        path = f"pictures/{name}.webp"
        (self.folder / path).write_bytes(picture)
        return path

    def _record(self, key: str) -> Path:
        return self.folder / "records" / f"{key}.json"


@contextmanager
def open_store(folder: Path, settings: Mapping[str, Any]) -> Iterator[Store]:
    """Refuses a folder that is in use, or whose results came from other images, models or thresholds."""
    settings = {"format": FORMAT, **settings}
    with writing_to(folder):
        used = any((folder / name).exists() for name in (_MANIFEST, TABLE, GALLERY))
        if used and not holds(folder / _MANIFEST, settings):
            raise InputError(
                f"{folder}: The folder holds a cohort of another folder, release, model or threshold."
                " Name another with --out."
            )
        for name in ("records", "pictures"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / "records" / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"{folder}: Another run is writing to this folder.") from error
        with lock:
            write_whole(folder / _MANIFEST, json.dumps(settings, indent=1) + "\n")
            yield Store(folder)

"""Reading images while the rest of their study is still arriving."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pipelines.dicom.instance import Instance, read_instance
from pipelines.dicom.pixels import stored_frames
from pipelines.dicom.volume import slice_hu
from pipelines.errors import InputError
from pipelines.reading import reading

MOST_FILES = 6000
MOST_DECODED_BYTES = 256 * 2**20
KEPT_SECONDS = 900


class _Held(NamedTuple):
    read_at: float
    version: tuple[int, ...]
    instance: Instance | None
    decoded_bytes: int
    is_intact: bool


class ReadAhead:
    """Holds headers, and the HU of slices, until they are taken. Faults wait for `take`.

    `is_intact` checks a file for damage, which is also done ahead.
    """

    def __init__(self, is_intact: Callable[[Path], bool] = Path.exists) -> None:
        self._is_intact = is_intact
        self._held: dict[Path, _Held] = {}

    def read(self, files: Iterable[Path], seconds: float) -> int:
        """Read those that are new, for about so long, and count them."""
        now, count = time.monotonic(), 0
        self._held = {path: held for path, held in self._held.items() if held.read_at > now - KEPT_SECONDS}
        room = MOST_DECODED_BYTES - sum(held.decoded_bytes for held in self._held.values())
        for path in (path for path in files if path not in self._held):
            if len(self._held) >= MOST_FILES or (count and time.monotonic() > now + seconds):
                break
            version, instance = _version(path), None
            with suppress(InputError):
                instance = _prepared(read_instance(path), room)
            decoded_bytes = sum(frame.nbytes for frame in instance.decoded) if instance else 0
            self._held[path] = _Held(now, version, instance, decoded_bytes, self._is_intact(path))
            room, count = room - decoded_bytes, count + 1
        return count

    def is_intact(self, path: Path) -> bool:
        held = self._held.get(path)
        return bool(held and held.is_intact and held.version == _version(path)) or self._is_intact(path)

    def take(self, path: Path) -> Instance:
        """As `read_instance`."""
        held = self._held.pop(path, None)
        return (
            held.instance
            if held and held.instance and held.version == _version(path)
            else read_instance(path)
        )


def _prepared(instance: Instance, room_bytes: int) -> Instance:
    with reading("The image"):
        # These are cached on first use.
        _ = instance.patient, instance.ct_frames
        rows, columns = instance.shape
        is_one_slice = len(instance.ct_frames) == 1 and instance.pixel_options["number_of_frames"] == 1
        if is_one_slice and 2 * rows * columns <= room_bytes:
            [frame] = stored_frames(instance)
            instance.decoded.append(slice_hu(instance.ct_frames[0].tags, frame))
    return instance


def _version(path: Path) -> tuple[int, ...]:
    """A sender may replace an image with another copy."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size

"""Making a received image durable with one flush instead of two.

A new file needs a flush for its bytes and another for its name. So empty files, the slots, are made in
advance, with one flush for many names. An image is written to a slot, with its place and a checksum in the
DICOM preamble, and is then linked into its study's folder. That folder is flushed now and then. If a power
cut comes first, the next start finds the image in its slot and links it again.
"""

import os
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from isal import isal_zlib

from node.storage import durable

PREAMBLE_BYTES = 128
SLOTS_AT_ONCE = 64


class Slots:
    def __init__(self, folder: Path, studies: Path) -> None:
        self.folder = folder
        self._studies = studies
        self._empty: list[Path] = []
        self._lock = threading.Lock()

    def take(self) -> Path:
        with self._lock:
            if not self._empty:
                made = [self.folder / uuid.uuid4().hex for _ in range(SLOTS_AT_ONCE)]
                for slot in made:
                    slot.touch(0o600)
                durable.sync(self.folder)
                self._empty = made
            return self._empty.pop()

    def commit(self, slot: Path, checksum: int, target: Path) -> None:
        """`checksum` is the CRC-32 of all after the preamble. The slot must stay until `release`."""
        with slot.open("r+b", buffering=0) as file:
            file.write(f"{checksum} {target.relative_to(self._studies)} ".encode())
            os.fsync(file.fileno())
        try:
            os.link(slot, target)
        except OSError:
            # The image replaces an earlier copy, or the file system has no links.
            durable.move(slot, target)

    def release(self, slots: Sequence[Path], images: Path) -> None:
        durable.sync(images)
        for slot in slots:
            slot.unlink(missing_ok=True)

    def recover(self) -> None:
        """Put back the whole images whose names were lost, and delete the rest."""
        for slot in list(self.folder.iterdir()):
            if is_intact(slot) and (target := self._studies / _label(slot)[1].decode()).parent.is_dir():
                with suppress(FileExistsError):
                    os.link(slot, target)
                durable.sync(target.parent)
            slot.unlink()


def _label(image: Path) -> list[bytes]:
    with image.open("rb") as file:
        return file.read(PREAMBLE_BYTES).split()


def labelled_checksum(image: Path) -> int | None:
    """The one that `commit` wrote into the preamble."""
    label = _label(image)
    return int(label[0]) if len(label) == 3 and label[0].isdigit() else None


def is_intact(image: Path) -> bool:
    """Whether an image's file is there, and still as it was received."""
    try:
        return labelled_checksum(image) == checksum_of(image, PREAMBLE_BYTES)
    except OSError:
        return False


def checksum_of(path: Path, start: int = 0) -> int:
    checksum = 0
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(2**20):
            checksum = isal_zlib.crc32(block, checksum)
    return checksum

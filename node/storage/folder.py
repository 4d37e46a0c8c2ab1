"""The data folder. No name in it comes from a sender: they are hashes, or UIDs that we made."""

import fcntl
import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from node.storage import durable
from node.storage.slots import Slots
from pipelines.errors import InputError

_OWN_NAMES = {
    "spool",
    "training",
    "node.lock",
    "node.sqlite",
    "node.sqlite-wal",
    "node.sqlite-shm",
    "console-users.json",
    "lost+found",
}


def key_of(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def dicom_files(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".dcm")]  # noqa: PTH208
    except FileNotFoundError:
        return []


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "node.sqlite"
        self.journal = root / "spool" / "journal.sqlite"
        self.training = root / "training"
        self._lock = root / "node.lock"
        self._studies = root / "spool" / "studies"
        self._scratch = root / "spool" / "scratch"
        self.slots = Slots(root / "spool" / "slots", self._studies)

    def create(self) -> None:
        """Make what is missing, for this user alone."""
        try:
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            # A folder that also serves something else keeps its mode; all that is ours is private anyway.
            if _is_ours(self.root) and {path.name for path in self.root.iterdir()} <= _OWN_NAMES:
                self.root.chmod(0o700)
            if not _is_ours(self.database):
                raise InputError(f"The data folder {self.root} is another user's: run this as that user.")
            for folder in (self._studies.parent, self._studies, self._scratch, self.slots.folder):
                folder.mkdir(0o700, exist_ok=True)
                folder.chmod(0o700)
            for file in (self.database, self._lock):
                if not file.exists():
                    file.touch(0o600)
                file.chmod(0o600)
        except OSError as error:
            raise InputError(f"The data folder {self.root} cannot be used: {error.strerror}.") from error

    def study(self, key: str) -> Path:
        return self._studies / key

    def study_keys(self) -> list[str]:
        """Of the studies that have a folder, oldest first."""
        return [path.name for path in sorted(self._studies.iterdir(), key=os.path.getmtime) if path.is_dir()]

    def make_study(self, key: str) -> None:
        durable.make_folder(self.study(key))
        durable.make_folder(self.images(key))

    def images(self, key: str) -> Path:
        return self.study(key) / "images"

    def image(self, key: str, series_uid: str, sop_instance_uid: str) -> Path:
        return self.images(key) / f"{key_of(series_uid, sop_instance_uid)}.dcm"

    def overwritten(self, key: str) -> Path:
        """Has the earlier copies of images that have come again, until they have been compared."""
        return self.study(key) / "overwritten"

    def results(self, key: str) -> Path:
        return self.study(key) / "results"

    def result(self, key: str, sop_instance_uid: str) -> Path:
        return self.results(key) / f"{sop_instance_uid}.dcm"

    def proposals(self, key: str) -> Path:
        return self.study(key) / "proposals"

    def proposal(self, key: str, name: str) -> Path:
        return self.proposals(key) / f"{name}.zip"

    def image_files(self, key: str) -> list[Path]:
        return dicom_files(self.images(key))

    def scratch(self) -> Path:
        """An unused name on the spool's file system."""
        return self._scratch / uuid.uuid4().hex

    def recover(self) -> None:
        """Clear up after an earlier node."""
        self.slots.recover()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(0o700, exist_ok=True)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the one node on this folder. The system lets go however the process ends."""
        with self._lock.open("rb") as file:
            # Try a few times, because a command's `is_served` takes the lock for an instant.
            for _ in range(20):
                if _try_lock(file.fileno(), fcntl.LOCK_EX):
                    yield
                    return
                time.sleep(0.05)
        raise InputError(f"Another node is already running on the data folder {self.root}.")

    def is_served(self) -> bool:
        try:
            with self._lock.open("rb") as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False


def _is_ours(path: Path) -> bool:
    return not path.exists() or path.stat().st_uid == os.geteuid()


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

"""What every part of a node works on."""

import os
from dataclasses import dataclass
from typing import Self

from node.records.database import Database
from node.settings import Settings
from node.storage.folder import DataFolder
from pipelines.errors import InputError

MEGABYTE = 2**20


@dataclass(frozen=True)
class Site:
    """One node's settings, data folder and database. Threads may share it."""

    settings: Settings
    folder: DataFolder
    database: Database

    @classmethod
    def create(cls, settings: Settings) -> Self:
        DataFolder(settings.data_dir).create()
        return cls.open(settings)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """The site of a node that has run before."""
        folder = DataFolder(settings.data_dir)
        if not os.access(folder.database, os.R_OK | os.W_OK):
            raise InputError(
                f"No database can be opened in {folder.root}: has the node run yet, and as this user?"
            )
        folder.journal.parent.mkdir(0o700, exist_ok=True)
        database = Database(folder.database, folder.journal)
        with database.reading() as session:
            is_restored = database.journal.lead(session.connection()) > 0
        if is_restored:
            from node.records.restore import catch_up  # It loads pydicom, which most commands do without.

            catch_up(folder, database)
        return cls(settings, folder, database)

    def has_room(self) -> bool:
        return self.folder.free_bytes() >= self.settings.limits.free_disk_mb * MEGABYTE

"""Bringing a database that was restored from a backup, or lost, up to date from the journal."""

from contextlib import suppress

from pydicom import Dataset, dcmread

from node.records import audit
from node.records.database import Database
from node.records.identity import describe
from node.records.tables import Study
from node.storage.folder import DataFolder


def catch_up(folder: DataFolder, database: Database) -> None:
    with database.writing() as session:
        for number, is_identified in database.journal.replay(session.connection()):
            study = session.get_one(Study, number)
            if not is_identified:
                study.identity = None
            elif header := newest_header(folder, study):
                describe(study, header)
            audit.record(session, "recovered", "The journal was ahead of the database.", study=study)
    database.erase_deleted()


def newest_header(folder: DataFolder, study: Study) -> Dataset | None:
    """Of an image if there is one, and one that came under the study's own patient."""
    for row in sorted(study.instances, key=lambda row: (row.pixel_checksum == 0, -row.received_at)):
        if not (row.adopted or row.deleted):
            with suppress(Exception):
                return dcmread(
                    folder.image(study.key, row.series_uid, row.sop_instance_uid), stop_before_pixels=True
                )
    return None

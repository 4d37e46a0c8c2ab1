"""The files of results, each with a checksum in the database."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydicom import Dataset, dcmread
from pydicom.dataelem import RawDataElement

from node.storage import durable, slots

if TYPE_CHECKING:  # The worker writes results, and does not load the database's libraries.
    from node.records.tables import Result
    from node.site import Site


def write(result: Dataset, path: Path) -> int:
    """Write and flush a result, and return its checksum."""
    path.touch(0o600)
    result.save_as(path, enforce_file_format=True)
    durable.sync(path)
    return slots.checksum_of(path)


def keep(site: "Site", result: "Result", written: Path, checksum: int) -> None:
    site.folder.make_study(result.study.key)
    durable.make_folder(site.folder.results(result.study.key))
    durable.move(written, site.folder.result(result.study.key, result.sop_instance_uid))
    result.checksum = checksum


def is_intact(site: "Site", result: "Result") -> bool:
    path = site.folder.result(result.study.key, result.sop_instance_uid)
    try:
        return _looks_whole(path) if result.checksum is None else slots.checksum_of(path) == result.checksum
    except Exception:  # pydicom fails on a damaged file in many ways
        return False


def _looks_whole(path: Path) -> bool:
    """For a file that the database has no checksum of: its last element ends where the file does."""
    stored = dcmread(path, defer_size=0)
    last = stored.get_item(max(stored.keys()), keep_deferred=True)
    return isinstance(last, RawDataElement) and last.value_tell + last.length == path.stat().st_size

"""Whether two copies of an instance have the same pixels."""

import hashlib
import logging
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from node.records.tables import StoredInstance
from node.spool.arrival import UNCOMPRESSED, read_arrival
from node.work.processes import spawning

_DECODING_SECONDS = 20


class Copy(NamedTuple):
    """`checksum` covers the pixel data as it is encoded."""

    checksum: int | None
    compression: str
    path: Path


def copy_of(row: StoredInstance, path: Path) -> Copy:
    # Rows that were migrated from an earlier release have no checksum of the pixels.
    if row.pixel_checksum is None:
        with suppress(Exception):
            arrival, _ = read_arrival(path)
            return Copy(arrival.pixel_checksum, arrival.compression, path)
    return Copy(row.pixel_checksum, row.compression, path)


def same_pixels(pairs: Sequence[Sequence[Copy]]) -> bool | None:
    """For the pairs of one series. None if some agree and others differ, or if there is no telling."""
    verdicts = [_by_checksum(*pair) for pair in pairs]
    undecided = [pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict is None]
    found = set(verdicts) - {None}
    # One image stands for the others that would have to be decoded.
    if undecided:
        found.add(_by_decoding(*undecided[len(undecided) // 2]))
    return found.pop() if len(found) == 1 else None


def _by_checksum(one: Copy, other: Copy) -> bool | None:
    if one.checksum is None or other.checksum is None:
        return None
    if one.checksum == other.checksum:
        return True
    return False if one.compression == other.compression == UNCOMPRESSED else None


def _by_decoding(*copies: Copy) -> bool | None:
    """In a process of its own, because a damaged image may crash its decoder."""
    if all(copy.path.exists() for copy in copies):
        with suppress(Exception), spawning().Pool(1) as pool:
            digests = pool.map_async(_decoded_digest, [copy.path for copy in copies])
            return len(set(digests.get(_DECODING_SECONDS))) == 1
    return None


def _decoded_digest(path: Path) -> bytes:
    from pipelines.dicom.instance import read_instance
    from pipelines.dicom.pixels import stored_frames

    # The libraries' complaints quote attribute values.
    warnings.simplefilter("ignore")
    logging.disable()
    digest = hashlib.sha256()
    for frame in stored_frames(read_instance(path)):
        digest.update(frame.astype("<i4", order="C").data)
    return digest.digest()

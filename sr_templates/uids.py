"""UIDs that follow from what an object holds, and that can be told from anyone else's."""

import hashlib
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

_UUID_ROOT = "2.25."
# Results already in archives are recognised by these bytes: they must never change.
_MARK = bytes.fromhex("5c0d1e8a47")


def derive_uid(*parts: object) -> str:
    """A version 8 UUID, as a UID: our mark, then a digest of `parts`. Round computed numbers first."""
    digest = hashlib.sha256()
    for chunk in _chunks(parts):
        digest.update(len(chunk).to_bytes(8) + chunk)
    octets = bytearray(_MARK + digest.digest()[: 16 - len(_MARK)])
    octets[6] = octets[6] & 0x0F | 0x80
    octets[8] = octets[8] & 0x3F | 0x80
    return f"{_UUID_ROOT}{uuid.UUID(bytes=bytes(octets)).int}"


def is_own_uid(uid: str) -> bool:
    number = uid.removeprefix(_UUID_ROOT)
    if number == uid or len(uid) > 64 or not number.isdecimal():
        return False
    return int(number) >> 8 * (16 - len(_MARK)) == int.from_bytes(_MARK)


def _chunks(value: Any) -> Iterator[bytes]:
    if is_dataclass(value):
        yield from _chunks([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, Mapping):
        yield from _chunks(sorted(value.items()))
    elif isinstance(value, list | tuple):
        yield b"%d items" % len(value)
        for item in value:
            yield from _chunks(item)
    elif getattr(value, "ndim", 0):
        yield str(value.shape).encode() + value.tobytes()
    else:
        yield str(value).encode()

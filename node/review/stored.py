"""A finding as a file, so that it can be shown and its results made again without the networks.

The file is a ZIP archive: `finding.json` names each class and field, and each array is a member of its own,
compressed with Zstandard. Nothing in it is executed.

A field or a measurement that this release no longer has is left out on loading, and a new field must have a
default. A class or field that is renamed needs a new format.
"""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from imagecodecs import ZstdError, zstd_decode, zstd_encode

from pipelines import findings
from pipelines.catalogue import possible_values
from pipelines.catalogue.measurement import Measurement
from pipelines.errors import InputError
from pipelines.findings import AngleFinding, Caution, Finding, Muscle, Reason

FORMAT = 1
_TREE = "finding.json"
_MEASUREMENTS = {row.column(row.group.muscles[0]): row for row, _ in possible_values()}


def dump(finding: Finding) -> bytes:
    """A radiograph's picture is left out, because it can be read from the image again."""
    if isinstance(finding, AngleFinding):
        finding = replace(finding, picture=np.empty((0, 0), np.float32))
    with ZipFile(file := BytesIO(), "w") as archive:
        tree = _packed(finding, archive)
        archive.writestr(ZipInfo(_TREE), json.dumps({"format": FORMAT, "finding": tree}))
    return file.getvalue()


def load(path: Path) -> Finding:
    try:
        with ZipFile(path) as archive:
            document = json.loads(archive.read(_TREE))
            if document["format"] != FORMAT:
                raise InputError("The stored finding was written by a later release.")
            return _unpacked(document["finding"], archive)
    except (OSError, BadZipFile, ZstdError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError("The stored finding is missing or damaged. Measure the study again.") from error


def _packed(value: Any, archive: ZipFile) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(archive.filelist))
        archive.writestr(ZipInfo(name), zstd_encode(value.tobytes(), level=1))
        return {"array": name, "dtype": value.dtype.str, "shape": value.shape}
    if isinstance(value, Measurement):
        return {"measurement": value.column(value.group.muscles[0])}
    if isinstance(value, Reason):
        return {"reason": str(value), "code": value.code}
    if isinstance(value, Caution):
        return {"caution": str(value), "code": value.code, "concerns": _packed(value.concerns, archive)}
    if isinstance(value, Enum):
        return {"enum": type(value).__name__, "value": value.value}
    if is_dataclass(value):
        own = {field.name: _packed(getattr(value, field.name), archive) for field in fields(value)}
        return {"class": type(value).__name__, "fields": own}
    if isinstance(value, Mapping):
        return {"mapping": _packed(tuple(value.items()), archive)}
    if isinstance(value, tuple | list):
        return [_packed(each, archive) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(tree: Any, archive: ZipFile) -> Any:
    match tree:
        case {"array": name, "dtype": dtype, "shape": shape}:
            values = np.empty(shape, np.dtype(dtype))
            if values.size:
                zstd_decode(archive.read(name), out=values.reshape(-1).view(np.uint8).data)
            return values
        case {"measurement": column}:
            return _MEASUREMENTS[column]
        case {"reason": sentence, "code": code}:
            return Reason(code, sentence)
        case {"caution": sentence, "code": code, "concerns": concerns}:
            return Caution(code, sentence, _unpacked(concerns, archive))
        case {"enum": name, "value": value} if issubclass(kind := getattr(findings, name), Enum):
            return kind(value)
        case {"class": name, "fields": own} if is_dataclass(kind := getattr(findings, name)):
            known = {
                each.name: _unpacked(own[each.name], archive) for each in fields(kind) if each.name in own
            }
            if kind is findings.Thresholds:
                known.setdefault("remaining_muscle", "largest_island")  # the only rule up to 0.3.0
            if "cautions" in known:
                known["cautions"] = tuple(_coded(each) for each in known["cautions"])
            return kind(**known)  # type: ignore[operator]
        case {"mapping": pairs}:
            return dict(_unpacked(pairs, archive))
        case list():
            return tuple(_unpacked(each, archive) for each in tree if not _is_retired(each))
        case dict():
            raise ValueError("not a part of a finding")
    return tree


def _coded(caution: str) -> Caution:
    """Release 0.3.0 stored the sentence alone."""
    return caution if isinstance(caution, Caution) else Caution("", caution)


def _is_retired(tree: Any) -> bool:
    """Whether this is a value that the catalogue no longer has, at all or for its muscle."""
    match tree:
        case {"class": "Value", "fields": {"measurement": {"measurement": column}, "muscle": muscle}}:
            row = _MEASUREMENTS.get(column)
            return row is None or (muscle and Muscle(muscle["value"])) not in row.group.muscles
    return False

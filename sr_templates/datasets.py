"""Shorthand for filling pydicom's datasets."""

from collections.abc import Iterable
from typing import Any

from pydicom import Dataset


def put(ds: Dataset, **attributes: Any) -> Dataset:
    for keyword, value in attributes.items():
        setattr(ds, keyword, value)
    return ds


def item(**attributes: Any) -> Dataset:
    return put(Dataset(), **attributes)


def decimals(values: Iterable[float]) -> list[str]:
    """A decimal string holds 16 characters."""
    return [f"{round(float(value), 8) + 0.0:.10g}" for value in values]

"""The catalogue of measurements. A row in `ct` or `radiograph` is all that an output needs to show one."""

from collections.abc import Iterable, Iterator, Mapping

from pipelines.catalogue import ct, radiograph
from pipelines.catalogue.measurement import Measurement
from pipelines.findings import Kind, Muscle, Points, Value

CATALOGUE: Mapping[Kind, tuple[Measurement, ...]] = {
    "ct": tuple(row for row in vars(ct).values() if isinstance(row, Measurement)),
    "radiograph": tuple(row for row in vars(radiograph).values() if isinstance(row, Measurement)),
}


def possible_values(kind: Kind | None = None) -> Iterator[tuple[Measurement, Muscle | None]]:
    """Each measurement of one modality or of all, once for each muscle that it is taken of."""
    for each, rows in CATALOGUE.items():
        if kind in (each, None):
            yield from ((row, muscle) for row in rows for muscle in row.group.muscles)


_PLACES = {row.column(muscle): place for place, (row, muscle) in enumerate(possible_values())}


def in_order(values: Iterable[Value]) -> list[Value]:
    return sorted(values, key=lambda value: _PLACES[value.column])


def reported(values: Iterable[Value]) -> list[Value]:
    """Those that go to the PACS, with a number or with the reason that they have none."""
    return in_order(value for value in values if value.measurement.code)


def has_reported_numbers(values: Iterable[Value]) -> bool:
    return any(value.number is not None for value in reported(values))


def drawn(values: Iterable[Value]) -> list[tuple[Value, Points]]:
    """The reported numbers that have a graphic, each with it."""
    return [(value, value.graphic_px) for value in reported(values) if value.graphic_px is not None]

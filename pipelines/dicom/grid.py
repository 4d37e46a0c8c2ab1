"""A regular grid for slices that may be unevenly spaced or missing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pipelines.findings import Points
from pipelines.images import SliceGap

LONGEST_BRIDGE_MM = 4.0
_ON_GRID_STEPS = 0.15  # positions are often rounded to a tenth of a millimetre


@dataclass(frozen=True, eq=False)
class SliceGrid:
    """`distances_mm` are the slices' places along their normal, ascending from 0."""

    distances_mm: Points
    thicknesses_mm: Points

    @cached_property
    def intervals_mm(self) -> Points:
        return np.diff(self.distances_mm)

    @cached_property
    def usual_mm(self) -> float:
        """The interval of the finest part, averaged because positions are rounded."""
        fine = np.quantile(self.intervals_mm, 0.2, method="lower")
        return float(self.intervals_mm[np.abs(self.intervals_mm - fine) <= 0.25 * fine + 1e-6].mean())

    @cached_property
    def size(self) -> int:
        return round(self.distances_mm[-1] / self.usual_mm) + 1

    @property
    def step_mm(self) -> float:
        return float(self.distances_mm[-1] / (self.size - 1))

    @cached_property
    def places(self) -> Points:
        """Each slice's index on the grid: a whole number wherever the slice need not be interpolated."""
        places = self.distances_mm / self.step_mm
        return np.where(np.abs(places - np.rint(places)) <= _ON_GRID_STEPS, np.rint(places), places)

    @cached_property
    def bridged(self) -> NDArray[np.bool_]:
        """Which intervals are short enough to interpolate across."""
        return self.intervals_mm <= max(LONGEST_BRIDGE_MM + 0.01, 1.3 * self.step_mm)

    @property
    def slice_mm(self) -> float:
        thickness = np.minimum(self.thicknesses_mm[:-1], self.thicknesses_mm[1:])
        is_usual = np.abs(self.intervals_mm - self.usual_mm) <= 2 * _ON_GRID_STEPS * self.usual_mm
        spacing = np.where(is_usual, self.usual_mm, self.intervals_mm)
        return round(float(np.maximum(thickness, spacing)[self.bridged].max()), 3)

    @property
    def lacking(self) -> NDArray[np.bool_]:
        """Which intervals lack slices, as opposed to lying between slices that are merely thicker."""
        thickness = np.maximum(self.thicknesses_mm[:-1], self.thicknesses_mm[1:])
        return self.intervals_mm > np.maximum(1.5 * np.median(self.intervals_mm), 1.1 * thickness)

    def gaps(self) -> tuple[SliceGap, ...]:
        """A gap for each run of intervals that are too long to interpolate across."""
        edges = np.flatnonzero(np.diff(~self.bridged, prepend=False, append=False))
        return tuple(
            SliceGap(
                int(self.places[first]) + 1, int(np.ceil(self.places[last])) - 1, self.describe(first, last)
            )
            for first, last in edges.reshape(-1, 2)
        )

    def describe(self, first: int, last: int) -> str:
        length_mm, count = self.distances_mm[last] - self.distances_mm[first], len(self.distances_mm)
        if last > first + 1 or not self.lacking[first]:
            widest_mm = self.intervals_mm[first:last].max()
            return (
                f"slices {first + 1} to {last + 1} of {count} are up to {widest_mm:.1f} mm apart, "
                f"and at most {LONGEST_BRIDGE_MM:g} mm can be measured"
            )
        missing = max(1, round(length_mm / self.step_mm) - 1)
        lacks = f"{missing} {'slice is' if missing == 1 else 'slices are'} missing"
        return f"a gap of {length_mm:.1f} mm after slice {first + 1} of {count}, where {lacks}"

"""Sorting a series' slices into stacks: parallel, in line, from one pass, and one to a position."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipelines.dicom.frames import CtFrame
from pipelines.dicom.grid import SliceGrid
from pipelines.dicom.instance import Instance
from pipelines.findings import Points

FEWEST_SLICES = 8
_SAME_POSITION_MM = 0.05
_IN_LINE_MM = 0.6
_MOST_SHARED_SLICES = 4  # where two passes meet, they may overlap this much and still be one scan


@dataclass(frozen=True, eq=False)
class Slice(CtFrame):
    """A frame, with the image that holds it."""

    instance: Instance


@dataclass(frozen=True, eq=False)
class Stack:
    """Slices in order along their normal."""

    slices: Sequence[Slice]

    @property
    def series_uid(self) -> str:
        return self.slices[0].instance.series_uid

    @property
    def middle(self) -> Slice:
        return self.slices[len(self.slices) // 2]

    @cached_property
    def instances(self) -> list[Instance]:
        return list(dict.fromkeys(each.instance for each in self.slices))

    @cached_property
    def grid(self) -> SliceGrid:
        distances = _distances_mm(self.slices)
        return SliceGrid(distances - distances[0], np.array([each.thickness_mm for each in self.slices]))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.grid.size, *self.middle.instance.shape

    @property
    def pixel_mm(self) -> float:
        return float(np.linalg.norm(self.middle.steps_mm, axis=1).max())

    @property
    def slice_mm(self) -> float:
        """In a coronal copy of thick axial slices, their thickness is the pixels' height."""
        return max(self.grid.slice_mm, round(self.pixel_mm, 3))

    @cached_property
    def to_patient(self) -> Points:
        """The step between slices comes from their positions, which is what carries a gantry tilt."""
        first, last = self.slices[0].position_mm, self.slices[-1].position_mm
        columns = [(last - first) / (self.grid.size - 1), *self.middle.steps_mm, first]
        return np.vstack([np.transpose(columns), [0, 0, 0, 1]])

    def thinned(self, step_mm: float) -> "Stack":
        """Every so many slices, at most `step_mm` apart where the stack has them."""
        return Stack(self.slices[:: max(1, int(step_mm / self.grid.step_mm))])

    def around(self, points_mm: Points, reach_mm: float) -> "Stack":
        """The run of slices that comes within reach of all these points."""
        distances = _distances_mm(self.slices)
        levels = np.clip(points_mm @ _normal(self.slices[0]), distances[0], distances[-1])
        first, stop = np.searchsorted(distances, [min(levels) - reach_mm, max(levels) + reach_mm])
        # One more at each end, so that a gap there stays a gap.
        return Stack(self.slices[max(0, first - 1) : stop + 1])


def stacks_of(instances: Iterable[Instance]) -> list[Stack]:
    """Every stack of at least `FEWEST_SLICES` that these images form."""
    slices = [Slice(**vars(frame), instance=each) for each in instances for frame in each.ct_frames]
    stacks = [
        Stack(_one_per_position(line))
        for parallel in _parallel_sets(slices)
        for scan in _scans(parallel)
        for line in _lines(scan)
    ]
    return [stack for stack in stacks if len(stack.slices) >= FEWEST_SLICES]


def _normal(each: Slice) -> Points:
    normal = np.cross(each.steps_mm[1], each.steps_mm[0])
    return normal / np.linalg.norm(normal)


def _distances_mm(slices: Sequence[Slice]) -> Points:
    return np.array([each.position_mm for each in slices]) @ _normal(slices[0])


def _parallel_sets(slices: Iterable[Slice]) -> list[list[Slice]]:
    by_series: dict[object, list[list[Slice]]] = defaultdict(list)
    for each in slices:
        sets = by_series[each.instance.series_uid, each.instance.shape, each.reconstruction.not_hu]
        tolerance_mm = _IN_LINE_MM / max(each.instance.shape)
        home = next((s for s in sets if np.abs(s[0].steps_mm - each.steps_mm).max() < tolerance_mm), None)
        if home is None:
            sets.append(home := [])
        home.append(each)
    return [parallel for sets in by_series.values() for parallel in sets if len(parallel) >= FEWEST_SLICES]


def _scans(slices: Sequence[Slice]) -> list[list[Slice]]:
    """Passes that follow each other are one scan. Two over the same ground, such as two phases, are not."""
    passes: dict[object, list[Slice]] = defaultdict(list)
    for each in slices:
        passes[each.scan_pass].append(each)
    scans: list[list[Slice]] = []
    for later in sorted(passes.values(), key=len, reverse=True):
        home = next((scan for scan in scans if not _overlap(scan, later)), None)
        if home is None:
            scans.append(home := [])
        home.extend(later)
    return scans


def _overlap(scan: Sequence[Slice], later: Sequence[Slice]) -> bool:
    if len(later) <= _MOST_SHARED_SLICES:
        return False
    old, new = np.split(_distances_mm([*scan, *later]), [len(scan)])
    among_new = (old >= new.min() - _SAME_POSITION_MM) & (old <= new.max() + _SAME_POSITION_MM)
    return int(among_new.sum()) > _MOST_SHARED_SLICES


def _lines(slices: Sequence[Slice]) -> Iterator[list[Slice]]:
    """Split off slices that lie to the side of the rest, such as the other shoulder's."""
    remaining = [slices[index] for index in np.argsort(_distances_mm(slices), kind="stable")]
    while len(remaining) >= FEWEST_SLICES:
        positions, distances = np.array([each.position_mm for each in remaining]), _distances_mm(remaining)
        probes = np.linspace(0, len(remaining) - 1, 7).astype(int)
        in_line = np.zeros(len(remaining), bool)
        for a, b in ((a, b + next_one) for a in probes for b in probes[:-1] for next_one in (0, 1)):
            if abs(distances[b] - distances[a]) > _SAME_POSITION_MM:
                direction = (positions[b] - positions[a]) / (distances[b] - distances[a])
                off_line = positions - positions[a] - np.outer(distances - distances[a], direction)
                in_line = max(in_line, np.linalg.norm(off_line, axis=1) < _IN_LINE_MM, key=np.sum)
        if in_line.sum() < FEWEST_SLICES:
            return
        yield [each for each, kept in zip(remaining, in_line, strict=True) if kept]
        remaining = [each for each, kept in zip(remaining, in_line, strict=True) if not kept]


def _one_per_position(slices: Sequence[Slice]) -> list[Slice]:
    """Of slices at one position keep the one that belongs with the others, by its pass and its number."""
    distances = _distances_mm(slices)
    groups = np.split(np.arange(len(slices)), np.flatnonzero(np.diff(distances) > _SAME_POSITION_MM) + 1)
    if len(groups) == len(slices):
        return list(slices)
    passes = [each.scan_pass for each in slices]
    pass_sizes = Counter(passes)
    numbers = np.array([each.number for each in slices])
    alone = [group[0] for group in groups if len(group) == 1]
    misfit = np.zeros(len(slices))
    if len(alone) > len(groups) / 2:
        misfit = np.abs(numbers - np.interp(distances, distances[alone], numbers[alone]))
    return [
        slices[min(group, key=lambda i: (-pass_sizes[passes[i]], misfit[i], numbers[i]))] for group in groups
    ]

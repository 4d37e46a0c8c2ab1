"""Where the marks of an agreement plot go. The quality page draws them as SVG."""

import math
from dataclasses import dataclass
from typing import Self

from node.admin.quality import Agreement

SIDE = 200


@dataclass(frozen=True)
class Plot:
    """Reviewed values run to the right and automatic ones upwards, on one scale, in a square of `SIDE`."""

    ticks: dict[str, int]
    changed: set[tuple[int, int]]
    untouched: set[int]

    @classmethod
    def of(cls, agreement: Agreement, smallest_step: float) -> Self:
        values = [*agreement.untouched, *(each for pair in agreement.changed for each in pair)]
        step = _round_step(max((max(values) - min(values)) / 5, smallest_step))
        first, last = math.ceil(min(values) / step) - 1, math.floor(max(values) / step) + 1

        def place(value: float) -> int:
            return round(SIDE * (value / step - first) / (last - first))

        return cls(
            {f"{each * step:g}": place(each * step) for each in range(first, last + 1)},
            {(place(reviewed), place(automatic)) for automatic, reviewed in agreement.changed},
            set(map(place, agreement.untouched)),
        )


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= least)

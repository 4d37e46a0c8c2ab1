"""What a simulation is given. It changes the project's development images, so that the truth is known."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipelines.models import Models
from training.report.scores import Reading, Score
from training.sets.cases import Case


@dataclass(frozen=True)
class Bench:
    """`name` is the simulation's, and `reader` that of the `models`. `cases` are all those of `data`."""

    name: str
    reader: str
    models: Models
    cases: Sequence[Case]
    data: Path
    repeats: int
    rng: np.random.Generator

    def reading(self, case: Case, condition: str = "") -> Reading:
        return Reading(self.name, case, self.reader, condition)


# Its docstring heads its chapter of the report.
Simulation = Callable[[Bench], Iterator[Score]]

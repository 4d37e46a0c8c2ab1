"""A muscle's numbers from its outline on the section, whether the networks or a reader drew it."""

import numpy as np

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.ct import MEAN_HU, PREMORBID_AREA, RATIOS, SECTION
from pipelines.ct.composition import tissue_ratios
from pipelines.findings import Muscle, Plane, Reason, Tissues, Value

ON_SECTION = tuple(row for row in CATALOGUE["ct"] if row.group is SECTION)


def muscle_values(section: Plane, muscle: Muscle, tissues: Tissues) -> list[Value]:
    """Without intervals, and before any guard."""
    ratios = tissue_ratios(tissues)
    numbers = {
        **{row: getattr(ratios, row.key) for row in RATIOS},
        PREMORBID_AREA: np.count_nonzero(tissues.premorbid) * section.pixel_mm**2,
        MEAN_HU: section.hu[tissues.premorbid].mean(),
    }
    return [Value(row, float(number), muscle=muscle) for row, number in numbers.items()]


def area_only(values: list[Value], reason: Reason) -> list[Value]:
    """For a muscle whose outline holds, but whose CT values would mislead."""
    return [value if value.measurement is PREMORBID_AREA else value.withheld(reason) for value in values]

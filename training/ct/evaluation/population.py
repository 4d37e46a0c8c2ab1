"""Each CT measurement over real shoulders, beside the values that are published for healthy ones."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from pipelines.catalogue import CATALOGUE, ct
from pipelines.catalogue.measurement import SIGN, Measurement
from pipelines.ct.models import CtModels
from pipelines.ct.pipeline import measure_ct
from pipelines.errors import InputError
from pipelines.files import read_ct
from pipelines.findings import CuffFinding, Muscle, Thresholds

# The model card names the sources in full.
PUBLISHED: Mapping[Measurement, str] = {
    ct.GLENOID_VERSION: "−6±4 (Gauci), −1±3 (volunteers)",
    ct.GLENOID_INCLINATION: "7±5 (Gauci)",
    ct.HUMERAL_SUBLUXATION: "59±7 (Gauci)",
    ct.CSA_ON_CT: "33 (Moor)",
    ct.GLENOID_HEIGHT: "35±4 (Chen), 39±3.5 (Iannotti)",
    ct.GLENOID_WIDTH: "26±3 (Chen), 29±3.2 (Iannotti)",
}
Patient = Sequence[CuffFinding]


def measure_patients(data: Path, models: CtModels) -> list[Patient]:
    """Every CT in the data folder, with or without labels."""
    images = [
        each for each in sorted(data.glob("ct/*/*")) if not each.name.endswith(("labels", "_bones.nii.gz"))
    ]
    if not images:
        raise InputError(f"{data} holds no CT under ct/train or ct/test.")
    patients = (measure_ct(read_ct(image), models, Thresholds(), with_voxel_labels=False) for image in images)
    return [[each for each in findings if isinstance(each, CuffFinding)] for findings in patients]


def population_lines(patients: Sequence[Patient]) -> Iterator[str]:
    """Two tables in Markdown: what a shoulder has once, and what each muscle has."""
    once = [row for row in CATALOGUE["ct"] if len(row.group.muscles) == 1]
    yield f"{sum(map(len, patients))} shoulders of {sum(map(bool, patients))} patients."
    yield "Cells give mean±SD (shoulders), then the mean difference between left and right."
    yield "\n| Measurement | Ours | Published |\n|---|---|---|"
    for row in once:
        yield f"| {_name(row)} | {_cell(patients, row, *row.group.muscles)} | {PUBLISHED.get(row, '')} |"
    yield f"\n| Measurement | {' | '.join(each.label.capitalize() for each in Muscle)} |\n{'|---' * 5}|"
    for row in CATALOGUE["ct"]:
        if row not in once:
            yield f"| {_name(row)} | {' | '.join(_cell(patients, row, each) for each in Muscle)} |"


def _name(row: Measurement) -> str:
    return ", ".join(filter(None, [row.label, row.unit.symbol.strip()]))


def _cell(patients: Sequence[Patient], row: Measurement, muscle: Muscle | None) -> str:
    sides = [
        [number for each in both if (number := each.number(row, muscle)) is not None] for both in patients
    ]
    numbers = row.unit.scale * np.concatenate([[], *sides])
    if len(numbers) < 2:
        return "–"
    if row.unit == SIGN:
        return f"{numbers.sum():.0f} of {len(numbers)} positive"
    decimals = int(numbers.std() < 9.5)
    text = f"{numbers.mean():z.{decimals}f}±{numbers.std(ddof=1):.{decimals}f} ({len(numbers)})"
    apart = [row.unit.scale * abs(both[0] - both[1]) for both in sides if len(both) == 2]
    return (f"{text}, {np.mean(apart):.{decimals}f}" if apart else text).replace("-", "−")

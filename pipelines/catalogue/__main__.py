"""Prints docs/measurements.md."""

from collections.abc import Iterator

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.measurement import PERCENT, SHARE, Measurement, StandardCode
from pipelines.findings import KIND_NAMES

_INTRODUCTION = """\
# Measurements

Use this page to find a number in `findings.json`, in the cohort table or in a report.
`python -m pipelines.catalogue` prints it from the code.

- `MUSCLE` stands for `supraspinatus`, `subscapularis`, `infraspinatus` or `teres_minor`.
  In a report's code it is `SSP`, `SSC`, `ISP` or `TM`.
- A second name in a cell is that of the uncertainty, which is half the width of a 90% interval.
- A share runs from 0 to 1 in `findings.json` and the table, and is a percentage in reports and pictures.
- Report codes are of the private scheme `99SHOULDERNODE`, unless another scheme is named. A length on a
  radiograph that is not calibrated has `_UNCALIBRATED` added to its code.
  A measurement without a code does not go to the PACS.
- A value that is absent from a finding has its reason under `not_measured`, by the name of its column."""


def manual() -> Iterator[str]:
    yield _INTRODUCTION
    for kind, rows in CATALOGUE.items():
        yield f"\n## {KIND_NAMES[kind]}\n"
        yield (
            "| Measurement | Definition | Unit | `findings.json` | Column | Report code |\n"
            + "|---" * 6
            + "|"
        )
        yield from (f"| {' | '.join(_cells(row))} |" for row in rows)


def _cells(row: Measurement) -> list[str]:
    def names(*templates: str) -> str:
        shown = templates if row.interval_code else templates[:1]
        return ", ".join(f"`{row.fill(each.replace('{muscle}', 'MUSCLE'))}`" for each in shown)

    if isinstance(row.code, StandardCode):
        code = f"{row.code.scheme} {row.code.value}"
    else:
        code = names(row.code, row.interval_code or "") if row.code else ""
    return [
        row.label,
        row.data_definition,
        {PERCENT: "share", SHARE: SHARE.name}.get(row.unit, row.unit.symbol.strip() or row.unit.name),
        names(row.group.path, row.group.uncertainty_path),
        names(row.group.column, row.group.uncertainty_column),
        code,
    ]


if __name__ == "__main__":
    print(*manual(), sep="\n")

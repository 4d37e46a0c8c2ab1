"""Prints docs/measurements.md."""

from collections.abc import Iterator

from pipelines.catalogue import CATALOGUE
from pipelines.catalogue.measurement import PERCENT, SHARE, Measurement, StandardCode
from pipelines.findings import KIND_NAMES

_INTRODUCTION = """\
# Measurements

Each number's name in `findings.json`, the cohort table and a report.
`python -m pipelines.catalogue` prints this page.

- `MUSCLE` is `supraspinatus`, `subscapularis`, `infraspinatus` or `teres_minor`; in a code, `SSP`, `SSC`,
  `ISP` or `TM`.
- A cell's second name is the uncertainty's: half the width of a 90% interval.
- A share is stored from 0 to 1, and is a percentage in reports and pictures.
- Codes are of the private scheme `99SHOULDERNODE` unless another is named. An uncalibrated length's code ends
  in `_UNCALIBRATED`. A measurement without a code does not go to the PACS.
- An absent value has its reason in `not_measured`, under its column's name.
- Atrophy and fatty infiltration depend on [the rule](model-ct.md#the-section-and-the-ratios) that
  `remaining_muscle` names."""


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

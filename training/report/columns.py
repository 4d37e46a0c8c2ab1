"""Two columns of a table, compared."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pipelines.errors import InputError
from pipelines.tables import column_key, read_table
from training.statistics import Interval, agreement

_SUMMARIES = {"total", "totals", "sum", "subtotal", "grand_total", "mean", "average", "median", "sd"}


def compare_columns(path: Path, first: str, second: str, as_json: bool) -> str:
    table = read_table(path, [first, second])
    for row in table.rows:
        if words := [cell for cell in row.cells.values() if column_key(cell.rstrip(":")) in _SUMMARIES]:
            raise InputError(
                f"{path}, row {row.number}: {words[0]!r} marks a summary, not a case. Remove the row."
            )
    pairs = [
        pair for pair in zip(table.numbers(first), table.numbers(second), strict=True) if None not in pair
    ]
    if len(pairs) < 2:
        raise InputError(f"{path}: Fewer than two rows have a number in both {first} and {second}.")
    result, left_out = agreement(*zip(*pairs, strict=True)), len(table.rows) - len(pairs)
    if as_json:
        return json.dumps(
            {key: _defined(value) for key, value in asdict(result).items()} | {"left_out": left_out}
        )
    return "\n".join(
        [
            f"{first} less {second}: {result.n} rows, and {left_out} left out for an empty cell",
            f"MAE   {result.mae:.4g}  (95% CI {_span(result.mae_ci)})",
            f"RMSE  {result.rmse:.4g}  (95% CI {_span(result.rmse_ci)})",
            f"Bias  {result.bias:.4g}  (95% CI {_span(result.bias_ci)})",
            f"Limits of agreement {_span(result.limits_of_agreement)}",
            f"ICC {result.icc:.3f}, slope {result.slope:.3f}, R² {result.r2:.3f}",
        ]
    )


def _span(interval: Interval) -> str:
    return f"{interval[0]:.4g} to {interval[1]:.4g}"


def _defined(value: Any) -> Any:
    """JSON has no NaN."""
    return None if isinstance(value, float) and math.isnan(value) else value

"""The cohort's gallery: one page that opens from disk and loads nothing from outside."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Template

from node.batch.columns import COLUMNS
from node.batch.table import Row
from sr_templates.wording import NOTICE

_FILTERS = {
    "status": "Status",
    "kind": "Modality",
    "side": "Side",
    "reason_code": "Reason",
    "review_verdict": "Review",
}


def gallery(rows: Sequence[Row]) -> str:
    page, script = (Path(__file__).with_suffix(suffix).read_text("utf-8") for suffix in (".html", ".js"))
    present = {name for row in rows for name in row}
    sortable = [each.name for each in COLUMNS if each.type == "number" and each.name in present]
    # Column by column, so that 10,000 rows do not each repeat the names.
    cells = {name: [row.get(name) for row in rows] for name in ("study_date", *_FILTERS, *sortable)}
    return Template(page, autoescape=True, trim_blocks=True).render(
        rows=rows,
        filters={name: label for name, label in _FILTERS.items() if name in present},
        sortable=["study_date", *sortable],
        cells=json.dumps(cells, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        notice=NOTICE,
    )

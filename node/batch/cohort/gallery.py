"""The cohort's gallery: one page that opens from disk and loads nothing from outside."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Template

from node.batch.cohort.table import Row
from sr_templates.wording import NOTICE

_STATUSES = ("measured", "partial", "declined", "skipped", "failed")


def gallery(rows: Sequence[Row]) -> str:
    template = Template(
        Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True, trim_blocks=True
    )
    groups = {status: [row for row in rows if row["status"] == status] for status in _STATUSES}
    return template.render(groups={status: group for status, group in groups.items() if group}, notice=NOTICE)

"""How the findings of each modality are put in words and drawn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipelines.findings import Finding, Kind, Thresholds
from sr_templates.ct import wording as ct
from sr_templates.pictures.angle import draw_angle
from sr_templates.pictures.canvas import Canvas
from sr_templates.pictures.cuff import draw_cuff
from sr_templates.pictures.glenoid import glenoid_page
from sr_templates.radiograph import wording as radiograph
from sr_templates.radiograph.best_views import best_views

Draw = Callable[[Canvas, Any], None]


@dataclass(frozen=True)
class Modality:
    """`for_pacs` chooses the findings to report, each with a sentence that names those left out."""

    topic: str  # the heading of the main picture
    draw: Draw
    comments: Callable[[Sequence[Finding], Thresholds | None], Iterable[str]]
    for_pacs: Callable[[Sequence[Finding]], list[tuple[Finding, str]]]
    more_pictures: Callable[[Any], Mapping[str, Draw]]


MODALITIES: Mapping[Kind, Modality] = {
    "ct": Modality(
        topic="Rotator cuff on CT",
        draw=draw_cuff,
        comments=ct.comments,
        for_pacs=lambda findings: [(finding, "") for finding in findings],
        more_pictures=glenoid_page,
    ),
    "radiograph": Modality(
        topic="Radiograph",
        draw=draw_angle,
        comments=radiograph.comments,
        for_pacs=best_views,
        more_pictures=lambda finding: {},
    ),
}

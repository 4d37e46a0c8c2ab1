"""How the findings of each modality are put in words and drawn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipelines.findings import Finding, Kind, Measured, Thresholds
from sr_templates.ct import wording as ct
from sr_templates.ct.summary import summary
from sr_templates.pictures.angle import draw_angle
from sr_templates.pictures.canvas import Canvas
from sr_templates.pictures.cuff import draw_cuff
from sr_templates.pictures.glenoid import glenoid_page
from sr_templates.radiograph import wording as radiograph
from sr_templates.radiograph.answers import answers

Draw = Callable[[Canvas, Any], None]


@dataclass(frozen=True)
class Modality:
    """`topic` heads a picture, and `draw` fills it from the modality's own class of finding. `answers` gives
    the findings that go to the PACS, each with a line that names those it stands for. `further` gives
    a finding's other pictures, by their subject."""

    topic: str
    draw: Draw
    summary: Callable[[Measured], list[str]]
    comments: Callable[[Sequence[Finding], Thresholds | None], Iterable[str]]
    answers: Callable[[Sequence[Finding]], list[tuple[Finding, str]]] = lambda found: [(f, "") for f in found]
    further: Callable[[Any], Mapping[str, Draw]] = lambda _: {}


MODALITIES: Mapping[Kind, Modality] = {
    "ct": Modality("Rotator cuff on CT", draw_cuff, summary, ct.comments, further=glenoid_page),
    "radiograph": Modality("Radiograph", draw_angle, radiograph.summary, radiograph.comments, answers),
}

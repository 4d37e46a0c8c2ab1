"""Four views of the joint, each with the lines that its numbers were read from."""

from collections.abc import Callable

import numpy as np

from pipelines.catalogue.ct import (
    BONE_LOSS,
    CSA_ON_CT,
    GLENOID_HEIGHT,
    GLENOID_INCLINATION,
    GLENOID_VERSION,
    GLENOID_WIDTH,
    HUMERAL_SUBLUXATION,
)
from pipelines.findings import CuffFinding, Frame, Glenoid, Plane, Points, Value
from sr_templates import palette, wording
from sr_templates.ct.glenoid import bone_phrase
from sr_templates.pictures.canvas import MARGIN, Canvas
from sr_templates.pictures.viewport import Viewport
from sr_templates.statements import sentence

_PANEL, _GAP = (600, 540), 16
_SOFT_HU = -150.0
_FACE_MM, _AXIS_MM = 26.0, 70.0
_RING = np.column_stack([np.cos(turn := np.linspace(0, 2 * np.pi, 73)), np.sin(turn)])
# In the order of `Glenoid.views`: the title, how it lies, and its values.
_VIEWS = (
    ("Axial", "Anterior up", (GLENOID_VERSION, HUMERAL_SUBLUXATION)),
    ("Coronal", "Superior up", (GLENOID_INCLINATION,)),
    ("Glenoid edge-on", "Superior up", (CSA_ON_CT,)),
    ("Glenoid en face", "Anterior left", (BONE_LOSS, GLENOID_HEIGHT, GLENOID_WIDTH)),
)
_EDGE_ON, _EN_FACE = 2, 3
_COLOURS = {HUMERAL_SUBLUXATION: palette.GAP, GLENOID_HEIGHT: palette.INDEX, GLENOID_WIDTH: palette.INDEX}


class _Panel(Canvas):
    """Takes points in the scapular frame."""

    def __init__(self, plane: Plane, frame: Frame, is_projection: bool, title: str, sides: str) -> None:
        self.plane, self.frame = plane, frame
        rows, columns = plane.hu.shape
        self.view = Viewport(_PANEL, np.array([columns - 1, rows - 1]) / 2, _PANEL[0] / columns * np.eye(2))
        brightest = float(np.quantile(np.nan_to_num(plane.hu), 0.995))
        window = (0, 0.75 * brightest + 1) if is_projection else (_SOFT_HU, 1.15 * brightest)
        super().__init__(self.view.show(plane.hu, window))
        self.text((12, 30), title, 24, bold=True, halo=True)
        self.text((_PANEL[0] - 12, 30), sides, 22, anchor="rs", halo=True)
        self.scale_bar(self.view.zoom / plane.pixel_mm)

    def draw(
        self, points_mm: Points, colour: palette.Colour, width: float = 2.5, dashed: bool = False
    ) -> None:
        on_plane = self.plane.from_patient(self.frame.to_patient(np.asarray(points_mm)))
        self.line(self.view.to_panel(on_plane), colour, width, dashed)


def glenoid_page(finding: CuffFinding) -> dict[str, Callable[[Canvas, CuffFinding], None]]:
    return {"glenoid": _draw_glenoid} if finding.glenoid else {}


def _draw_glenoid(page: Canvas, finding: CuffFinding) -> None:
    """The face comes first. A finding that was stored by 0.3.0 has no view of it."""
    glenoid = finding.glenoid
    assert glenoid
    shown = sorted(range(len(glenoid.views)), key=lambda view: view != _EN_FACE)
    for pair in (shown[:2], shown[2:]):
        page.make_room(_PANEL[1])
        top, bottoms = page.y, [page.y]
        for left, view in zip((MARGIN, MARGIN + _PANEL[0] + _GAP), pair, strict=False):
            title, sides, rows = _VIEWS[view]
            panel = _Panel(glenoid.views[view], finding.frame, view == _EDGE_ON, title, sides)
            page.y = top + _PANEL[1] + 6
            for value in map(finding.value, rows):
                if value.number is not None:
                    _mark(panel, glenoid, value)
                    colour = _COLOURS.get(value.measurement, palette.ANGLE)
                    page.paragraph(sentence(bone_phrase(value))[:-1], 25, colour, True, left, _PANEL[0])
            for what, reason in wording.absences(map(finding.value, rows)):
                page.paragraph(
                    sentence(f"{what} not measured: {wording.phrase(reason)}"),
                    20,
                    palette.CAUTION,
                    False,
                    left,
                    _PANEL[0],
                )
            page.image.paste(panel.image, (left, top))
            bottoms.append(page.y)
        page.y = max(bottoms) + 14


def _mark(panel: _Panel, glenoid: Glenoid, value: Value) -> None:
    row, en_face = value.measurement, glenoid.en_face
    if row in (GLENOID_VERSION, GLENOID_INCLINATION):
        _tilt(panel, glenoid, np.eye(3)[1 if row == GLENOID_VERSION else 2])
    elif row == HUMERAL_SUBLUXATION:
        _head(panel, glenoid)
    elif row == CSA_ON_CT:
        _ends(panel, np.array([*glenoid.rim_mm[:2], glenoid.acromion_mm]), palette.ANGLE)
    elif row == GLENOID_HEIGHT:
        _ends(panel, glenoid.rim_mm[:2], palette.INDEX, 1.5)
    elif row == GLENOID_WIDTH:
        _ends(panel, en_face.width_ends_mm if en_face else glenoid.rim_mm[2:], palette.INDEX, 1.5)
    elif en_face:
        in_plane = np.stack([panel.plane.rightward, panel.plane.downward]) @ panel.frame.axes.T
        panel.draw(en_face.centre_mm + en_face.diameter_mm / 2 * _RING @ in_plane, palette.ANGLE)
        panel.draw(np.vstack([en_face.outline_mm, en_face.outline_mm[0]]), palette.INDEX, 1.5)
        if (value.number or 0) >= (row.detection_limit or 0):
            _ends(panel, en_face.defect_ends_mm, palette.ANGLE, 4)


def _tilt(panel: _Panel, glenoid: Glenoid, upward: Points) -> None:
    """Where the fitted plane crosses the section, against the line square to the scapular axis."""
    lateral, ends = np.array([1.0, 0, 0]), np.array([[-1], [1]])
    along = upward * glenoid.normal[0] - lateral * (glenoid.normal @ upward)
    panel.draw(glenoid.centre_mm + ends * _AXIS_MM * lateral, palette.INDEX)
    x, anchor = (12, "ls") if panel.frame.side == "L" else (_PANEL[0] - 12, "rs")
    panel.text((x, _PANEL[1] / 2 - 10), "Scapular axis", 20, palette.INDEX, anchor=anchor, halo=True)
    panel.draw(glenoid.centre_mm + ends * _FACE_MM * upward, palette.INDEX, 2, dashed=True)
    panel.draw(glenoid.centre_mm + ends * _FACE_MM * along / np.linalg.norm(along), palette.ANGLE)


def _head(panel: _Panel, glenoid: Glenoid) -> None:
    assert glenoid.head
    # Its outline seen from below.
    _, flat = np.linalg.qr(glenoid.head.axes_mm[:, :2])
    panel.draw(glenoid.head.centre_mm + np.pad(_RING @ flat, [(0, 0), (0, 1)]), palette.GAP, 2)
    panel.draw(glenoid.head.centre_mm, palette.GAP, 7)


def _ends(panel: _Panel, points_mm: Points, colour: palette.Colour, width: float = 2.5) -> None:
    panel.draw(points_mm, colour, width)
    for point in points_mm:
        panel.draw(point, colour, 8)

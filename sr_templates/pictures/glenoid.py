"""Three views of the joint, each with the lines that its numbers were read from."""

from collections.abc import Callable

import numpy as np

from pipelines.catalogue.ct import CSA_ON_CT, GLENOID_INCLINATION, GLENOID_VERSION, HUMERAL_SUBLUXATION
from pipelines.findings import CuffFinding, Frame, Glenoid, Plane, Points
from sr_templates import palette, wording
from sr_templates.ct.glenoid import bone_phrase, bone_values
from sr_templates.pictures.canvas import MARGIN, Canvas
from sr_templates.pictures.viewport import Viewport
from sr_templates.statements import sentence

_PANEL, _GAP = (396, 440), 14
_BONE_WINDOW_HU = (-250, 1100)
_FACE_MM, _AXIS_MM = 26.0, 70.0
_COLOURS = {
    GLENOID_VERSION: palette.ANGLE,
    GLENOID_INCLINATION: palette.ANGLE,
    HUMERAL_SUBLUXATION: palette.GAP,
    CSA_ON_CT: palette.ANGLE,
}
_KEY = (
    "The blue line is the scapular axis, moved to the centre of the glenoid, and the dashed line is square "
    "to it. The yellow line through the joint is the plane that best fits the whole face, so on one section "
    "it lies between the rims and the floor. The pink outline is the shape fitted to the humeral head."
)


class _Panel(Canvas):
    """Takes points in the scapular frame."""

    def __init__(self, plane: Plane, frame: Frame, window: tuple[float, float], title: str, top: str) -> None:
        self.plane, self.frame = plane, frame
        self.view = Viewport.of_whole(plane.hu.shape, _PANEL)
        super().__init__(self.view.show(plane.hu, window))
        self.text((10, 26), title, 20, bold=True, halo=True)
        self.text((_PANEL[0] - 10, 26), f"{top} up", 20, anchor="rs", halo=True)
        self.scale_bar(self.view.zoom / plane.pixel_mm)

    def draw(
        self, points_mm: Points, colour: palette.Colour, width: float = 2.5, dashed: bool = False
    ) -> None:
        on_plane = self.plane.from_patient(self.frame.to_patient(np.asarray(points_mm)))
        self.line(self.view.to_panel(on_plane), colour, width, dashed)


def glenoid_page(finding: CuffFinding) -> dict[str, Callable[[Canvas, CuffFinding], None]]:
    return {"glenoid": _draw_glenoid} if finding.glenoid else {}


def _draw_glenoid(page: Canvas, finding: CuffFinding) -> None:
    glenoid, frame = finding.glenoid, finding.frame
    assert glenoid
    axial, coronal, edge_on = glenoid.views
    panels = [
        _Panel(axial, frame, _BONE_WINDOW_HU, "Axial", "Anterior"),
        _Panel(coronal, frame, _BONE_WINDOW_HU, "Coronal", "Superior"),
        _Panel(edge_on, frame, (0, float(np.quantile(edge_on.hu, 0.995)) + 1), "Glenoid edge-on", "Superior"),
    ]
    values = bone_values(finding)
    measured = [value for value in values if value.number is not None]
    rows = [value.measurement for value in measured]
    if GLENOID_VERSION in rows:
        _tilt(panels[0], glenoid, np.array([0, 1.0, 0]))
    if GLENOID_INCLINATION in rows:
        _tilt(panels[1], glenoid, np.array([0, 0, 1.0]))
    if HUMERAL_SUBLUXATION in rows:
        _head(panels[0], glenoid)
    if CSA_ON_CT in rows:
        _critical_angle(panels[2], glenoid)
    page.make_room(_PANEL[1])
    for place, panel in enumerate(panels):
        page.image.paste(panel.image, (MARGIN + place * (_PANEL[0] + _GAP), page.y))
    page.y += _PANEL[1] + 16
    for value in measured:
        page.paragraph(
            sentence(bone_phrase(value))[:-1], 32, _COLOURS.get(value.measurement, palette.TEXT), True
        )
        page.paragraph(value.measurement.definition, 21)
        page.y += 6
    for what, reason in wording.absences(values):
        page.paragraph(sentence(f"{what}: {reason}"), 21, palette.CAUTION)
    page.rule()
    page.paragraph(f"{_KEY} {wording.MARGINS}", 19, palette.QUIET_TEXT)
    page.y += 8


def _tilt(panel: _Panel, glenoid: Glenoid, upward: Points) -> None:
    """Where the fitted plane crosses the section, against the line square to the scapular axis."""
    lateral, ends = np.array([1.0, 0, 0]), np.array([[-1], [1]])
    along = upward * glenoid.normal[0] - lateral * (glenoid.normal @ upward)
    panel.draw(glenoid.centre_mm + ends * _AXIS_MM * lateral, palette.INDEX)
    panel.draw(glenoid.centre_mm + ends * _FACE_MM * upward, palette.INDEX, 2, dashed=True)
    panel.draw(glenoid.centre_mm + ends * _FACE_MM * along / np.linalg.norm(along), palette.ANGLE)


def _head(panel: _Panel, glenoid: Glenoid) -> None:
    assert glenoid.head
    turn = np.linspace(0, 2 * np.pi, 73)
    # Its outline seen from below.
    _, flat = np.linalg.qr(glenoid.head.axes_mm[:, :2])
    outline = np.column_stack([np.cos(turn), np.sin(turn)]) @ flat
    panel.draw(glenoid.head.centre_mm + np.pad(outline, [(0, 0), (0, 1)]), palette.GAP, 2)
    panel.draw(glenoid.head.centre_mm, palette.GAP, 7)


def _critical_angle(panel: _Panel, glenoid: Glenoid) -> None:
    points = np.array([*glenoid.rim_mm[:2], glenoid.acromion_mm])
    panel.draw(points, palette.ANGLE)
    for point in points:
        panel.draw(point, palette.ANGLE, 8)

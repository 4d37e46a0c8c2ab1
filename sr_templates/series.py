"""The number and description of each series. Hanging protocols rely on them, so they do not change."""

from typing import NamedTuple


class Series(NamedTuple):
    number: int
    description: str


CT_KEY_IMAGES = Series(9001, "Rotator cuff key images (automatic, research use)")
CT_REPORT = Series(9002, "Rotator cuff report (automatic, research use)")
SECTIONS = {
    "R": Series(9011, "Right cuff section (automatic, research use)"),
    "L": Series(9021, "Left cuff section (automatic, research use)"),
}
SECTION_TISSUES = {
    "R": Series(9012, "Right cuff tissues (automatic, research use)"),
    "L": Series(9022, "Left cuff tissues (automatic, research use)"),
}
VOLUMES = {
    "R": Series(9013, "Right cuff in 3D (automatic, research use)"),
    "L": Series(9023, "Left cuff in 3D (automatic, research use)"),
}
RADIOGRAPH_KEY_IMAGES = Series(9051, "CSA key images (automatic, research use)")
RADIOGRAPH_REPORT = Series(9052, "CSA report (automatic, research use)")
RADIOGRAPH_LINES = Series(9053, "CSA lines (automatic, research use)")

KEY_IMAGES = {"ct": CT_KEY_IMAGES, "radiograph": RADIOGRAPH_KEY_IMAGES}
REPORTS = {"ct": CT_REPORT, "radiograph": RADIOGRAPH_REPORT}

"""A finding as a figure. It shows no name or ID."""

from PIL.Image import Image

from pipelines.findings import SOFTWARE_NAME, SOFTWARE_VERSION, Declined, Finding
from sr_templates import palette, wording
from sr_templates.modalities import MODALITIES, Draw
from sr_templates.pictures.canvas import MARGIN, WIDTH, Canvas
from sr_templates.statements import Rank, sentence
from sr_templates.summary import statements


def render_all(finding: Finding, replaces: str | None = None) -> dict[str, Image]:
    """All of a finding's pictures by subject, such as "glenoid". The subject of the main one is empty."""
    more = {} if isinstance(finding, Declined) else MODALITIES[finding.kind].more_pictures(finding)
    return {"": render(finding, replaces)} | {
        subject: _figure(finding, subject, draw, replaces) for subject, draw in more.items()
    }


def render(finding: Finding, replaces: str | None = None) -> Image:
    """`replaces` is a sentence that names an earlier picture."""
    return _figure(finding, "", MODALITIES[finding.kind].draw, replaces)


def _figure(finding: Finding, subject: str, draw: Draw, replaces: str | None) -> Image:
    page = Canvas()
    page.text((MARGIN, 62), wording.shoulder_name(finding), 42, bold=True)
    page.text(
        (WIDTH - MARGIN, 62), subject.capitalize() or _topic(finding), 28, palette.QUIET_TEXT, anchor="rs"
    )
    page.y = 84
    for each in () if isinstance(finding, Declined) else statements(finding):
        if each.rank is Rank.INJURY:
            page.paragraph(sentence(each.text), 32, palette.CAUTION, bold=True)
    cautions = wording.cautions(finding, "glenoid" if subject == "glenoid" else "muscles")
    for warning in [*(f"Caution: {caution}" for caution in cautions), replaces]:
        if warning:
            page.paragraph(warning, 25, palette.CAUTION)
    page.y += 12

    if not isinstance(finding, Declined):
        draw(page, finding)
    else:
        page.rule()
        page.y += 90
        page.paragraph("Not measured", 60, palette.CAUTION, bold=True)
        page.y += 10
        page.paragraph(wording.drawable(finding.reason), 38)
        if finding.other_views:
            page.y += 20
            page.paragraph(finding.other_views, 22, palette.QUIET_TEXT)
        page.y += 110

    page.rule()
    page.paragraph(wording.drawable(wording.notice(finding)), 22)
    page.paragraph(_small_print(finding), 18, palette.QUIET_TEXT)
    return page.finish()


def _small_print(finding: Finding) -> str:
    """One line. The report has the definitions and the models' versions in full."""
    models = " ".join(model.version[:4] for model in finding.models)
    parts = [
        wording.has_margins(finding) and "± gives the 90% interval",
        bool(finding.values) and "Definitions are in the report",
        f"{SOFTWARE_NAME} {SOFTWARE_VERSION}",
        models and f"Models {models}",
    ]
    return " · ".join(part for part in parts if part)


def _topic(finding: Finding) -> str:
    topic = MODALITIES[finding.kind].topic
    return f"{topic}, {wording.VIEWS[finding.view]}" if finding.view in wording.VIEWS else topic

"""A presentation state that draws the lines and numbers on the original radiograph."""

from collections.abc import Sequence
from fractions import Fraction

import highdicom as hd
from pydicom import Dataset

from pipelines.catalogue import drawn, reported
from pipelines.findings import AngleFinding
from sr_templates import palette, wording
from sr_templates.datasets import item, put
from sr_templates.header import Header
from sr_templates.kinds import ResultKind
from sr_templates.lines import to_graphic
from sr_templates.radiograph.appearance import activate_overlays, grey_scale, shutters

_LAYER = "CSA"


def presentation_state(findings: Sequence[AngleFinding], header: Header) -> Dataset | None:
    """For the findings of one image. None for a colour image, to which this kind of state cannot apply."""
    source = header.source
    if (source.tags.number("SamplesPerPixel") or 1) != 1:
        return None
    image, (rows, columns) = source.references[0], findings[0].shape
    on_image = item(
        ReferencedSOPClassUID=image.sop_class_uid, ReferencedSOPInstanceUID=image.sop_instance_uid
    )
    aspect = Fraction(findings[0].pixel_aspect).limit_denominator(10_000)
    area = item(
        DisplayedAreaTopLeftHandCorner=[1, 1],
        DisplayedAreaBottomRightHandCorner=[columns, rows],
        PresentationSizeMode="SCALE TO FIT",
        PresentationPixelAspectRatio=[aspect.numerator, aspect.denominator],
    )
    colour = hd.color.CIELabColor.from_rgb(*palette.ANGLE)
    sides = {wording.known_side(finding) for finding in findings}
    ds = put(
        header.new_object(ResultKind.PRESENTATION_STATE),
        ContentLabel=_LAYER,
        ContentDescription=wording.short_notice(*findings),
        ContentCreatorName=None,
        Laterality=sides.pop() if len(sides) == 1 else None,
        ReferencedSeriesSequence=[
            item(SeriesInstanceUID=image.series_uid, ReferencedImageSequence=[on_image])
        ],
        DisplayedAreaSelectionSequence=[area],
        GraphicLayerSequence=[hd.pr.GraphicLayer(_LAYER, 1, display_color=colour)],
        GraphicAnnotationSequence=[_annotation(finding, on_image) for finding in findings],
    )
    ds.update(grey_scale(source.tags))
    ds.update(shutters(source.tags))
    activate_overlays(ds, source.images[0].header)
    return header.with_patient(ds)


def _annotation(finding: AngleFinding, on_image: Dataset) -> Dataset:
    shape = finding.shape
    words = [
        *([wording.SEE_CAUTIONS] if wording.cautions(finding) else []),
        *(
            f"{value.measurement.label} {wording.value_text(value)}"
            for value in reported(finding.values)
            if value.number is not None
        ),
        wording.short_notice(finding),
    ]
    inferior, superior = finding.landmarks_px[:2]
    x, y = to_graphic(inferior + 0.3 * (inferior - superior), shape).tolist()
    return item(
        ReferencedImageSequence=[on_image],
        GraphicLayer=_LAYER,
        GraphicObjectSequence=[
            hd.pr.GraphicObject("POLYLINE", to_graphic(line, shape), "PIXEL")
            for _, line in drawn(finding.values)
        ],
        TextObjectSequence=[
            hd.pr.TextObject(
                wording.to_ascii("\r\n".join(words)), "PIXEL", anchor_point=(x, y), anchor_point_visible=False
            )
        ],
    )

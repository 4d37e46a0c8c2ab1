"""A presentation state that draws the lines and numbers on the original radiograph."""

from collections.abc import Sequence
from fractions import Fraction

from pydicom import Dataset

from pipelines.catalogue import drawn, reported
from pipelines.findings import AngleFinding
from sr_templates import palette, wording
from sr_templates.datasets import item, put
from sr_templates.encoding import encoded, raw_sequences
from sr_templates.header import Header
from sr_templates.kinds import ResultKind
from sr_templates.lines import to_graphic
from sr_templates.radiograph.appearance import activate_overlays, grey_scale, shutters
from sr_templates.references import Reference

_LAYER = "CSA"


def presentation_state(findings: Sequence[AngleFinding], header: Header) -> Dataset | None:
    """For the findings of one image. None for a colour image, to which this kind of state cannot apply."""
    source = header.source
    if (source.tags.number("SamplesPerPixel") or 1) != 1:
        return None
    image, (rows, columns) = source.references[0], findings[0].shape
    aspect = Fraction(findings[0].pixel_aspect).limit_denominator(10_000)
    area = item(
        DisplayedAreaTopLeftHandCorner=[1, 1],
        DisplayedAreaBottomRightHandCorner=[columns, rows],
        PresentationSizeMode="SCALE TO FIT",
        PresentationPixelAspectRatio=[aspect.numerator, aspect.denominator],
    )
    layer = item(
        GraphicLayer=_LAYER,
        GraphicLayerOrder=1,
        GraphicLayerRecommendedDisplayCIELabValue=palette.cielab(palette.ANGLE),
    )
    sides = {wording.known_side(finding) for finding in findings}
    ds = put(
        header.new_object(ResultKind.PRESENTATION_STATE),
        ContentLabel=_LAYER,
        ContentDescription=wording.short_notice(*findings),
        ContentCreatorName=None,
        Laterality=sides.pop() if len(sides) == 1 else None,
        DisplayedAreaSelectionSequence=[area],
        GraphicLayerSequence=[layer],
    )
    series = encoded(SeriesInstanceUID=image.series_uid, ReferencedImageSequence=[image.encoded()])
    annotations = (_annotation(finding, image) for finding in findings)
    ds.update(raw_sequences(ReferencedSeriesSequence=[series], GraphicAnnotationSequence=annotations))
    ds.update(grey_scale(source.tags))
    ds.update(shutters(source.tags))
    activate_overlays(ds, source.images[0].header)
    return header.with_patient(ds)


def _annotation(finding: AngleFinding, image: Reference) -> bytes:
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
    label = encoded(
        UnformattedTextValue=wording.to_ascii("\r\n".join(words)),
        AnchorPoint=to_graphic(inferior + 0.3 * (inferior - superior), shape),
        AnchorPointAnnotationUnits="PIXEL",
        AnchorPointVisibility="N",
    )
    lines = (
        encoded(
            GraphicAnnotationUnits="PIXEL",
            GraphicDimensions=2,
            NumberOfGraphicPoints=len(line),
            GraphicData=to_graphic(line, shape),
            GraphicType="POLYLINE",
            GraphicFilled="N",
        )
        for _, line in drawn(finding.values)
    )
    return encoded(
        ReferencedImageSequence=[image.encoded()],
        GraphicLayer=_LAYER,
        GraphicObjectSequence=lines,
        TextObjectSequence=[label],
    )

"""A presentation state that draws the lines and numbers on the original radiograph."""

from collections.abc import Sequence
from fractions import Fraction

import highdicom as hd
from pydicom import Dataset

from pipelines.catalogue import drawn, reported
from pipelines.findings import AngleFinding
from sr_templates import palette, wording
from sr_templates.datasets import item
from sr_templates.header import Header
from sr_templates.lines import to_graphic
from sr_templates.patient import REQUIRED
from sr_templates.radiograph.appearance import activate_overlays, grey_scale, shutters


def presentation_state(findings: Sequence[AngleFinding], header: Header) -> Dataset | None:
    """For the findings of one image. None for a colour image, to which this kind of state cannot apply."""
    source = header.source
    if (source.tags.number("SamplesPerPixel") or 1) != 1:
        return None
    rows, columns = findings[0].shape
    sop_class, sop_instance, series = source.references[0]
    image = item(
        **dict.fromkeys(REQUIRED),
        StudyInstanceUID=source.study_uid,
        SeriesInstanceUID=series,
        SOPClassUID=sop_class,
        SOPInstanceUID=sop_instance,
        Rows=rows,
        Columns=columns,
        SamplesPerPixel=1,
    )
    layer = hd.pr.GraphicLayer("CSA", 1, display_color=hd.color.CIELabColor.from_rgb(*palette.ANGLE))
    ds = hd.pr.GrayscaleSoftcopyPresentationState(
        referenced_images=[image],
        content_label="CSA",
        content_description=wording.short_notice(*findings),
        graphic_layers=[layer],
        graphic_annotations=[_annotation(finding, image, layer) for finding in findings],
        **header.arguments,
    )
    aspect = Fraction(findings[0].pixel_aspect).limit_denominator(10_000)
    area = ds.DisplayedAreaSelectionSequence[0]
    area.PresentationPixelAspectRatio = [aspect.numerator, aspect.denominator]
    del area.PixelOriginInterpretation, ds.ContributingEquipmentSequence
    sides = {wording.known_side(finding) for finding in findings}
    ds.Laterality = sides.pop() if len(sides) == 1 else None
    ds.update(grey_scale(source.tags))
    ds.update(shutters(source.tags))
    activate_overlays(ds, source.images[0].header)
    return header.stamp(ds)


def _annotation(finding: AngleFinding, image: Dataset, layer: hd.pr.GraphicLayer) -> hd.pr.GraphicAnnotation:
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
    return hd.pr.GraphicAnnotation(
        referenced_images=[image],
        graphic_layer=layer,
        graphic_objects=[
            hd.pr.GraphicObject("POLYLINE", to_graphic(line, shape), "PIXEL")
            for _, line in drawn(finding.values)
        ],
        text_objects=[
            hd.pr.TextObject(
                wording.to_ascii("\r\n".join(words)), "PIXEL", anchor_point=(x, y), anchor_point_visible=False
            )
        ],
    )

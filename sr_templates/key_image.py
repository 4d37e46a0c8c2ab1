"""A finding's picture as a secondary capture, which every PACS can show."""

from PIL.Image import Image
from pydicom import Dataset

from pipelines.catalogue import has_reported_numbers
from pipelines.findings import Finding
from sr_templates import wording
from sr_templates.datasets import put
from sr_templates.header import Header
from sr_templates.kinds import NO_NUMBERS, ResultKind


def key_image(finding: Finding, picture: Image, header: Header, replaces: str | None) -> Dataset:
    ds = header.new_object(ResultKind.KEY_IMAGE)
    put(
        ds,
        ImageType=["DERIVED", "SECONDARY", *([] if has_reported_numbers(finding.values) else [NO_NUMBERS])],
        ConversionType="WSD",
        ImageComments=" ".join(filter(None, [wording.ascii_notice(finding), replaces])),
        PatientOrientation=None,
        SamplesPerPixel=3,
        PhotometricInterpretation="RGB",
        PlanarConfiguration=0,
        Rows=picture.height,
        Columns=picture.width,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
    )
    ds.add_new("PixelData", "OB", picture.tobytes())
    if side := wording.known_side(finding):
        ds.ImageLaterality = side
    else:
        ds.Laterality = None
    # We draw no name, but part of a radiograph is shown with whatever was burnt into it.
    if header.source.kind == "ct" or header.source.tags.text("BurnedInAnnotation") == "NO":
        ds.BurnedInAnnotation = "NO"
    return header.with_patient(ds)

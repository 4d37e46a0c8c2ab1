"""A finding's picture as a secondary capture, which every PACS can show."""

import highdicom as hd
import numpy as np
from PIL.Image import Image
from pydicom import Dataset

from pipelines.catalogue import has_reported_numbers
from pipelines.findings import Finding
from sr_templates import wording
from sr_templates.common import Header
from sr_templates.kinds import NO_NUMBERS, SOP_CLASSES, ResultKind


def key_image(finding: Finding, picture: Image, header: Header, replaces: str | None) -> Dataset:
    ds = hd.SOPClass(
        study_instance_uid=header.source.study_uid,
        sop_class_uid=SOP_CLASSES[ResultKind.KEY_IMAGE],
        modality="SC",  # For OT, OHIF lays its cine controls over the cautions.
        **header.arguments,
    )
    ds.set_pixel_data(np.asarray(picture), "RGB", 8, generate_instance_uid=False)
    ds.ImageType = ["DERIVED", "SECONDARY", *([] if has_reported_numbers(finding.values) else [NO_NUMBERS])]
    ds.ConversionType = "WSD"
    ds.ImageComments = " ".join(filter(None, [wording.ascii_notice(finding), replaces]))
    ds.PatientOrientation = None
    if side := wording.known_side(finding):
        ds.ImageLaterality = side
    else:
        ds.Laterality = None
    # We draw no name, but part of a radiograph is shown with whatever was burnt into it.
    if header.source.kind == "ct" or header.source.tags.text("BurnedInAnnotation") == "NO":
        ds.BurnedInAnnotation = "NO"
    return header.stamp(ds)

"""How the images behind a finding were made. None of it identifies a patient."""

from collections.abc import Sequence
from typing import Any

from pipelines.dicom.instance import Instance
from pipelines.dicom.stack import stacks_of


def acquisition_of(images: Sequence[Instance]) -> dict[str, Any]:
    """Of one radiograph or one CT series. What the tags do not state is left out."""
    stack = max(stacks_of(images), key=lambda each: len(each.slices), default=None)
    tags = stack.middle.tags if stack else images[0].tags
    stated = {
        "manufacturer": tags.text("Manufacturer"),
        "scanner_model": tags.text("ManufacturerModelName"),
        "kvp": tags.number("KVP"),
        "kernel": tags.text("ConvolutionKernel"),
        "slice_mm": stack and stack.slice_mm,
        "patient_position": tags.text("PatientPosition"),
    }
    contrast = {"contrast": stack.middle.reconstruction.contrast} if stack else {}
    return {key: value for key, value in stated.items() if value} | contrast

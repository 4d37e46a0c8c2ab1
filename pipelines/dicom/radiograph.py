"""A CR or DX image as a radiograph."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from pipelines.dicom.display import displayed, is_for_processing
from pipelines.dicom.identity import age_years
from pipelines.dicom.instance import Instance
from pipelines.dicom.pixels import stored_frames
from pipelines.dicom.tags import Tags
from pipelines.findings import Caution, Side
from pipelines.images import Radiograph
from pipelines.reading import reading

_SIDES: dict[str, Side] = {"L": "L", "LEFT": "L", "R": "R", "RIGHT": "R"}
_CODED_SIDES: dict[str, Side] = {"7771000": "L", "G-A101": "L", "24028007": "R", "G-A100": "R"}
# Patient Orientation of a view from behind, in each of its four turns.
_MIRRORED = {("R", "F"), ("F", "L"), ("L", "H"), ("H", "R")}


def read_radiograph(instance: Instance) -> Radiograph:
    tags = instance.tags
    with reading("The image"), closing(stored_frames(instance)) as frames:
        pixels = displayed(instance, next(frames))

    stated, detector = tags.spacing("PixelSpacing"), tags.spacing("ImagerPixelSpacing")
    is_copy = bool(stated and detector) and _differ_by_rounding(stated, detector)
    spacing_mm = stated or detector or tags.spacing("NominalScannedPixelSpacing")
    if is_copy and not np.allclose(detector, np.round(detector, 2)):
        spacing_mm = detector  # It has the decimals that the copy may have lost.
    height, width = spacing_mm or tags.spacing("PixelAspectRatio") or (1.0, 1.0)
    corrected = bool(tags.text("PixelSpacingCalibrationType") or (detector and not is_copy))

    sides, cautions = tagged_sides(tags), []
    if len(sides) > 1:
        cautions.append(
            Caution(
                "both_sides_tagged",
                "The image’s tags name both the left and the right side, so neither was used.",
            )
        )
    if is_for_processing(instance):
        cautions.append(
            Caution(
                "unprocessed", "The image is the detector’s unprocessed copy, because the study has no other."
            )
        )
    if instance.is_lossy:
        cautions.append(Caution("lossy", "The image went through lossy compression."))
    return Radiograph(
        source=instance.uid,
        pixels=pixels,
        pixel_aspect=height / width,
        column_mm=width if spacing_mm else None,
        calibrated=bool(stated) and corrected,
        side=next(iter(sides)) if len(sides) == 1 else None,
        mirrored=_is_mirrored(tags),
        age_years=age_years(tags),
        cautions=tuple(cautions),
    )


def _differ_by_rounding(stated_mm: Sequence[float], detector_mm: Sequence[float]) -> bool:
    """Some devices round a spacing, or cut it off, after as few as two decimals."""
    is_rounded = np.allclose(stated_mm, detector_mm, atol=0.005)
    return is_rounded or np.allclose(stated_mm, np.trunc(np.multiply(detector_mm, 100)) / 100)


def _is_mirrored(tags: Tags) -> bool:
    """An oblique view also names the front or the back, as in RA\\F, which changes nothing."""
    words = tags.words("PatientOrientation")
    return tuple(word.replace("A", "").replace("P", "")[:1] for word in words) in _MIRRORED


def tagged_sides(tags: Tags) -> set[Side]:
    """The sides that the laterality attributes name. An image marked as showing both has no side."""
    if tags.text("ImageLaterality") == "B":
        return set()
    codes = [
        Tags(modifier).text("CodeValue")
        for region in tags.items("AnatomicRegionSequence")
        for modifier in Tags(region).items("AnatomicRegionModifierSequence")
    ]
    named = {_SIDES[word] for word in tags.words("ImageLaterality", "Laterality") if word in _SIDES}
    return named | {_CODED_SIDES[code] for code in codes if code in _CODED_SIDES}

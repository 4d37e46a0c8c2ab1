"""What a CT slice's tags say about how it was reconstructed."""

import re
from dataclasses import dataclass

from pipelines.dicom.tags import Tags

# US means unspecified, and ITK writes it. The values themselves are checked once they are decoded.
_HU_UNITS = re.compile(r"|HU|HOUNSFIELD.*|US|UNSPECIFIED")
_NOT_HU_TYPES = re.compile(
    r"\b(MIP|MINIP|MIN IP|MAXIMUM|MINIMUM|VRT|VOLUME RENDER|PROJECTION IMAGE|SUBTRACTION|PERFUSION"
    r"|MAT (SPECIFIC|FRACTIONAL|VALUE BASED|MODIFIED)|EFF ATOMIC NUM|ELECTRON DENSITY"
    r"|IODINE|GSI MD)\b"
)
_NOT_HU_DESCRIPTIONS = re.compile(
    r"\b((THIN)?MIP\d*S?|MINIP|VRT|SUBTRACT(ION|ED)|IODINE (MAP|WATER|NO WATER|DENSITY|OVERLAY)|WATER IODINE"
    r"|Z ?EFF(ECTIVE)?|EFFECTIVE Z|ELECTRON DENSITY|VNCA|NON ?CALCIUM"
    r"|(CALCIUM|BONE) (SUPPRESS|REMOV)\w*)\b"
)
_SPECTRAL = re.compile(
    r"\b(VMI|VNC|VUE|VIRTUAL (NON ?CONTRAST|UNENHANCED)|MONOE|MONOENERGETIC|MONOCHROMATIC|\d*KEV)\b"
)
_SHARP_KERNELS = re.compile(
    r"BONE.*|LUNG.*|EDGE.*|SHARP.*|ULTRA"  # GE, and any maker's plain words
    r"|[BHIJQU][A-Z]?[5-9]\d[A-Z]*"  # Siemens: the number is the resolution
    r"|Y[A-F]|[DEL]"  # Philips
    r"|FC(3[015]|5\d|8\d).*"  # Canon
)


@dataclass(frozen=True)
class Reconstruction:
    """`not_hu` says why the values are not ordinary Hounsfield units."""

    not_hu: str | None
    sharp: bool
    derived: bool
    spectral: bool
    contrast: bool


def is_localizer(tags: Tags) -> bool:
    return not {"LOCALIZER", "SCOUT", "TOPOGRAM"}.isdisjoint(tags.words("ImageType", "FrameType"))


def reconstruction_of(tags: Tags) -> Reconstruction:
    image_type = " ".join(tags.words("FrameType") or tags.words("ImageType"))
    # The standard's type for virtual non-contrast. Removed calcium shows in the description or the values.
    image_type = re.sub("MAT REMOVED( IODINE)?", "VNC", image_type)
    description = " ".join(tags.words("SeriesDescription", "DerivationDescription"))
    kernel = tags.words("ConvolutionKernel", "ConvolutionKernelGroup")
    # A description names the protocol as often as the kernel, so it counts only where no tag does.
    sharp = (
        any(map(_SHARP_KERNELS.fullmatch, kernel))
        if kernel
        else bool({"BONE", "SHARP"} & {*description.split()})
    )
    return Reconstruction(
        not_hu=_why_not_hu(tags, image_type, description),
        sharp=sharp,
        derived=image_type.startswith("DERIVED"),
        spectral=bool(_SPECTRAL.search(f"{image_type} {description}")),
        contrast=tags.text("ContrastBolusAgent").upper() not in ("", "NO", "NONE"),
    )


def _why_not_hu(tags: Tags, image_type: str, description: str) -> str | None:
    if (tags.number("SamplesPerPixel") or 1) != 1 or (tags.number("BitsAllocated") or 16) < 16:
        return "The images are screen captures, whose values are not Hounsfield units."
    if named := _NOT_HU_TYPES.search(image_type) or _NOT_HU_DESCRIPTIONS.search(description):
        return f"The series is marked as {named[0]}, so its values are not ordinary Hounsfield units."
    if not _HU_UNITS.fullmatch(tags.text("RescaleType").upper()):
        return "The series’ Rescale Type says that its values are not Hounsfield units."
    return None

"""The SOP classes that are measured and the transfer syntaxes that are decoded. Imports nothing heavy."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipelines.findings import Kind

_STORAGE = "1.2.840.10008.5.1.4.1.1"
CT_CLASSES = (f"{_STORAGE}.2", f"{_STORAGE}.2.1", f"{_STORAGE}.2.2")  # classic, enhanced, legacy converted
DX_FOR_PROCESSING = f"{_STORAGE}.1.1.1"
RADIOGRAPH_CLASSES = (f"{_STORAGE}.1", f"{_STORAGE}.1.1", DX_FOR_PROCESSING)  # CR, DX for presentation
SECONDARY_CAPTURE = f"{_STORAGE}.7"

LOSSLESS_SYNTAXES = (
    "1.2.840.10008.1.2.1",  # Explicit VR Little Endian
    "1.2.840.10008.1.2",  # Implicit VR Little Endian
    "1.2.840.10008.1.2.4.70",  # JPEG Lossless, first-order prediction
    "1.2.840.10008.1.2.4.57",  # JPEG Lossless
    "1.2.840.10008.1.2.4.80",  # JPEG-LS Lossless
    "1.2.840.10008.1.2.4.90",  # JPEG 2000 Lossless
    "1.2.840.10008.1.2.4.201",  # High-Throughput JPEG 2000 Lossless
    "1.2.840.10008.1.2.4.202",  # the same, with RPCL options
    "1.2.840.10008.1.2.5",  # RLE
    "1.2.840.10008.1.2.1.99",  # Deflated Explicit VR Little Endian
    "1.2.840.10008.1.2.2",  # Explicit VR Big Endian
)
LOSSY_SYNTAXES = (
    "1.2.840.10008.1.2.4.81",  # JPEG-LS Near-Lossless
    "1.2.840.10008.1.2.4.91",  # JPEG 2000
    "1.2.840.10008.1.2.4.203",  # High-Throughput JPEG 2000
    "1.2.840.10008.1.2.4.51",  # JPEG Extended
    "1.2.840.10008.1.2.4.50",  # JPEG Baseline
)
TRANSFER_SYNTAXES = LOSSLESS_SYNTAXES + LOSSY_SYNTAXES


def kind_of(sop_class_uid: str) -> "Kind | None":
    if sop_class_uid in CT_CLASSES:
        return "ct"
    return "radiograph" if sop_class_uid in RADIOGRAPH_CLASSES else None

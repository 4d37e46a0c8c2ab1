"""A segmentation of a whole scan is nearly all zeros, and deflates to a small part of its size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from isal import isal_zlib
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.filewriter import write_file_meta_info
from pydicom.uid import DeflatedExplicitVRLittleEndian
from pynetdicom.dsutils import split_dataset

from node.site import MEGABYTE
from sr_templates.kinds import SOP_CLASSES, ResultKind


def is_worth_deflating(result: Dataset) -> bool:
    is_segmentation = result.SOPClassUID == SOP_CLASSES[ResultKind.SEGMENTATION]
    return is_segmentation and Path(str(result.filename)).stat().st_size > MEGABYTE


@contextmanager
def deflated_copy(path: Path) -> Iterator[str]:
    """A temporary file beside the result. pynetdicom's own deflation parses it, and takes twice as long."""
    elements, start = split_dataset(path)
    meta = FileMetaDataset(elements)
    meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    deflater = isal_zlib.compressobj(wbits=-isal_zlib.MAX_WBITS)
    with path.open("rb") as original, NamedTemporaryFile(dir=path.parent, prefix=".") as copy:
        copy.write(bytes(128) + b"DICM")
        write_file_meta_info(copy, meta)  # type: ignore[arg-type]
        original.seek(start)
        while chunk := original.read(MEGABYTE):
            copy.write(deflater.compress(chunk))
        copy.write(deflater.flush())
        copy.write(bytes(copy.tell() % 2))
        copy.flush()
        yield copy.name

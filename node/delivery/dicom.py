"""Sending by C-STORE."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian
from pynetdicom import Association, build_context
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from node.delivery.statuses import Store, after_failure
from node.lifecycle.outbox import STORED, Attempt
from node.network.calling import associate
from node.network.contexts import UNCOMPRESSED
from node.records.tables import Fault
from node.settings import DicomDestination
from node.site import MEGABYTE
from sr_templates.kinds import FALLBACK_REPORT_CLASS, SOP_CLASSES, ResultKind


@contextmanager
def connect(ae_title: str, destination: DicomDestination, results: Sequence[Dataset]) -> Iterator[Store]:
    """An association that proposes only what these results need."""
    classes = dict.fromkeys(result.SOPClassUID for result in results)
    if SOP_CLASSES[ResultKind.REPORT] in classes:
        classes[FALLBACK_REPORT_CLASS] = None
    contexts = [build_context(uid, UNCOMPRESSED) for uid in classes]
    if destination.deflate and any(map(_is_worth_deflating, results)):
        contexts.append(build_context(SOP_CLASSES[ResultKind.SEGMENTATION], DeflatedExplicitVRLittleEndian))
    with associate(ae_title, destination, contexts) as assoc:
        yield lambda result: _store(assoc, result)


def _is_worth_deflating(result: Dataset) -> bool:
    """A segmentation of a whole scan is nearly all zeros."""
    is_segmentation = result.SOPClassUID == SOP_CLASSES[ResultKind.SEGMENTATION]
    return is_segmentation and Path(str(result.filename)).stat().st_size > MEGABYTE


def _store(assoc: Association, result: Dataset) -> Attempt:
    syntaxes = [
        cx.transfer_syntax[0] for cx in assoc.accepted_contexts if cx.abstract_syntax == result.SOPClassUID
    ]
    if not syntaxes:
        return Attempt(Fault.REFUSED, f"It does not accept {UID(result.SOPClassUID).name}.")
    if DeflatedExplicitVRLittleEndian in syntaxes and _is_worth_deflating(result):
        deflated = dcmread(str(result.filename))
        deflated.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
        if (attempt := _request(assoc, deflated)).fault != Fault.REFUSED:
            return attempt
    # An image goes straight from its file, unless the peer wants another encoding.
    as_stored = "PixelData" in result and result.file_meta.TransferSyntaxUID in syntaxes
    return _request(assoc, str(result.filename) if as_stored else result)


def _request(assoc: Association, content: Dataset | str) -> Attempt:
    if not assoc.is_established:
        return Attempt(Fault.UNREACHABLE, "It ended the association early.")
    status = assoc.send_c_store(content).get("Status")
    if status is None:
        # Its own thread may not have noticed yet, and the next request would wait out its whole time.
        assoc.abort()
        return Attempt(Fault.UNANSWERED, "It broke off, or did not answer in time.")
    if code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
        return STORED
    return after_failure(status, "It answered with status")

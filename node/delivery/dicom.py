"""Sending by C-STORE."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian
from pynetdicom import Association, build_context
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from node.delivery.attempt import Attempt, NotNow, Refused, Stored, after_failure
from node.delivery.deflation import deflated_copy, is_worth_deflating
from node.network.calling import associate
from node.network.contexts import UNCOMPRESSED
from node.service.settings import DicomDestination
from sr_templates.fallback import as_comprehensive_sr
from sr_templates.kinds import FALLBACK_REPORT_CLASS, SOP_CLASSES, ResultKind

_REPORT_CLASS = SOP_CLASSES[ResultKind.REPORT]


def send(ae_title: str, destination: DicomDestination, results: Sequence[Dataset]) -> Iterator[Attempt]:
    """On one association. If that breaks, the results that were not tried are left out."""
    classes = dict.fromkeys(result.SOPClassUID for result in results)
    if _REPORT_CLASS in classes:
        classes[FALLBACK_REPORT_CLASS] = None
    contexts = [build_context(uid, UNCOMPRESSED) for uid in classes]
    if any(map(is_worth_deflating, results)):
        contexts.append(build_context(SOP_CLASSES[ResultKind.SEGMENTATION], DeflatedExplicitVRLittleEndian))
    with associate(ae_title, destination, contexts) as assoc:
        for result in results:
            attempt = _store(assoc, result)
            if isinstance(attempt, Refused) and result.SOPClassUID == _REPORT_CLASS:
                attempt = _store(assoc, as_comprehensive_sr(result))
            yield attempt
            if assoc.accepted_contexts and not assoc.is_established:
                return


def _store(assoc: Association, result: Dataset) -> Attempt:
    syntaxes = [
        cx.transfer_syntax[0] for cx in assoc.accepted_contexts if cx.abstract_syntax == result.SOPClassUID
    ]
    if not syntaxes:
        return Refused(f"It does not accept {UID(result.SOPClassUID).name}.")
    if DeflatedExplicitVRLittleEndian in syntaxes and is_worth_deflating(result):
        # On a full disk there is no room for the copy, and the result goes as it is.
        with suppress(OSError), deflated_copy(Path(str(result.filename))) as copy:
            if not isinstance(attempt := _request(assoc, result, copy), Refused):
                return attempt
    # An image goes straight from its file, unless the peer wants another encoding.
    as_stored = "PixelData" in result and result.file_meta.TransferSyntaxUID in syntaxes
    return _request(assoc, result, str(result.filename) if as_stored else result)


def _request(assoc: Association, result: Dataset, content: Dataset | str) -> Attempt:
    status = assoc.send_c_store(content).get("Status") if assoc.is_established else None
    if status is None:
        # Its own thread may not have noticed yet, and the next request would wait out its whole time.
        assoc.abort()
        return NotNow("It broke off, or did not answer in time.", unanswered=True)
    if code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
        return Stored.of(result)
    return after_failure(result, status, "It answered with status")

"""Fetching studies that were never forwarded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import Association, build_context, build_role

from node.network.calling import associate
from node.network.contexts import FIND, GET, MOVE, UNCOMPRESSED
from node.network.messages import messages_of
from node.records import audit
from node.settings import SourceSettings
from node.site import Site
from node.spool.receiver import Receiver
from node.text import counted
from pipelines.dicom.kinds import CT_CLASSES, RADIOGRAPH_CLASSES, SECONDARY_CAPTURE, TRANSFER_SYNTAXES
from pipelines.errors import InputError

MODALITIES = ("CT", "CR", "DX")
_RETRIEVAL_SECONDS = 600
_MEASURED_CLASSES = (*CT_CLASSES, *RADIOGRAPH_CLASSES, SECONDARY_CAPTURE)
# Scanners file these under their own modality. A C-GET fails if a series holds a class that we do not take.
_COMPANION_CLASSES = (
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    uid.XRayRadiationDoseSRStorage,
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.KeyObjectSelectionDocumentStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.EncapsulatedPDFStorage,
    uid.RawDataStorage,
    uid.UID("1.3.12.2.1107.5.9.1"),  # Siemens' private non-image class
)


@dataclass(frozen=True)
class Query:
    accession_number: str | None = None
    since: date | None = None
    until: date | None = None

    def __post_init__(self) -> None:
        number = self.accession_number
        if not (number and number.strip()) and not self.since:
            raise InputError("Give an accession number, or the first day of a range.")
        if number and (len(number) > 16 or set(number) & set("*?\\") or not number.isprintable()):
            raise InputError("An accession number has at most 16 characters, and none of * ? \\.")
        if self.since and self.until and self.until < self.since:
            raise InputError("The last day of the range is before the first.")

    def identifier(self) -> Dataset:
        query = _identifier("STUDY", StudyInstanceUID="", AccessionNumber=self.accession_number or "")
        if not query.AccessionNumber.isascii():
            query.SpecificCharacterSet = "ISO_IR 192"
        days = "-".join(f"{day:%Y%m%d}" if day else "" for day in (self.since, self.until))
        query.StudyDate = "" if days == "-" else days
        return query


@dataclass(frozen=True)
class FoundStudy:
    """The CT and radiograph series of one study."""

    study_uid: str
    series_uids: tuple[str, ...]


@dataclass(frozen=True)
class Pulled:
    images: int
    fault: str | None


def find(site: Site, query: Query) -> list[FoundStudy]:
    with associate(site.settings.listener.ae_title, _source(site), [build_context(FIND)]) as assoc:
        studies = dict.fromkeys(each.get("StudyInstanceUID") for each in _matches(assoc, query.identifier()))
        wanted = [FoundStudy(str(each), _series(assoc, each)) for each in studies if each]
    return [study for study in wanted if study.series_uids]


def retrieve(site: Site, study: FoundStudy, actor: str) -> Pulled:
    """C-GET stores the images here. With C-MOVE the source sends them to the running node."""
    source = _source(site)
    finals = _get(site, source, study) if source.retrieve == "get" else _move(site, source, study)
    images = sum(final.get("NumberOfCompletedSuboperations") or 0 for final in finals)
    fault = next((_fault(final) for final in finals if final.get("Status") != 0), None)
    with site.database.writing() as session:
        summary = f"Pulled {counted(images, 'image')} from {source.address}. {fault or ''}".strip()
        audit.record(session, "pulled", summary, actor=actor, detail={"study_uid": study.study_uid})
    return Pulled(images, fault)


def _source(site: Site) -> SourceSettings:
    if not site.settings.source:
        raise InputError("The settings have no [source] to pull from.")
    return site.settings.source


def _identifier(level: str, **keys: str) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel = level
    for keyword, value in keys.items():
        setattr(identifier, keyword, value)
    return identifier


def _require(assoc: Association, service: str, name: str) -> None:
    if not assoc.is_established or all(each.abstract_syntax != service for each in assoc.accepted_contexts):
        raise InputError(f"{assoc.acceptor.ae_title} does not offer {name} to {assoc.requestor.ae_title}.")


def _matches(assoc: Association, query: Dataset) -> list[Dataset]:
    _require(assoc, FIND, "C-FIND")
    *found, (final, _) = assoc.send_c_find(query, FIND)
    if final.get("Status") != 0:
        raise InputError(f"The query failed. {_fault(final)}")
    return [match for _, match in found if match]


def _series(assoc: Association, study_uid: str) -> tuple[str, ...]:
    query = _identifier("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID="", Modality="")
    series = [each for each in _matches(assoc, query) if each.get("Modality") in MODALITIES]
    return tuple(str(each.SeriesInstanceUID) for each in series if each.get("SeriesInstanceUID"))


def _fetch(
    assoc: Association, study: FoundStudy, send: Callable[[Dataset], Iterator[tuple[Dataset, Any]]]
) -> Iterator[Dataset]:
    """Request each series, and give its final status. That is empty if the source did not answer."""
    assoc.dimse_timeout = assoc.network_timeout = _RETRIEVAL_SECONDS
    for series_uid in study.series_uids:
        request = _identifier("SERIES", StudyInstanceUID=study.study_uid, SeriesInstanceUID=series_uid)
        yield list(send(request))[-1][0] if assoc.is_established else Dataset()


def _fault(final: Dataset) -> str:
    if "Status" not in final:
        return "The source stopped answering. Check that it lets this node query and retrieve."
    if final.Status == 0xA801:
        return "The source does not know this node as a move destination."
    return f"The source answered with status 0x{final.Status:04X}."


def _get(site: Site, source: SourceSettings, study: FoundStudy) -> list[Dataset]:
    # A context for each syntax, so that the source can send every image as it is stored. An association
    # holds only 128 contexts, which leaves one for each of the other classes.
    contexts = [build_context(each, syntax) for each in _MEASURED_CLASSES for syntax in TRANSFER_SYNTAXES]
    contexts += [build_context(each, list(TRANSFER_SYNTAXES)) for each in _COMPANION_CLASSES]
    finals: list[Dataset] = []
    with associate(
        site.settings.listener.ae_title,
        source,
        [build_context(GET, UNCOMPRESSED), *contexts],
        ext_neg=[build_role(each, scp_role=True) for each in (*_MEASURED_CLASSES, *_COMPANION_CLASSES)],
    ) as assoc:
        _require(assoc, GET, 'C-GET (try retrieve = "move")')
        # By address, as the listener knows its callers, so that a pulled copy can correct a forwarded one.
        receiver = messages_of(assoc).receiver = Receiver(site, f"{source.ae_title}@{assoc.acceptor.address}")
        try:
            finals += _fetch(assoc, study, lambda request: assoc.send_c_get(request, GET))
        finally:
            messages_of(assoc).discard_unfinished()
            complete = sum(final.get("Status") == 0 for final in finals) == len(study.series_uids)
            receiver.close(cut_short=not complete)
    return finals


def _move(site: Site, source: SourceSettings, study: FoundStudy) -> list[Dataset]:
    ae_title = site.settings.listener.ae_title
    if not site.folder.is_served():
        raise InputError("With C-MOVE the source sends to the node, which is not running.")
    with associate(ae_title, source, [build_context(MOVE, UNCOMPRESSED)]) as assoc:
        _require(assoc, MOVE, 'C-MOVE (try retrieve = "get")')
        return list(_fetch(assoc, study, lambda request: assoc.send_c_move(request, ae_title, MOVE)))

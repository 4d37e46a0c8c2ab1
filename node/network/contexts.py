"""What the node accepts in an association. docs/conformance.md is checked against this."""

from collections.abc import Iterable

from pydicom.uid import UID, AllTransferSyntaxes, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.service_class import NonPatientObjectStorageServiceClass, ServiceClass, StorageServiceClass
from pynetdicom.sop_class import uid_to_service_class

from pipelines.dicom.kinds import TRANSFER_SYNTAXES

VERIFICATION = UID("1.2.840.10008.1.1")
COMMITMENT = UID("1.2.840.10008.1.20.1")
FIND = UID("1.2.840.10008.5.1.4.1.2.2.1")
MOVE = UID("1.2.840.10008.5.1.4.1.2.2.2")
GET = UID("1.2.840.10008.5.1.4.1.2.2.3")
UNCOMPRESSED: list[str | UID] = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]

# In order of preference. Those that we do not decode come last: video is taken so that no queue blocks.
ACCEPTED_SYNTAXES = [
    *map(UID, TRANSFER_SYNTAXES),
    *(uid for uid in AllTransferSyntaxes if uid not in TRANSFER_SYNTAXES and "JPIP" not in uid.name),
]


def is_storage(sop_class: UID) -> bool:
    """Retired and private classes have no service that pynetdicom knows, and are taken for storage."""
    service = uid_to_service_class(sop_class)
    return service in (StorageServiceClass, NonPatientObjectStorageServiceClass, ServiceClass)


def contexts_for(
    proposed: Iterable[PresentationContext], *, may_store: bool, may_confirm: bool
) -> list[PresentationContext]:
    """Those of the proposed contexts that this caller may use."""
    offered: dict[UID, set[UID]] = {}
    for context in proposed:
        offered.setdefault(UID(context.abstract_syntax or ""), set()).update(context.transfer_syntax)
    contexts = [build_context(VERIFICATION, UNCOMPRESSED)]
    if may_confirm:
        contexts.append(build_context(COMMITMENT, UNCOMPRESSED))
        contexts[-1].scu_role = contexts[-1].scp_role = True
    if may_store:
        contexts += [
            build_context(sop_class, [uid for uid in ACCEPTED_SYNTAXES if uid in syntaxes])
            for sop_class, syntaxes in offered.items()
            if sop_class and is_storage(sop_class)
        ]
    return contexts

"""An archive with dcm4chee's rules for rejection notes, and the notes that it forwards."""

from pydicom.uid import KeyObjectSelectionDocumentStorage

from tests.builders import changed, item, radiograph
from tests.node.stepped import rejected

REVOKE = "REVOKE_REJECTION"


class Archive:
    """`objects` are those stored, and `hidden` has the title under which each rejected one is hidden."""

    def __init__(self):
        self.objects, self.hidden = {}, {}

    @property
    def visible(self):
        return [
            each
            for uid, each in self.objects.items()
            if uid not in self.hidden and each.SOPClassUID != KeyObjectSelectionDocumentStorage
        ]

    def store(self, dataset):
        """The status of the C-STORE."""
        if dataset.SOPInstanceUID in self.hidden:
            return 0xA771
        if dataset.SOPInstanceUID in self.objects:
            return 0xA770
        if dataset.SOPClassUID == KeyObjectSelectionDocumentStorage:
            title = dataset.ConceptNameCodeSequence[0].CodeValue
            # It stops at the first object that it cannot reject, and leaves the later ones visible.
            for uid in sorted(rejected([dataset])):
                if uid not in self.objects:
                    return 0xA772
                if self.hidden.setdefault(uid, title) != title:
                    return 0xA774
        self.objects[dataset.SOPInstanceUID] = dataset
        return 0


def note_on(objects, code="113001", **attributes):
    """The archive's own note, which rejects these images or results, or with `REVOKE` takes that back."""
    listed = [
        item(
            SeriesInstanceUID=each.SeriesInstanceUID,
            ReferencedSOPSequence=[item(ReferencedSOPInstanceUID=each.SOPInstanceUID)],
        )
        for each in objects
    ]
    scheme = "99DCM4CHEE" if code == REVOKE else "DCM"
    return changed(
        radiograph(number=99),
        SOPClassUID=KeyObjectSelectionDocumentStorage,
        Modality="KO",
        ConceptNameCodeSequence=[item(CodeValue=code, CodingSchemeDesignator=scheme, CodeMeaning="Rejected")],
        CurrentRequestedProcedureEvidenceSequence=[item(ReferencedSeriesSequence=listed)],
        **dict.fromkeys(["PixelData", "Rows", "Columns", "BitsAllocated"]) | attributes,
    )

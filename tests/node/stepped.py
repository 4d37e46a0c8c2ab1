"""A node without ports, threads or a worker process, which a test moves on step by step."""

from pydicom import dcmread
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset

from node.admin.search import list_studies
from node.delivery.courier import Courier
from node.records import audit
from node.records.tables import Study, StudyState
from node.site import Site
from node.spool import holdings
from node.spool.receiver import Receiver
from node.work.job import Job, analyzer_for, run_job
from node.work.publish import issued_reports, publish
from pipelines.dicom.instance import read_instance
from sr_templates.kinds import result_kind
from sr_templates.withdrawal import WITHDRAWAL_REPORT
from tests.fakes import FakeModels
from tests.node.harness import Rig


class SteppedNode:
    """It has the real routing and result objects, stand-in networks, and a folder for its PACS."""

    def __init__(self, folder):
        self.archive = folder / "archive"
        self.settings = Rig(folder, {"name": "PACS", "folder": self.archive}).settings
        self.site = Site.create(self.settings)
        self.models = FakeModels()
        self._seen = set()

    def receive(self, images, caller="PACS@127.0.0.1", *, close=True):
        receiver = Receiver(self.site, caller)
        for image in images:
            syntax, encoded = image.file_meta.TransferSyntaxUID, DicomBytesIO()
            encoded.is_implicit_VR, encoded.is_little_endian = syntax.is_implicit_VR, True
            write_dataset(encoded, image)
            incoming = receiver.expect(image.SOPClassUID, image.SOPInstanceUID, syntax)
            incoming.write(encoded.getvalue())
            receiver.store(incoming)
        if close:
            receiver.close(cut_short=False)
        return receiver

    def measure(self):
        analyze = analyzer_for(self.models, self.settings.measurement)
        for number in [study.id for study in self.studies if study.state == StudyState.WAITING]:
            with self.site.database.writing() as session:
                study = session.get_one(Study, number)
                files = holdings.files(self.site, session, study)
                job = Job(files, issued_reports(study), self.site.folder.scratch(), spooled=True)
                publish(self.site, session, study, run_job(analyze, job, read_instance))

    def deliver(self):
        """What reaches the PACS that it did not have."""
        self.archive.mkdir(exist_ok=True)
        Courier(self.site, "PACS", self.settings.named_destinations["PACS"]).deliver()
        new = set(self.archive.rglob("*.dcm")) - self._seen
        self._seen |= new
        return [dcmread(path) for path in sorted(new)]

    def process(self, images=(), caller="PACS@127.0.0.1"):
        self.receive(images, caller)
        self.measure()
        return self.deliver()

    @property
    def studies(self):
        return list_studies(self.site, limit=None)[::-1]

    @property
    def states(self):
        return [study.state for study in self.studies]

    def events(self, action):
        return audit.latest(self.site.database, audit.Search(action=action), limit=1000)[::-1]


def uids(objects):
    return {each.SOPInstanceUID for each in objects}


def notes(objects):
    return [each for each in objects if result_kind(each) == "rejection_note"]


def withdrawal_reports(objects):
    return [each for each in objects if each.SeriesNumber == WITHDRAWAL_REPORT.number]


def results(objects):
    notices = uids([*notes(objects), *withdrawal_reports(objects)])
    return [each for each in objects if each.SOPInstanceUID not in notices]


def rejected(objects):
    return {
        instance.ReferencedSOPInstanceUID
        for note in notes(objects)
        for series in note.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    }

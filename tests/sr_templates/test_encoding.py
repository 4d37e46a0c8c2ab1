from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset

from sr_templates.encoding import encoded
from tests.sr_templates.examples import angles, cuff, report_of


def test_a_report_s_content_is_encoded_as_pydicom_would():
    for finding in (cuff(), angles()):
        for item in report_of(finding).ContentSequence:
            ours, theirs = encoded(item), DicomBytesIO()
            theirs.is_little_endian, theirs.is_implicit_VR = True, False
            write_dataset(theirs, item)
            assert ours == theirs.getvalue()

from io import BytesIO

from pydicom import dcmread

from sr_templates.codes import Code
from tests.sr_templates.examples import angles, cuff, results


def written(ds):
    ds.save_as(buffer := BytesIO(), enforce_file_format=True)
    return buffer.getvalue()


def test_results_are_encoded_as_pydicom_would():
    for result in (*results(cuff()), *results(angles())):
        ours = written(result)
        parsed = dcmread(BytesIO(ours))
        assert list(parsed.iterall()) and written(parsed) == ours


def test_a_code_of_over_16_characters_is_a_long_code_value():
    assert Code(16 * "A", "99", "A").encoded().startswith(b"\x08\x00\x00\x01SH")
    assert Code(18 * "A", "99", "A").encoded().endswith(b"\x08\x00\x19\x01UC\0\0\x12\0\0\0" + 18 * b"A")

import numpy as np
import pytest
from pydicom import uid

from pipelines.dicom import ahead
from pipelines.dicom.ahead import ReadAhead
from pipelines.dicom.stack import stacks_of
from pipelines.dicom.volume import read_volume
from pipelines.errors import InputError
from tests.builders import changed, ct_series, phantom, write


@pytest.fixture(params=["compressed", "uncompressed"])
def files(tmp_path, request):
    images = ct_series()
    for image in images if request.param == "compressed" else ():
        image.compress(uid.RLELossless, generate_instance_uid=False)
    return write(images, tmp_path)


@pytest.mark.parametrize(("room_bytes", "decoded"), [(10**6, 20), (3 * 40 * 48 * 2, 3), (0, 0)])
def test_slices_are_decoded_ahead_while_there_is_room(files, monkeypatch, room_bytes, decoded):
    monkeypatch.setattr(ahead, "MOST_DECODED_BYTES", room_bytes)
    reader = ReadAhead()
    assert [reader.read(files[:count], 100) for count in (5, 20, 20)] == [5, 15, 0]
    instances = list(map(reader.take, files))
    assert sum(len(instance.decoded) for instance in instances) == decoded
    [stack] = stacks_of(instances)
    for _ in range(2):
        assert np.array_equal(read_volume(stack).hu, phantom())
    assert not any(instance.decoded for instance in instances)


def test_a_round_ends_on_time_but_always_gets_on(files):
    reader = ReadAhead()
    assert [reader.read(files, 0) for _ in range(2)] == [1, 1]


def test_what_is_never_taken_is_bounded_and_forgotten(files, monkeypatch):
    monkeypatch.setattr(ahead, "MOST_FILES", 8)
    reader = ReadAhead()
    assert reader.read(files, 100) == 8
    monkeypatch.setattr(ahead, "KEPT_SECONDS", 0)
    assert reader.read(files[8:], 100) == 8


def test_an_image_that_was_replaced_is_read_again(tmp_path):
    [first, second] = write([image := ct_series()[0], changed(image, KVP=80)], tmp_path)
    reader = ReadAhead()
    reader.read([first], 100)
    second.replace(first)
    assert reader.take(first).tags.number("KVP") == 80


def test_faults_wait_until_the_file_is_taken(tmp_path):
    (damaged := tmp_path / "damaged.dcm").write_bytes(b"not DICOM")
    reader = ReadAhead()
    assert reader.read([damaged, tmp_path / "gone.dcm"], 100) == 2
    with pytest.raises(InputError, match="not DICOM"):
        reader.take(damaged)


def test_a_file_is_checked_once_unless_it_changes(tmp_path):
    paths, checked = write(ct_series()[:2], tmp_path), []
    ahead = ReadAhead(lambda path: checked.append(path) or any(path.read_bytes()))
    ahead.read(paths, 60)
    paths[1].write_bytes(bytes(100))
    assert [ahead.is_intact(path) for path in paths] == [True, False]
    assert checked == [*paths, paths[1]]

import os
import shutil

from pydicom import dcmread

from tests.node.harness import small_ct


def test_an_image_whose_name_a_power_cut_took_is_put_back_and_a_torn_one_is_not(rig, tmp_path):
    images = small_ct()
    with rig.configure(listener={"quiet_seconds": 1000}).running():
        association = rig.associate(images)
        assert [association.send_c_store(image).Status for image in images] == [0] * 4
        slots = rig.site.folder.slots.folder
        shutil.copytree(slots, tmp_path / "at_the_cut")
        association.release()
    [study] = rig.studies()
    shutil.copytree(tmp_path / "at_the_cut", slots, dirs_exist_ok=True)
    for path in rig.site.folder.image_files(study.key)[1:]:
        path.unlink()
    [first] = rig.site.folder.image_files(study.key)
    torn = next(slot for slot in slots.iterdir() if slot.stat().st_size and dcmread(slot) != dcmread(first))
    unacknowledged = dcmread(torn).SOPInstanceUID
    torn.write_bytes(torn.read_bytes()[:-1] + b"\xff")

    with rig.running():
        stored = {dcmread(path).SOPInstanceUID for path in rig.site.folder.image_files(study.key)}
        assert not list(slots.iterdir())
    assert stored == {image.SOPInstanceUID for image in images} - {unacknowledged}


def test_an_image_is_flushed_before_it_is_acknowledged(served, monkeypatch):
    flushed, fsync = set(), os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: (fsync(descriptor), flushed.add(os.fstat(descriptor).st_ino))
    )
    images = small_ct()
    association = served.associate(images)
    for count, image in enumerate(images, 1):
        assert association.send_c_store(image).Status == 0
        files = served.site.folder.image_files(served.studies()[0].key)
        assert len(files) == count
        assert {path.stat().st_ino for path in (*files, served.site.folder.slots.folder)} <= flushed
    association.release()


def test_a_corrected_image_replaces_the_first_copy(served):
    for side in "LR":
        served.send(small_ct(slices=1, ImageLaterality=side))
    [study] = served.settled()
    assert [dcmread(path).ImageLaterality for path in served.site.folder.image_files(study.key)] == ["R"]

import pytest
from pydicom import dcmread

from node.delivery import folder
from node.settings import FolderDestination
from tests.builders import changed, radiograph
from tests.node.harness import SET, small_dx
from tests.peers import wait_for


@pytest.mark.usefixtures("hasty")
def test_results_wait_for_a_share_that_is_not_mounted(rig, tmp_path):
    with rig.configure(destinations=[{"folder": "share/results"}]).running():
        rig.send(small_dx())
        wait_for(lambda: [each.state for each in rig.deliveries()] == ["failed"] * SET)
        (tmp_path / "share").mkdir()
        [study] = rig.settled()
    files = (tmp_path / "share" / "results" / study.study_uid).iterdir()
    assert {dcmread(file).SOPInstanceUID for file in files} == {
        each.sop_instance_uid for each in study.results
    }


@pytest.mark.parametrize("uid", ["..", "../outside", "/outside"])
def test_an_odd_study_uid_stays_inside_the_folder(tmp_path, uid):
    with folder.connect(FolderDestination(folder=tmp_path / "results")) as store:
        store(changed(small_dx()[0], StudyInstanceUID=uid))
    assert len(list((tmp_path / "results").glob("*/*.dcm"))) == 1


def test_a_study_whose_folder_cannot_be_written_holds_up_no_other(node):
    node.archive.mkdir()
    (node.archive / "1.2.3").touch()
    sent = node.process([radiograph(StudyInstanceUID="1.2.3"), radiograph(number=2)])
    assert {each.StudyInstanceUID for each in sent} == {radiograph().StudyInstanceUID}

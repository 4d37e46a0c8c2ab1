"""What the console shows when the PACS corrects a patient, and how a conflict is resolved there."""

import re

from tests.node.console.desk import Visitor, invoke
from tests.node.harness import SET, small_dx


def test_a_correction_is_shown_and_a_conflict_is_resolved(desk, pacs):
    [image] = small_dx()
    ada = Visitor(desk)

    def send_as(name):
        image.PatientName, image.PatientID = f"{name}^Pat", name.upper()
        desk.send([image])

    def states():
        return [study.state for study in desk.settled(2)]

    with desk.running():
        ada.log_in()
        send_as("Wrong")
        desk.settled()
        send_as("Right")
        assert states() == ["withdrawn", "measured"]
        page = ada.get("/studies/1").text
        assert 'href="/studies/2"' in page and "Right, Pat" in page and "Rejection note" in page
        for said in (page, invoke(desk, "show", 1)):
            assert re.search(r"Withdrawn [-\d :]+\. They were made from images whose patient", said)
        assert "All is well." in ada.get("/").text
        [_, right, wrong] = invoke(desk, "studies").splitlines()
        assert f"{SET} delivered" in right and f"{SET} withdrawn" in wrong and "delivered" not in wrong

        send_as("Wrong")
        assert states() == ["conflict", "conflict"]
        for said in (ada.get("/").text, invoke(desk, "status")):
            assert "2 studies" in said and "conflict" in said and "All is well." not in said
        page = ada.get("/studies/1").text
        assert re.findall(r'name="right" value="(\d)"', page) == ["1", "2"] and "Measure again" not in page
        assert "They may belong to another patient." in ada.get("/studies/2").text
        assert "Tick the study" in ada.submit("/studies/1/choose").text
        assert ada.submit("/studies/1/choose", right=[2, 99]).status_code == 409
        assert states() == ["conflict", "conflict"]

        assert "The conflict is resolved." in ada.submit("/studies/1/choose", right=2).text
        assert states() == ["withdrawn", "measured"]
        assert ada.submit("/studies/1/choose", right=1).status_code == 409
    assert [(each.study_id, each.actor) for each in desk.events("chosen")] == [(2, "console ada")]

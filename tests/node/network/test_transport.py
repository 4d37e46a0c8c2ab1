"""Orders of events that a busy machine brings about now and then."""

import time

from pynetdicom.acse import ACSE

from tests.node.harness import small_dx
from tests.peers import wait_for


def test_an_image_that_overtakes_the_accepting_thread_is_answered(served, monkeypatch):
    send_accept = ACSE.send_accept
    monkeypatch.setattr(ACSE, "send_accept", lambda self: (send_accept(self), time.sleep(0.5)))
    assert served.send(small_dx()) == [0]


def test_an_answer_waits_for_the_thread_that_asked(served):
    association = served.associate()
    get_msg = association.dimse.get_msg

    def after_the_association_s_own_thread(block):
        if block:
            wait_for(association.dimse.msg_queue.qsize)
            assert get_msg(False) == (None, None)
        return get_msg(block)

    association.dimse.get_msg = after_the_association_s_own_thread
    assert association.send_c_echo().Status == 0
    association.release()


def test_a_refusal_reaches_a_peer_that_takes_only_tiny_fragments(served):
    [image] = small_dx()
    del image.StudyInstanceUID
    association = served.associate([image], max_pdu=40)
    answer = association.send_c_store(image)
    association.release()
    assert (answer.Status, answer.ErrorComment) == (0xA900, "The instance has no Study Instance UID.")

import time
from datetime import datetime, timedelta

import pytest

from node.delivery import folder
from node.lifecycle import outbox
from node.lifecycle.outbox import Attempt
from node.records.tables import Delivery
from tests.builders import radiograph
from tests.node.harness import SET, small_dx
from tests.peers import wait_for


def test_refusals_are_spread_over_a_day():
    delivery, waits, states = Delivery(attempts=0, refusals=0, state="pending"), [], []
    while delivery.state != "refused":
        outbox.apply(delivery, Attempt("refused", "No."))
        waits.append(delivery.due_at - time.time())
        states.append(delivery.state)
    assert sum(waits) == pytest.approx(24 * 3600, abs=5)
    assert sum(waits[:4]) <= 60
    assert states == [*["pending"] * 3, *["failed"] * 6, "refused"]


def test_a_clock_that_is_set_back_stalls_no_delivery(served, pacs, monkeypatch):
    pacs.answer = lambda event: 0xA700
    served.send(small_dx())
    wait_for(lambda: [each.attempts > 0 for each in served.deliveries()] == [True] * SET)

    class Earlier(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) - timedelta(hours=1)

    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - 3600)
    monkeypatch.setattr("apscheduler.schedulers.base.datetime", Earlier)
    pacs.answer = lambda event: 0
    served.settled(seconds=30)
    assert len(pacs.received) == SET


def test_a_result_that_is_never_answered_does_not_keep_the_first_turn(node, monkeypatch):
    store, answers = folder._store, iter([Attempt("unanswered", "Silence.")])
    tried = []

    def silent_once(root, result):
        tried.append(result.SOPInstanceUID)
        return next(answers, None) or store(root, result)

    monkeypatch.setattr(outbox, "LONGEST_WAIT_SECONDS", 0)
    monkeypatch.setattr(folder, "_store", silent_once)
    node.process([radiograph()])
    assert len(tried) == 4 and tried[0] == tried[-1]

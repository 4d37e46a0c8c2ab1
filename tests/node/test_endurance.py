"""Short runs by default. KILLS=200 and STUDIES=500 give the long ones."""

import itertools
import os
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from node.records import audit
from tests.builders import write
from tests.node.harness import SET, small_ct, small_dx
from tests.peers import storescu, wait_for

KILLS = int(os.environ.get("KILLS", 8))
STUDIES = int(os.environ.get("STUDIES", 100))
SLICES = 3


class Sender:
    """Like a PACS's queue, it sends each image until it is acknowledged, and never after that."""

    def __init__(self, rig):
        self._rig = rig
        self._numbers = itertools.count(1)
        self.left, self.studies = [], 0

    def send(self, more):
        if more and not self.left:
            self.studies = next(self._numbers)
            self.left = small_ct(self.studies, SLICES)
        association = self._rig.associate(self.left)
        with suppress(RuntimeError):
            while self.left and association.send_c_store(self.left[0]).get("Status") == 0:
                self.left.pop(0)
        association.release()
        return not self.left


def test_every_acknowledged_image_leads_to_one_result_set_whenever_the_node_is_killed(rig, pacs):
    chance = random.Random(5)
    sender = Sender(rig.configure(listener={"incomplete_seconds": 1000}))
    # Each kill follows one of these moments closely, so that all stages are hit however fast the machine is.
    moments = itertools.cycle(["received", "measured", "sending", "started"])
    for moment in itertools.islice(moments, KILLS):
        with ThreadPoolExecutor(1) as pool, rig.process():
            sent, rows = len(pacs.received), len(rig.events(moment))
            pool.submit(lambda: all(sender.send(more=True) for _ in range(2)))
            if moment != "started":
                wait_for(lambda: len(pacs.received) > sent or len(rig.events(moment)) > rows)  # noqa: B023
            time.sleep(chance.uniform(0, 0.06))
    with rig.running():
        assert sender.send(more=False)
    with rig.configure(listener={"incomplete_seconds": 0}).running():
        studies = rig.settled(sender.studies)

    assert [(study.state, study.images) for study in studies] == [("measured", SLICES)] * sender.studies
    received = defaultdict(dict)
    for result in pacs.received:
        assert received[result.StudyInstanceUID].setdefault(result.SOPInstanceUID, result) == result
        assert result.ImagesInAcquisition == SLICES
    assert [len(received[study.study_uid]) for study in studies] == [SET] * sender.studies
    assert audit.verify(rig.site.database).fault is None


def test_ten_callers_and_a_long_run_lose_no_study_and_keep_memory_flat(rig, pacs, tmp_path):
    def send(numbers):
        for number in numbers:
            images = small_ct(number, SLICES) if number % 2 else small_dx(number)
            storescu(rig.port, "SHOULDER", write(images, tmp_path / "studies" / str(number)), "-R")

    def footprint(numbers):
        with ThreadPoolExecutor(10) as callers:
            list(callers.map(send, [numbers[caller::10] for caller in range(10)]))
        rig.settled(numbers[-1], seconds=120 + STUDIES)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        return sum(each.memory_info().rss for each in family) / 2**20, family[0].num_fds()

    with rig.process() as process:
        early_mb, early_files = footprint(range(1, 41))
        late_mb, late_files = footprint(range(41, STUDIES + 1))
    print(f"{early_mb:.0f} MB after 40 studies, {late_mb:.0f} MB after {STUDIES}")
    assert len({report.StudyInstanceUID for report in pacs.reports}) == len(pacs.reports) == STUDIES
    assert len(pacs.received) == STUDIES * SET
    assert late_mb < early_mb + 25
    assert late_files < early_files + 20

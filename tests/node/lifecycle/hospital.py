"""A PACS, readers and an administrator round one study, and what they are entitled to expect of the node.

The study has two radiographs, of the right and of the left shoulder. The model here knows nothing of the
node's records: it follows the documented rules, and looks at what the archive shows.
"""

import time
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from io import BytesIO
from itertools import count

import numpy as np
from pydicom import dcmread
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from node.admin import actions
from node.admin.status import status_of
from node.delivery.statuses import after_failure
from node.lifecycle.outbox import STORED
from node.records.identity import study_key
from node.review.marks import Marks
from node.spool.incoming import StoreRefusal
from node.spool.recovery import end_abandoned_transfers
from node.spool.retention import apply_retention
from pipelines.catalogue.radiograph import CSA
from pipelines.errors import InputError
from tests.builders import radiograph
from tests.node.archive import REVOKE, Archive, note_on
from tests.node.review.reading import CORRECTED_CSA, csa_of, reports
from tests.node.stepped import results, uids, withdrawal_reports

SIDES = "RL"
# The first two versions of an image differ in their pixels and not in their numbers.
CSA_OF_VERSION = (33.0, 33.0, 25.0)


class Killed(BaseException):
    pass


@dataclass
class Patient:
    """`images` has the version and the caller of each image that is filed under this patient."""

    images: dict = field(default_factory=dict)
    lost: set = field(default_factory=set)
    rejected: set = field(default_factory=set)
    verdict: tuple | None = None
    had_verdict: bool = False
    may_be_held: bool = False
    may_lack: bool = False
    has_ended: bool = False

    @property
    def versions(self):
        return {side: version for side, (version, _) in self.images.items() if side not in self.rejected}


def image(side, version=0, patient="A"):
    pixels = np.random.default_rng([version, ord(side)]).integers(0, 4096, (60 + version, 50), np.uint16)
    number = SIDES.index(side) + 1
    return radiograph(pixels, number, ImageLaterality=side, PatientID=patient, PatientName=f"{patient}^Pat")


SIDE_OF = {image(side).SOPInstanceUID: side for side in SIDES}
NAME_OF = {study_key(image("R", 0, name)): name for name in "ABC"}


class Hospital:
    def __init__(self, node, monkeypatch):
        self.node, self.archive = node, Archive()
        self.patients = {name: Patient() for name in "ABC"}
        self.conflicts, self.shared, self.marked = set(), set(), set()
        self.is_down, self._mishap, self._backup, self._readers = False, None, None, count(1)
        measure, commit = node.models.measure_radiographs, Session.commit

        def measure_by_version(images):
            return [
                each.with_values([replace(each.value(CSA), number=CSA_OF_VERSION[len(each.picture) - 60])])
                for each in measure(images)
            ]

        def risky_commit(session):
            if self._is_due("failed commit"):
                raise OperationalError(None, None, OSError("disk I/O error"))
            self._maybe_kill("kill before a commit")
            commit(session)
            self._maybe_kill("kill after a commit")

        node.models.measure_radiographs = measure_by_version
        monkeypatch.setattr(Session, "commit", risky_commit)
        monkeypatch.setattr("node.delivery.folder.connect", self._connect)
        monkeypatch.setattr("node.service.dispatcher._PAUSE_SECONDS", 0)

    # What the PACS does

    def send(self, side, name, version=0, caller="PACS"):
        self._receive(image(side, version, name), caller)
        own = self.patients[name]
        came_back, own.images[side] = side in own.lost, (version, caller)
        if side not in own.rejected:
            self._claim(side, name, is_doubtful=came_back)

    def reject_image(self, side, name):
        """An archive's note bears one of the patients that it has the image under."""
        if side in self.patients[name].images:
            self._receive(note_on([image(side)], PatientID=name, PatientName=f"{name}^Pat"))
            for each in self.patients.values():
                each.rejected |= {side} & {*each.images, *each.lost}

    def revoke(self, side, name):
        if side in self.patients[name].rejected:
            self._receive(note_on([image(side)], REVOKE, PatientID=name, PatientName=f"{name}^Pat"))
            revived = [other for other, each in self.patients.items() if side in each.rejected]
            for other in revived:
                self.patients[other].rejected.remove(side)
            for other in revived:
                if side in self.patients[other].images:
                    self._claim(side, other, is_doubtful=True, any_pixels=False)

    def reject_results(self, name):
        if listed := [each for each in results(self.archive.visible) if each.PatientID == name]:
            study = self._study(name)
            current = {each.sop_instance_uid for each in study.results if each.current}
            self.patients[name].has_ended = study.state == "measured" and uids(listed) == current
            self.archive.hidden |= dict.fromkeys(uids(listed), "113001")
            self._receive(note_on(listed, PatientID=name, PatientName=f"{name}^Pat"))
            self.patients[name].may_lack = True

    def outage(self, is_down):
        self.is_down = is_down

    # What people do

    def review(self, name, verdict):
        if not (study := self._study(name)):
            return
        reader, own = f"reader{next(self._readers)}", self.patients[name]
        changes = {
            "accept": Marks(),
            "correct": Marks(shapes={"acromion": [(15, 20)]}),
            "reject": Marks(rejected="Too oblique"),
        }[verdict]

        def sign():
            exam = self.node.exams(reader).open(str(study.id))
            self.node.exams(reader).sign(
                exam, {each.id: each.marks.changed(changes) for each in exam.proposals}
            )

        if self._insist(sign):
            own.verdict, own.had_verdict = (reader, verdict, own.versions), True
            own.may_lack = False
            self.marked |= set(own.versions.items()) if verdict == "correct" else set()

    def choose(self, *names):
        if not all(any(name in pair for pair, _ in self.conflicts) for name in names):
            return
        self._insist(lambda: actions.choose(self.node.site, [self._study(each).id for each in names], "test"))
        for name in names:
            for pair, side in sorted(self.conflicts, key=lambda each: (sorted(each[0]), each[1])):
                if name in pair and (pair, side) in self.conflicts:
                    self.conflicts.remove((pair, side))
                    [rival] = pair - {name}
                    self.shared.add((pair, side)) if rival in names else self._take(side, rival, name)

    def discard(self, name):
        self._administer(actions.discard, name)
        self.patients[name].may_lack = True

    def retry(self, name):
        self._administer(actions.retry, name)

    def resend(self, name):
        self._administer(actions.resend, name)

    def back_up(self):
        self._backup = self.node.back_up()

    def restore(self):
        self._restart(self._backup)

    # What the node does, and what befalls it

    def measure(self):
        self._insist(self.node.measure)

    def deliver(self):
        self._insist(self.node.courier.start_afresh)
        self._insist(self.node.courier.deliver)

    def work(self):
        self.measure()
        self.deliver()
        status = status_of(self.node.site)
        current = {
            each.sop_instance_uid for study in self.node.studies for each in study.results if each.current
        }
        if uids(results(self.archive.visible)) - current:
            assert status.concerns or any(each.deliveries["pending"] for each in status.destinations)

    def retention(self):
        for study in self.node.studies:
            self.patients[NAME_OF[study.key]].may_lack |= study.state != "conflict"
        self._insist(lambda: apply_retention(self.node.site, time.time() + 15 * 86_400))

    def mishap(self, kind, after):
        """It strikes at a later commit or C-STORE, whatever that belongs to."""
        self._mishap = [kind, after]

    def restart(self):
        self._restart()

    # What must hold

    def follow(self, event, *arguments):
        getattr(self, event)(*arguments)
        for each in self.patients.values():
            # The PACS's rejection of results holds until the images change, or a reader signs.
            each.has_ended &= event not in ("send", "reject_image", "revoke", "review", "choose")
            if each.verdict and not each.verdict[2].items() <= each.versions.items():
                each.verdict = None
        in_conflict = {NAME_OF[each.key] for each in self.node.studies if each.state == "conflict"}
        assert in_conflict == {name for pair, _ in self.conflicts for name in pair}

    def check(self):
        """Let everything settle, and look at the archive."""
        self.is_down, self._mishap = False, None
        while self.conflicts:
            self.follow("choose", min(name for pair, _ in self.conflicts for name in pair))
        self.work()
        self.deliver()
        for study in self.node.studies:
            self._check(study, self.patients[NAME_OF[study.key]])
        assert [each.studies for each in status_of(self.node.site).concerns] in ([], [{"state": "failed"}])
        before = len(self.archive.objects), self.node.states
        self.restart()
        self.work()
        assert (len(self.archive.objects), self.node.states) == before

    def _check(self, study, own):
        visible = [each for each in self.archive.visible if each.PatientID == NAME_OF[study.key]]
        shown, current = results(visible), {each.sop_instance_uid for each in study.results if each.current}
        assert uids(shown) <= current if own.may_lack else uids(shown) == current
        assert not (own.has_ended and shown)
        assert study.state != "failed" or own.may_lack or study.findings
        if not (own.may_lack or own.had_verdict or own.may_be_held or study.state == "failed"):
            assert [self._sides_in(each) for each in reports(shown)] == [set(own.versions)][
                : len(own.versions)
            ]
        if own.verdict and own.verdict[1] != "reject" and not own.may_lack:
            assert reports(shown)
        for report in reports(shown):
            sides = self._sides_in(report)
            assert sides <= own.versions.keys()
            if own.had_verdict:
                assert own.verdict and report.VerificationFlag == "VERIFIED"
                assert report.VerifyingObserverSequence[0].VerifyingObserverName == own.verdict[0]
            if len(sides) == 1:
                [(side, version)] = [each for each in own.versions.items() if each[0] in sides]
                allowed = [
                    CSA_OF_VERSION[version],
                    *[round(CORRECTED_CSA, 1)] * ((side, version) in self.marked),
                ]
                assert csa_of([report]) in allowed
        assert not study.held_since or own.had_verdict or own.may_be_held
        assert all(each.PatientID for each in withdrawal_reports(self.archive.visible))

    def _sides_in(self, report):
        [study] = report.CurrentRequestedProcedureEvidenceSequence
        listed = (each for series in study.ReferencedSeriesSequence for each in series.ReferencedSOPSequence)
        return {SIDE_OF[uid] for each in listed if (uid := each.ReferencedSOPInstanceUID) in SIDE_OF}

    def _claim(self, side, name, is_doubtful, any_pixels=True):
        """The documented rule: the newer copy wins, unless there is a reason to doubt it."""
        own = self.patients[name]
        own.lost.discard(side)
        version, caller = own.images[side]
        is_disputed = any(disputed == side and name in pair for pair, disputed in self.conflicts)
        for rival, theirs in self.patients.items():
            pair = frozenset([name, rival])
            if rival == name or side not in theirs.images or (pair, side) in self.shared:
                continue
            if theirs.images[side][0] != version and not (is_doubtful and any_pixels):
                continue
            is_open = is_disputed or any(each == side and rival in both for both, each in self.conflicts)
            if side not in theirs.rejected and (is_doubtful or is_open or theirs.images[side][1] != caller):
                self.conflicts.add((pair, side))
            else:
                self._take(side, rival, name)

    def _take(self, side, loser, winner):
        theirs = self.patients[loser]
        theirs.images.pop(side, None)
        theirs.lost.add(side)
        self.conflicts -= {each for each in self.conflicts if loser in each[0] and each[1] == side}
        self.shared -= {each for each in self.shared if loser in each[0] and each[1] == side}
        self.patients[winner].may_be_held |= any(each.had_verdict for each in self.patients.values())

    # Getting things done in spite of mishaps

    def _receive(self, dataset, caller="PACS"):
        """A PACS sends an object until it is acknowledged."""
        receivers = []
        while not receivers:
            self._insist(
                lambda: receivers or receivers.append(self.node.receive([dataset], caller, close=False))
            )
        try:
            receivers[0].close(cut_short=False)
        except OperationalError:
            end_abandoned_transfers(self.node.site)
        except Killed:
            self._restart()

    def _administer(self, action, name):
        if study := self._study(name):
            self._insist(lambda: action(self.node.site, study.id, "test"))

    def _insist(self, act):
        """Try until the node has either done it or declined to, and say which."""
        for _ in range(3):
            try:
                act()
                return True
            except InputError:
                return False
            except (OperationalError, StoreRefusal):
                end_abandoned_transfers(self.node.site)
            except Killed:
                self._restart()
                act = getattr(self.node.courier, act.__name__, act)
        raise AssertionError("The node does not recover.")

    def _restart(self, backup=None):
        self._mishap = None
        self.node.restart(backup)

    def _study(self, name):
        return next((each for each in self.node.studies if NAME_OF[each.key] == name), None)

    def _is_due(self, kind):
        if not self._mishap or self._mishap[0] != kind:
            return False
        self._mishap[1] -= 1
        is_due = self._mishap[1] < 0
        self._mishap = None if is_due else self._mishap
        return is_due

    def _maybe_kill(self, kind):
        if self._is_due(kind):
            raise Killed

    @contextmanager
    def _connect(self, destination):
        if self.is_down:
            raise InputError("No connection.")
        yield self._store

    def _store(self, result):
        self._maybe_kill("kill before a store")
        result.save_as(sent := BytesIO(), enforce_file_format=True)
        status = self.archive.store(dcmread(BytesIO(sent.getvalue())))
        self._maybe_kill("kill after a store")
        return after_failure(status, "It answered with status") if status else STORED

"""The review of an output folder of `analyze` or `cohort`."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from node.analysis.findings_json import entry_of
from node.analysis.stored_finding import StoredFinding, StoredVerdict
from node.batch import folder as outputs
from node.review.doubts import doubts
from node.review.exam import Exam, Exams, Heading, Worklist, WorklistItem, described, verdict_of
from node.review.files import add_review, read_reviews, review_file
from node.review.marks import Marks
from node.review.proposal import UNMARKED, Proposal, chosen_together
from node.review.questions import Ask
from node.text import cause, printable, sentences
from pipelines.errors import InputError, warn
from pipelines.findings import KIND_NAMES, Side
from sr_templates.wording import SIDES

# The keys that say where an entry comes from. A finding does not hold them.
_ORIGIN = {"path", "source", "sop_instance_uid", "study_uid", "patient_id"}


class FolderExams(Exams):
    """A `blind` reader sees no proposal and no other reader's verdict, and the list betrays neither."""

    def __init__(self, folder: Path, reader: str, blind: bool, ask: Ask) -> None:
        self._folder, self.reader, self._blind, self._ask = folder, reader, blind, ask
        exams = defaultdict(list)
        for entry in outputs.entries(folder):
            if entry.proposal:
                study = entry.study_uid or entry.path
                exams[study, entry.patient_id, entry.kind].append(entry)
        if not exams:
            raise InputError(
                f"{folder} has no finding to review. If an earlier release wrote it, measure again."
            )
        self._exams = {_name(entries[0]): entries for entries in exams.values()}
        self.has_ct = any(kind == "ct" for _, _, kind in exams)
        self._doubts = {
            key: "" if blind else sentences(doubts(each, entries) for each in entries)
            for key, entries in self._exams.items()
        }
        self._verdicts = {key: found for key in self._exams if (found := self._latest(key))}
        self._tables = ThreadPoolExecutor(1)
        self._refreshing: Future[None] | None = None

    def worklist(self) -> Worklist:
        keys = [key for key in self._exams if self._unread_sides(key)]
        keys.sort(key=lambda key: not self._doubts[key])
        verdicts = {key: list(found.values()) for key, found in self._verdicts.items()}
        done = sorted(verdicts.items(), key=lambda each: each[1][0].at)[::-1][: self.REVIEWED_ROWS]
        return Worklist(
            [
                self._item(key, self._still_unread(key) or self._doubts[key])
                for key in keys[: self.WORKLIST_ROWS]
            ],
            len(keys),
            [self._item(key, described(own)) for key, own in done],
        )

    def open(self, key: str) -> Exam:
        if key not in self._exams:
            raise InputError("The folder has no such study.")
        histories = [self._reviews(entry) for entry in self._exams[key]]
        proposals = [
            Proposal(
                _name(entry),
                self._folder / entry.proposal,
                [Path(entry.path)],
                self._ask,
                Marks.model_validate(reviews[-1].changes if reviews else {}),
                self._blind,
            )
            for entry, reviews in zip(self._exams[key], histories, strict=True)
        ]
        notices = ["Blind reading: the node's marks and numbers are hidden."] if self._blind else []
        if verdicts := self._latest(key):
            self._verdicts[key] = verdicts
            notices.append(described(list(verdicts.values())))
        return Exam(key, self._item(key).heading, proposals, str(sum(map(len, histories))), notices)

    def note_view(self, summary: str, key: str | None = None) -> None:
        """A folder has no audit log."""

    def sign(self, exam: Exam, marks: Mapping[str, Marks]) -> str:
        changes = {each.id: each.changes_in(marks[each.id]) for each in exam.proposals}
        # A blind reader has said nothing about an image that they left unmarked.
        judged = [each for each in exam.proposals if not self._blind or changes[each.id] != Marks()]
        if not judged:
            raise InputError(UNMARKED)
        entries = {_name(entry): entry for entry in self._exams[exam.key]}
        findings, reviewed = chosen_together(judged, marks, self.reader, datetime.now()), {}
        for each, (finding, _) in zip(judged, findings, strict=True):
            own, change = entry_of(finding), changes[each.id]
            assert own.review
            review = own.review.changed(
                blind=self._blind, touched=change.touched, changes=change.model_dump()
            )
            origin = entries[each.id].model_dump(include=_ORIGIN, exclude_unset=True)
            reviewed[each.id] = own.changed(review=review, **origin)
        with FileLock(self._folder / ".reviews.lock", mode=0o600):
            self.open(exam.key).check_version(exam.version)
            for name, entry in reviewed.items():
                add_review(review_file(self._folder, name), entry)
        self._verdicts[exam.key] = self._latest(exam.key)
        # A large table takes longer to write than the next study takes to open.
        if self._refreshing:
            self._refreshing.cancel()
        self._refreshing = self._tables.submit(self._refresh)
        verdict = verdict_of([each.verdict for each in self._verdicts[exam.key].values()])
        outcome = f"{exam.heading.name}: {'saved' if self._blind else verdict}."
        return sentences([outcome, self._still_unread(exam.key)])

    def close(self) -> None:
        self._tables.shutdown()

    def _refresh(self) -> None:
        try:
            outputs.refresh(self._folder)
        except (InputError, OSError) as error:
            warn(f"The verdict is saved, but the table could not be written. {cause(error)}")

    def _unread_sides(self, key: str) -> set[Side | None]:
        """A blind reader gives a verdict only on what they mark, and also gets the radiographs on which the
        node saw no shoulder."""
        entries, verdicts = self._exams[key], self._verdicts.get(key, {})
        if self._blind:
            sides = {each.side for each in entries if each.kind != "ct" or each.status != "declined"}
        else:
            sides = {each.side for each in entries if each.shows_shoulder}
        return (
            sides - {None, *(each.side for each in entries if _name(each) in verdicts)} if verdicts else sides
        )

    def _still_unread(self, key: str) -> str:
        sides = self._unread_sides(key) if key in self._verdicts else ()
        return sentences(f"The {SIDES[side]} shoulder has still to be read." for side in sides if side)

    def _reviews(self, entry: StoredFinding) -> list[StoredVerdict]:
        reviews = [
            each.review for each in read_reviews(review_file(self._folder, _name(entry))) if each.review
        ]
        return [each for each in reviews if not self._blind or (each.blind and each.by == self.reader)]

    def _latest(self, key: str) -> dict[str, StoredVerdict]:
        return {_name(entry): reviews[-1] for entry in self._exams[key] if (reviews := self._reviews(entry))}

    def _item(self, key: str, remark: str = "") -> WorklistItem:
        entry = self._exams[key][0]
        place = printable(str(Path(*Path(entry.path).parts[-2:])))
        heading = Heading(printable(entry.patient_id), [place]) if entry.patient_id else Heading(place)
        return WorklistItem(key, heading, KIND_NAMES[entry.kind], remark)


def _name(entry: StoredFinding) -> str:
    return Path(entry.proposal).stem

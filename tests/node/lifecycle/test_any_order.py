"""Whatever happens to a study, in whatever order, the archive ends up with the right results.

A quick run by default. SEQUENCES=2000 gives a long one, and FIRST_SEED other sequences.
"""

import os
import random

import pytest

from node.settings import ReviewPolicy
from tests.node.lifecycle.hospital import SIDES, Hospital

FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
SEQUENCES = int(os.environ.get("SEQUENCES", 25))
MISHAPS = [
    "failed commit",
    *(f"kill {when} a {what}" for when in ("before", "after") for what in ("commit", "store")),
]
WORK = ("work",)
SENT = [("send", "R", "A"), WORK]
PAIRS = {
    "correction, outage, discard": [*SENT, ("outage", True), ("send", "R", "B"), WORK, ("discard", "A")],
    "rejection, outage, discard": [*SENT, ("outage", True), ("review", "A", "reject"), ("discard", "A")],
    "conflict, new pixels, choice": [
        *SENT, ("send", "R", "B", 0, "OTHER"), ("send", "R", "B", 2, "OTHER"), ("choose", "B"),
    ],
    "marks, new pixels, new patient": [
        *SENT, ("review", "A", "correct"), ("send", "R", "A", 2), WORK, ("send", "R", "B", 2), WORK,
        ("review", "B", "accept"),
    ],
    "marks, new pixels with equal numbers": [
        *SENT, ("review", "A", "correct"), ("send", "R", "A", 1), WORK, ("review", "A", "accept"),
    ],
    "two verdicts, restore": [
        *SENT, ("review", "A", "accept"), WORK, ("back_up",), ("review", "A", "correct"), WORK, ("restore",),
    ],
    "outage, rejection, restore": [
        ("outage", True), *SENT, ("back_up",), ("review", "A", "reject"), ("restore",),
    ],
    "hold, failed commit": [
        *SENT, ("review", "A", "accept"), ("send", "R", "A", 2), ("mishap", "failed commit", 1), WORK,
    ],
    "rejection, revocation": [*SENT, ("reject_image", "R", "A"), WORK, ("revoke", "R", "A")],
    "results rejected, retry": [*SENT, ("reject_results", "A"), WORK, ("retry", "A")],
    "copy from another caller, kill, correction": [
        *SENT, ("mishap", "kill before a commit", 1), ("send", "R", "A", 0, "OTHER"), ("send", "R", "B"),
    ],
    "kill in flight, correction": [
        ("send", "R", "A"), ("measure",), ("mishap", "kill after a store", 0), ("deliver",),
        ("send", "R", "B"),
    ],
}  # fmt: skip


def random_events(seed):
    """Mostly about one image and two patients, so that events meet."""
    chance = random.Random(seed)
    name, version = "A", 0
    yield "send", "R", name
    for _ in range(chance.randint(8, 20)):
        side, anyone = chance.choices(SIDES, [3, 1])[0], chance.choices("ABC", [3, 3, 1])[0]
        someone = chance.choice([name, name, anyone])
        caller = chance.choices(["PACS", "OTHER"], [4, 1])[0]
        weighted = [
            (5, WORK),
            (1, ("measure",)),
            (2, ("send", side, name, version, caller)),
            (3, ("send", side, anyone, version, caller)),
            (2, ("send", side, someone, chance.randrange(3), caller)),
            (5, ("review", someone, chance.choice(["accept", "correct", "reject"]))),
            (2, ("choose", *chance.sample("AB", chance.choice([1, 1, 2])))),
            (3, (chance.choice(["reject_image", "revoke"]), side, someone)),
            (4, (chance.choice(["discard", "discard", "retry", "resend", "reject_results"]), someone)),
            (2, ("outage", chance.random() < 0.7)),
            (4, (chance.choice(["back_up", "restore", "restore", "restart", "retention"]),)),
            (3, ("mishap", chance.choice(MISHAPS), chance.randrange(4))),
        ]
        [event] = chance.choices([each for _, each in weighted], [weight for weight, _ in weighted])
        if event[0] == "send":
            name, version = event[2:4]
        if event[0] in ("review", "discard") and chance.random() < 0.8:
            yield ("measure",)
        yield event


def play(hospital, events):
    for event in events:
        print(event)  # pytest shows them if the test fails
        hospital.follow(*event)
    hospital.check()


@pytest.mark.parametrize("pair", PAIRS)
def test_events_that_come_in_pairs(node, monkeypatch, pair):
    play(Hospital(node, monkeypatch), PAIRS[pair])


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEQUENCES))
def test_random_events(node, monkeypatch, seed):
    hospital = Hospital(node, monkeypatch)
    if seed % 5 == 4:
        node.configure(review=ReviewPolicy(hold="always"))
        for patient in hospital.patients.values():
            patient.may_be_held = True
    hospital.back_up()
    play(hospital, random_events(seed))

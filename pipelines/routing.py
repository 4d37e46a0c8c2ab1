"""What to measure in one patient's study, and in which order, from the headers alone.

Tags only rank the candidates. Whether a shoulder is there is for the pixels to say.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydicom.uid import UID

from pipelines.dicom.display import is_for_processing
from pipelines.dicom.grid import LONGEST_BRIDGE_MM
from pipelines.dicom.instance import Instance
from pipelines.dicom.kinds import SECONDARY_CAPTURE
from pipelines.dicom.radiograph import tagged_sides
from pipelines.dicom.reconstruction import is_localizer, reconstruction_of
from pipelines.dicom.stack import FEWEST_SLICES, Stack, stacks_of
from pipelines.dicom.tags import Tags
from pipelines.errors import InputError, UnsuitableError
from pipelines.findings import Declined, Kind, Reason, Side
from pipelines.hounsfield import NoBodyError

_SHOULDER_WORDS = re.compile(
    r"SHOULDER|SHLDR|SCAPULA|CLAVICLE|HUMERUS|ACJOINT|\bAXILLA|GLENO|ROTATOR"
    r"|SCHULTER|SCHOUDER|SKULDER|[EÉ]PAULE|H?OMBRO|SPALLA"
)
# A CT of these parts holds the shoulders.
_AROUND_THE_SHOULDERS = re.compile(r"CHEST|THORAX|LUNG|WHOLEBODY")
_SIDE_WORDS: dict[str, Side] = {"LEFT": "L", "LT": "L", "L": "L", "RIGHT": "R", "RT": "R", "R": "R"}


@dataclass(frozen=True)
class Choice:
    """What became of a series or a radiograph, named by its UID. `reason` names no patient and no path."""

    source: str
    used: bool
    reason: str


def by_series(instances: Iterable[Instance]) -> dict[str, list[Instance]]:
    series = defaultdict(list)
    for instance in instances:
        series[instance.series_uid].append(instance)
    return series


def rank_ct(instances: Sequence[Instance]) -> tuple[list[Stack], list[Declined]]:
    """The stacks that might be measured, best first, and a refusal for each series that has none."""
    stacks, refusals = [], []
    for uid, series in by_series(instances).items():
        found = stacks_of(series)
        if usable := [stack for stack in found if not stack.middle.reconstruction.not_hu]:
            stacks += usable
            continue
        tags = found[0].middle.tags if found else series[0].tags
        if is_localizer(tags):
            refusals.append(
                Declined("ct", uid, Reason("localizer", "The series is a localizer."), shows_shoulder=False)
            )
        elif not_hu := reconstruction_of(tags).not_hu:
            reason = Reason("not_hounsfield", not_hu)
            refusals.append(unseen("ct", uid, tags, reason) if found else Declined("ct", uid, reason, False))
        else:
            reason = Reason(
                "no_volume",
                f"The series does not have {FEWEST_SLICES} parallel slices in a row"
                " that state their position, orientation and pixel size.",
            )
            is_scan = len(series) >= FEWEST_SLICES
            refusals.append(
                unseen("ct", uid, tags, reason) if is_scan else Declined("ct", uid, reason, False)
            )
    return sorted(stacks, key=_rank), refusals


def _rank(stack: Stack) -> tuple[float, float, int, str]:
    """Each drawback counts as so many millimetres of slice thickness."""
    made, slice_mm = stack.middle.reconstruction, stack.slice_mm
    drawbacks = (
        max(slice_mm, 1.25)
        + 10 * (slice_mm > LONGEST_BRIDGE_MM)
        + 3 * made.spectral
        + 2.5 * made.sharp
        + 1.5 * stack.middle.instance.is_lossy
        + 1 * made.derived
        + 0.5 * made.contrast
    )
    return round(drawbacks, 1), round(stack.pixel_mm, 2), -len(stack.slices), stack.series_uid


def describe(stack: Stack) -> str:
    made = stack.middle.reconstruction
    marks = {
        "sharp kernel": made.sharp,
        "derived" if made.derived else "original": True,
        "spectral": made.spectral,
        "contrast": made.contrast,
        "lossy": stack.middle.instance.is_lossy,
    }
    size = f"{len(stack.slices)} slices of {stack.slice_mm:g} mm, pixels of {stack.pixel_mm:.2f} mm"
    return ", ".join([size, *(mark for mark, holds in marks.items() if holds)])


def radiographs_by_preference(instances: Sequence[Instance]) -> list[list[Instance]]:
    """Tiers of images. Later tiers are mostly copies of the first, and only stand in for it."""
    tiers = defaultdict(list)
    for instance in instances:
        tiers[instance.sop_class == SECONDARY_CAPTURE, is_for_processing(instance)].append(instance)
    return [
        sorted(tiers[tier], key=lambda image: (image.tags.number("InstanceNumber") or 0, image.uid))
        for tier in sorted(tiers)
    ]


def other_objects(instances: Iterable[Instance]) -> list[Choice]:
    """A choice for each series that is neither CT nor a radiograph."""
    choices = []
    for uid, series in by_series(each for each in instances if each.kind is None).items():
        sop_class = UID(series[0].sop_class)
        name = sop_class.name if sop_class.keyword else "a private kind of object"
        choices.append(Choice(uid, False, f"Neither a CT image nor a radiograph: {name}."))
    return choices


def hinted_side(tags: Tags) -> Side | None:
    """The side that a CT series' tags suggest. It steers the search, and is never reported."""
    sides = tagged_sides(tags) | {
        _SIDE_WORDS[word] for word in tags.words("SeriesDescription") if word in _SIDE_WORDS
    }
    return next(iter(sides)) if len(sides) == 1 else None


def reason_of(error: InputError) -> Reason:
    if isinstance(error, NoBodyError):
        return Reason("no_body", str(error))
    return Reason("unsuitable" if isinstance(error, UnsuitableError) else "unreadable", str(error))


def unseen(kind: Kind, source: str, tags: Tags, reason: Reason) -> Declined:
    """Declines what the networks never saw. It is reported only if its tags are evidence of a shoulder."""
    is_phantom = reason.code == "no_body" or "YES" in tags.words(
        "QualityControlSubject", "QualityControlImage"
    )
    return Declined(kind, source, reason, not is_phantom and _names_a_shoulder(kind, tags))


def _names_a_shoulder(kind: Kind, tags: Tags) -> bool:
    regions = [Tags(each).text("CodeMeaning") for each in tags.items("AnatomicRegionSequence")]
    described = map(tags.text, ("BodyPartExamined", "StudyDescription", "SeriesDescription", "ProtocolName"))
    words = " ".join([*regions, *described]).upper()
    return bool(_SHOULDER_WORDS.search(words) or (kind == "ct" and _AROUND_THE_SHOULDERS.search(words)))

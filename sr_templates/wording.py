"""The words that reports and pictures share."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Mapping
from datetime import datetime
from itertools import groupby

from pipelines.catalogue import reported
from pipelines.findings import (
    KIND_NAMES,
    SOFTWARE_NAME,
    SOFTWARE_VERSION,
    AngleFinding,
    Caution,
    Concern,
    Declined,
    Finding,
    Measured,
    ModelId,
    Muscle,
    Review,
    Value,
)

NOTICE = "Automatic measurement, not checked by a physician. For research use only."
SHORT_NOTICE = "Automatic analysis, for research use only"
SEE_CAUTIONS = "Caution: see the key image"
MARGINS = "Values marked ± give the 90% interval."
SIDE_ASSUMED = Caution(
    "side_assumed", "No tag gives the side. It is assumed from how the image is displayed, and may be wrong."
)
SCALES = {True: "calibrated", False: "not calibrated"}
SIDES = {"R": "right", "L": "left"}
SHORT_NAMES = dict(zip(Muscle, ["SSP", "SSC", "ISP", "TM"], strict=True))
VIEWS: Mapping[str | None, str] = {"ap": "AP view", "axillary": "axillary view", "y": "Y view"}

_SPELT_OUT = str.maketrans(
    {
        "°": " degrees",
        "σ": "sigma",
        "±": "+/-",
        "−": "-",
        "–": "-",
        "—": "-",
        "×": "x",
        "’": "'",
        "≥": ">=",
        "≤": "<=",
    }
)


def phrase(label: str) -> str:
    """A label or sentence as it stands within a sentence."""
    return re.sub(r"^[A-Z](?=[a-z ])", lambda initial: initial[0].lower(), label)


def value_text(value: Value) -> str:
    return value.text if value.calibrated is None else f"{value.text} ({SCALES[value.calibrated]})"


def review_of(findings: Iterable[Finding]) -> Review | None:
    """The latest verdict on these findings, if every one of them has a verdict."""
    reviews = [finding.review for finding in findings]
    return max(filter(None, reviews), key=lambda review: review.at) if all(reviews) else None


def is_corrected(findings: Iterable[Finding]) -> bool:
    return any(each.review and each.review.verdict == "corrected" for each in findings)


def notice(*findings: Finding) -> str:
    """Who, if anybody, has checked these findings."""
    if not (review := review_of(findings)):
        return NOTICE
    reader = " ".join(review.by.replace("^", " ").split())
    return f"{_checked(findings)} by {reader} on {review.at:%Y-%m-%d}. For research use only."


def short_notice(*findings: Finding) -> str:
    return f"{_checked(findings)}, for research use only" if review_of(findings) else SHORT_NOTICE


def _checked(findings: Iterable[Finding]) -> str:
    return "Corrected and verified" if is_corrected(findings) else "Measured automatically and verified"


def known_side(finding: Finding) -> str | None:
    """The side, if it is sure enough to be written as a code."""
    return None if finding.side_assumed else finding.side


def shoulder_name(finding: Measured | Declined) -> str:
    if finding.side is None:
        return "Shoulder"
    name = f"{SIDES[finding.side].capitalize()} shoulder"
    return f"{name} (side assumed)" if finding.side_assumed else name


def cautions(finding: Finding, part: Concern = "shoulder") -> tuple[Caution, ...]:
    """All of them, or those that a picture of one part should show."""
    if isinstance(finding, Declined):
        return ()
    # A disputed side has a tag, and a caution of its own.
    is_untagged = isinstance(finding, AngleFinding) and finding.side_assumed and not finding.side_disputed
    own = tuple(caution for caution in finding.cautions if caution.applies_to(part))
    return (SIDE_ASSUMED, *own) if is_untagged else own


def omissions(finding: Finding) -> list[tuple[str, str]]:
    """What was not measured, and why."""
    if isinstance(finding, Declined):
        return [(VIEWS.get(finding.view, phrase(KIND_NAMES[finding.kind])), finding.reason)]
    return absences(finding.values)


def absences(values: Iterable[Value]) -> list[tuple[str, str]]:
    """Each reason once, after the names of all that it withholds."""
    values = reported(values)
    with_numbers = {value.muscle for value in values if value.number is not None}
    by_reason: dict[str, list[Value]] = {}
    for value in values:
        if value.reason:
            by_reason.setdefault(value.reason, []).append(value)
    return [(_named(withheld, with_numbers), reason) for reason, withheld in by_reason.items()]


def _named(values: list[Value], with_numbers: Container[Muscle | None]) -> str:
    """A muscle without any number is named alone, for all that it lacks."""
    lacking = (value.muscle for value in values if value.measurement.main)
    whole = [muscle for muscle in lacking if muscle and muscle not in with_numbers]
    muscles_of: dict[str, list[str]] = {}
    for value in values:
        if value.muscle not in whole:
            muscles = muscles_of.setdefault(phrase(value.measurement.label), [])
            muscles += [value.muscle.label] if value.muscle else []
    labels_of: dict[str, list[str]] = {}
    for label, muscles in muscles_of.items():
        labels_of.setdefault(f" of {', '.join(muscles)}" if muscles else "", []).append(label)
    parts = [", ".join(labels) + of_muscles for of_muscles, labels in labels_of.items()]
    return "; ".join(filter(None, [", ".join(muscle.label for muscle in whole), *parts]))


def has_margins(finding: Finding) -> bool:
    return any(value.uncertainty is not None for value in reported(finding.values))


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def versions(models: Iterable[ModelId]) -> list[str]:
    """The software, then each model once."""
    named = dict.fromkeys(f"{model.name} {model.version}" for model in models)
    return [f"{SOFTWARE_NAME} {SOFTWARE_VERSION}", *named]


def to_ascii(text: str) -> str:
    """Our text must fit whichever character set the patient's name is in."""
    return unicodedata.normalize("NFKD", text.translate(_SPELT_OUT)).encode("ascii", "ignore").decode()


def without_symbols(text: str) -> str:
    """Like `to_ascii` for our own words, but a reader's stay whole, in any script."""
    return unicodedata.normalize("NFKC", text.translate(_SPELT_OUT))


def drawable(text: str) -> str:
    """The font of the pictures has these three scripts."""
    return _refer_to_report(
        text, lambda letter: unicodedata.name(letter, "").startswith(("LATIN", "GREEK", "CYRILLIC"))
    )


def ascii_notice(finding: Finding) -> str:
    return to_ascii(_refer_to_report(notice(finding), lambda letter: bool(to_ascii(letter))))


def _refer_to_report(text: str, can_show: Callable[[str], bool]) -> str:
    """A name or reason with letters missing would say something else, so such words are left out whole."""
    runs = groupby(text.split(" "), lambda word: all(map(can_show, filter(str.isalpha, word))))
    return " ".join(" ".join(words) if shown else "[see the report]" for shown, words in runs)

"""The words that reports and pictures share."""

import unicodedata
from collections.abc import Iterable
from datetime import datetime

from pipelines.findings import (
    SOFTWARE_NAME,
    SOFTWARE_VERSION,
    AngleFinding,
    BoneAngle,
    CuffFinding,
    Declined,
    Distance,
    Finding,
    Kind,
    MeasuredMuscle,
    ModelId,
    Muscle,
    Thresholds,
    UnmeasuredDistance,
)

NOTICE = "Automatic measurement, not checked by a physician. For research use only."
SHORT_NOTICE = "Automatic analysis, for research use only"
SEE_CAUTIONS = "Caution: see the key image"
MARGINS = "Values marked ± give the 90% interval."
RATIOS = (
    "Ratios are shares of the premorbid outline, the space that the muscle filled when healthy, on the "
    "sagittal-oblique section through the spinoglenoid notch. Degeneration is the sum of atrophy, fatty "
    "infiltration and secondary bone."
)
GROUP_MEANS_DEG = {"osteoarthritis": 28, "healthy": 33, "cuff tear": 38}
GROUP_MEANS_NOTE = (
    "Group means are context, not a diagnosis. Moor took the acromion's inferolateral corner, which read "
    "1.5° above the point used here in one small comparison."
)
GROUP_MEANS = (
    "Mean critical shoulder angle by group (Moor et al.): "
    + ", ".join(f"{group} {mean}°" for group, mean in GROUP_MEANS_DEG.items())
    + f". {GROUP_MEANS_NOTE}"
)
SIDE_ASSUMED = "No tag gives the side. It is assumed from how the image is displayed, and may be wrong."
SCALES = {True: "calibrated", False: "not calibrated"}
MAGNIFIED = "It is measured at the detector, where the beam has enlarged it."
SIDES = {"R": "right", "L": "left"}
SHORT_NAMES = dict(zip(Muscle, ["SSP", "SSC", "ISP", "TM"], strict=True))
VIEWS = {"ap": "AP view", "axillary": "axillary view", "y": "Y view"}

_SIGNS = {True: "positive", False: "negative", None: "indeterminate"}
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


def kind_of(finding: Finding) -> Kind:
    if isinstance(finding, Declined):
        return finding.kind
    return "ct" if isinstance(finding, CuffFinding) else "radiograph"


def side_is_assumed(finding: Finding) -> bool:
    return not isinstance(finding, CuffFinding) and finding.side is not None and finding.side_assumed


def known_side(finding: Finding) -> str | None:
    """The side, if it is sure enough to be written as a code."""
    return None if side_is_assumed(finding) else finding.side


def shoulder_name(finding: Finding) -> str:
    if finding.side is None:
        return "Shoulder"
    name = f"{SIDES[finding.side].capitalize()} shoulder"
    return f"{name} (side assumed)" if side_is_assumed(finding) else name


def cautions(finding: Finding) -> tuple[str, ...]:
    if isinstance(finding, Declined):
        return ()
    said = any("assumed" in caution for caution in finding.cautions)
    return (SIDE_ASSUMED, *finding.cautions) if side_is_assumed(finding) and not said else finding.cautions


def omissions(finding: Finding) -> list[tuple[str, str]]:
    """What was not measured, and why."""
    if isinstance(finding, Declined):
        return [
            ("CT" if finding.kind == "ct" else VIEWS.get(finding.view or "", "radiograph"), finding.reason)
        ]
    if isinstance(finding, AngleFinding):
        gap = finding.acromiohumeral
        reasons = {
            "acromion index": finding.reason,
            "acromiohumeral distance": gap.reason if isinstance(gap, UnmeasuredDistance) else None,
        }
        return [(what, reason) for what, reason in reasons.items() if reason]
    omitted = [(muscle.label, result.reason) for muscle, result in finding.muscles.items() if result.reason]
    cut: dict[str, list[str]] = {}
    for muscle, whole in finding.whole_muscles.items():
        if whole.reason:
            cut.setdefault(whole.reason, []).append(muscle.label)
    return omitted + [(f"volume of {', '.join(muscles)}", reason) for reason, muscles in cut.items()]


def has_margins(finding: Finding) -> bool:
    if isinstance(finding, CuffFinding):
        return any(isinstance(m, MeasuredMuscle) and m.ratios and m.margins for m in finding.muscles.values())
    return isinstance(finding, AngleFinding) and finding.csa_uncertainty_deg is not None


def further_values(finding: CuffFinding) -> list[str]:
    """A sentence on the Y view and one on the bones, where they were measured."""
    sentences = []
    if view := finding.y_view:
        sentences.append(
            f"On the Y view, the occupation ratio of supraspinatus is {view.occupation_ratio:.2f} "
            f"and the tangent sign is {_SIGNS[view.tangent_sign]}."
        )
    if angles := [_bone_angle(angle, round(degrees)) for angle, degrees in finding.bone_angles_deg.items()]:
        sentences.append(f"The scapula shows {', '.join(angles)}.")
    return sentences


def _bone_angle(angle: BoneAngle, degrees: int) -> str:
    """In words, since authors differ over the sign."""
    if angle is BoneAngle.GLENOID_VERSION:
        return f"glenoid {'ante' if degrees > 0 else 'retro' if degrees < 0 else ''}version {abs(degrees)}°"
    if angle is BoneAngle.GLENOID_INCLINATION:
        return f"{'inferior' if degrees < 0 else 'superior'} glenoid inclination {abs(degrees)}°"
    return f"critical shoulder angle on CT {degrees}°"


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def csa(finding: AngleFinding) -> str:
    margin = "" if finding.csa_uncertainty_deg is None else f" ± {finding.csa_uncertainty_deg:.1f}"
    return f"{finding.csa_deg:.1f}{margin}°"


def acromion_index(finding: AngleFinding) -> str:
    if finding.acromion_index is None:
        return "not measured"
    margin = (
        "" if finding.acromion_index_uncertainty is None else f" ± {finding.acromion_index_uncertainty:.2f}"
    )
    return f"{finding.acromion_index:.2f}{margin}"


def distance(gap: Distance) -> str:
    return f"{gap.distance_mm:.1f} ± {gap.uncertainty_mm:.1f} mm"


def acromiohumeral(finding: AngleFinding) -> list[str]:
    """A phrase, if the distance was measured."""
    gap = finding.acromiohumeral
    if not isinstance(gap, Distance):
        return []
    return [f"acromiohumeral distance {distance(gap)} ({SCALES[gap.calibrated]})"]


def thresholds(limits: Thresholds) -> str:
    return f"Fat is below {limits.fat_below_hu:g} HU, and bone is above {limits.bone_above_hu:g} HU."


def versions(models: Iterable[ModelId]) -> list[str]:
    """The software, then each model once."""
    named = dict.fromkeys(f"{model.name} {model.version}" for model in models)
    return [f"{SOFTWARE_NAME} {SOFTWARE_VERSION}", *named]


def to_ascii(text: str) -> str:
    """Our text must fit whichever character set the patient's name is in."""
    return unicodedata.normalize("NFKD", text.translate(_SPELT_OUT)).encode("ascii", "ignore").decode()

"""Which view answers for each shoulder. The pipeline and the review both ask here."""

from collections.abc import Iterable
from dataclasses import replace

from pipelines.catalogue.radiograph import ACROMION_INDEX, CSA, PROJECTED_ACROMION_INDEX, PROJECTED_CSA
from pipelines.catalogue.views import INJURIES, INJURY_ELSEWHERE, by_shoulder, injury
from pipelines.findings import AngleFinding, Caution, Finding, Reason

_OTHER_VIEW = Reason("other_view", "Another true AP view of this shoulder was measured instead.")


def choose_views(findings: Iterable[Finding]) -> list[tuple[Finding, bool]]:
    """A study's findings in their order, each with whether it goes to the PACS. Only a shoulder's best
    radiograph does, and only that has the values of a true AP. It warns of an injury on another view.

    The findings may carry verdicts, and need no pictures. Choosing again changes nothing.
    """
    restored = [_restored(each) if isinstance(each, AngleFinding) else each for each in findings]
    shoulders = by_shoulder(each for each in restored if each.kind == "radiograph")
    others = {id(view) for views in shoulders for view in views[1:]}
    warned = {id(best): _warned(best, rest) for best, *rest in shoulders}
    return [
        (_superseded(each), False)
        if id(each) in others
        else (warned.get(id(each), each), each.shows_shoulder)
        for each in restored
    ]


def _warned(best: Finding, others: list[Finding]) -> Finding:
    codes = {each.code for each in map(injury, others) if each} - {getattr(injury(best), "code", None)}
    if not (codes and isinstance(best, AngleFinding)):
        return best
    named = " and ".join(INJURIES[code] for code in sorted(codes))
    caution = Caution(INJURY_ELSEWHERE, f"Another view of this shoulder shows {named}.")
    return replace(best, cautions=(caution, *best.cautions))


def _superseded(finding: Finding) -> Finding:
    if not isinstance(finding, AngleFinding):
        return finding
    own = [each for each in finding.values if "true_ap" in each.measurement.group.needs and not each.reason]
    return replace(finding, set_aside=tuple(own)).with_values(each.withheld(_OTHER_VIEW) for each in own)


def _restored(finding: AngleFinding) -> AngleFinding:
    if any(each.code == INJURY_ELSEWHERE for each in finding.cautions):
        finding = replace(finding, cautions=tuple(c for c in finding.cautions if c.code != INJURY_ELSEWHERE))
    if finding.set_aside:
        return replace(finding, set_aside=()).with_values(finding.set_aside)
    # Release 0.3.0 set nothing aside. Its numbers remain as the projected ones, but their intervals are lost.
    for row, projected in ((CSA, PROJECTED_CSA), (ACROMION_INDEX, PROJECTED_ACROMION_INDEX)):
        if (reason := finding.value(row).reason) and reason.code == _OTHER_VIEW.code:
            finding = finding.with_values([replace(finding.value(projected), measurement=row)])
    return finding

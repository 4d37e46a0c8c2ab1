"""A finding against the labels of the same shoulder."""

from pipelines.catalogue.ct import DEGENERATION
from pipelines.findings import Muscle
from training.report.ct import dice, projected


def degeneration(finding):
    """Of the muscles that have ratios."""
    numbers = {muscle: finding.number(DEGENERATION, muscle) for muscle in Muscle}
    return {muscle: number for muscle, number in numbers.items() if number is not None}


def dices(shoulder, finding):
    """A labelled muscle that was declined scores 0."""
    return [
        dice(projected(outline, shoulder, finding), finding.outlines[muscle].tissues.premorbid)
        if muscle in finding.outlines
        else 0
        for muscle, outline in shoulder.outlines_mm.items()
    ]

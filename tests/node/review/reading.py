"""A stepped node with readers, and studies for them."""

import json
from dataclasses import replace
from functools import cached_property

import numpy as np

from node.commands import verdicts as commands
from node.lifecycle.exams import NodeExams
from node.settings import ReviewPolicy
from node.work.answers import answer
from node.work.job import Analyzer
from pipelines.findings import Muscle, Reason
from sr_templates.kinds import result_kind
from tests.builders import ct_series, radiograph
from tests.node.stepped import SteppedNode, results
from tests.sr_templates.examples import cuff, declined, numbers

# The stand-in networks put the acromion at (17, 18).
CORRECTED = [[30, 40], [30, 20], [15, 20], [10, 30]]
CORRECTED_CSA = 36.87
SSP, ISP = Muscle.SUPRASPINATUS, Muscle.INFRASPINATUS


def view(number=1, side="R", **attributes):
    """Each number has pixels of its own."""
    pixels = np.random.default_rng(number).integers(0, 4096, (60, 50), np.uint16)
    return radiograph(pixels, number, ImageLaterality=side, **attributes)


def reports(objects):
    return [each for each in results(objects) if result_kind(each) == "report"]


def csa_of(objects):
    [report] = reports(objects)
    return round(float(numbers(report)["CSA"]), 1)


def signed_by(objects):
    [report] = reports(objects)
    assert report.VerificationFlag == "VERIFIED"
    return report.VerifyingObserverSequence[0].VerifyingObserverName


class ReviewedNode(SteppedNode):
    @cached_property
    def scans(self):
        return {}

    def set(self, **review):
        return self.configure(review=ReviewPolicy(**review))

    def scan(self, *sides, muscles=(SSP,)):
        """A CT in which the stand-in networks find these shoulders. One outline keeps the reports quick."""
        series = ct_series()
        source = series[0].SeriesInstanceUID
        self.models.answers[source] = [
            replace(
                whole,
                outlines={muscle: whole.outlines[muscle] for muscle in muscles},
                values=tuple(v for v in whole.values if v.muscle in muscles),
            )
            for whole in (cuff(side, source=source) for side in sides)
        ]
        return series

    def decline_radiographs(self):
        reason = Reason("oblique", "The view is oblique.")
        self.models.measure_radiographs = lambda images: [
            declined("radiograph", source=each.source, reason=reason, side=None) for each in images
        ]

    def doubt_true_ap(self):
        measure, reason = self.models.measure_radiographs, Reason("oblique", "The view is no true AP.")
        self.models.measure_radiographs = lambda images: [
            each.with_values(value.withheld(reason) for value in each.values) for each in measure(images)
        ]

    def ask(self, question):
        """As the worker would, with this node's models."""
        return answer(question, Analyzer(self.models, self.settings.measurement), self.scans)

    def exams(self, reader="ada"):
        return NodeExams(self.site, reader, f"console {reader}", self.ask)

    def accept(self, number=1, by="ada"):
        commands.accept(self.site, number, by, "test")
        return self.deliver()

    def reject(self, number=1, reason="Too oblique", by="ada"):
        commands.reject(self.site, number, reason, by, "test")
        return self.deliver()

    def correct(self, number=1, by="ada", **finding):
        file = self.archive.with_name("finding.json")
        usual = {"kind": "radiograph", "side": "R", "landmarks_px": CORRECTED}
        file.write_text(json.dumps(usual | finding))
        commands.correct(self.site, number, file, by, "test")
        return self.deliver()

    @property
    def waiting(self):
        return [each.key for each in self.exams().worklist().waiting]

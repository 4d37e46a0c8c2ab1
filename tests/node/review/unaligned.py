"""The shipped models, but for an aligner that never finds the frame."""

from node.work.job import Analyzer
from pipelines.ct.guidance import UNGUIDED
from pipelines.ct.limits import POOR_FIT
from pipelines.findings import Declined
from pipelines.models import Models


class Unaligned(Models):
    def measure_ct(self, volume, thresholds, guidance=UNGUIDED):
        if guidance.frame:
            return super().measure_ct(volume, thresholds, guidance)
        return [Declined("ct", volume.source, POOR_FIT, side="R", models=self.ct.ids)]


def load(settings):
    return Analyzer(Unaligned.load(), settings)

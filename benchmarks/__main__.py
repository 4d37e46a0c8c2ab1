"""Prints the node's figures, beside their baselines where they have one."""

import os
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import baselines, served, studies
from benchmarks.baselines import Row
from benchmarks.interfaces import interface_times
from benchmarks.parts import parts
from benchmarks.research import research
from benchmarks.review import review


def main() -> None:
    data = Path(os.environ["SHOULDER_DATA"])
    ct_paper, radiograph_paper = baselines.papers_seconds()
    with TemporaryDirectory() as name:
        folder, clinical = Path(name), studies.clinical(data)
        series = studies.as_new_study(clinical, folder)[0].parent
        [radiograph] = studies.as_new_study(studies.large_radiograph(data), folder)
        for row in chain(
            served.receiving(clinical, folder),
            served.latencies(data, clinical, ct_paper, radiograph_paper, folder),
            parts(series, radiograph, ct_paper, folder),
            (Row(*each) for each in interface_times(folder, series, radiograph)),
            review(series, radiograph, folder),
            research(data, folder),
        ):
            print(row, flush=True)


if __name__ == "__main__":
    main()

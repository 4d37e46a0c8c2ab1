"""Prints the node's figures, beside their baselines where they have one."""

import os
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import interfaces, research, served
from benchmarks.review import review
from benchmarks.steps import steps
from benchmarks.studies import Inputs

PARTS = {
    "studies": served.latencies,
    "long": served.long_scan,
    "defaults": served.with_defaults,
    "receiving": served.receiving,
    "steps": steps,
    "review": review,
    "commands": interfaces.commands,
    "console": interfaces.million_rows,
    "cohort": research.cohort,
    "api": research.api,
}


def main() -> None:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", choices=PARTS, help="the one part to run")
    name = parser.parse_args().name
    with TemporaryDirectory() as folder:
        inputs = Inputs(Path(os.environ["SHOULDER_DATA"]), Path(folder))
        for part in [PARTS[name]] if name else PARTS.values():
            for row in part(inputs):
                print(row, flush=True)


if __name__ == "__main__":
    main()

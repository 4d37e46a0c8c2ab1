import csv

from node.batch.cohort.tasks import MeasureStudy


class InProcess:
    def __init__(self, stop_after=None):
        self.stop_after = stop_after

    def run(self, task, items):
        for number, item in enumerate(items):
            if number == self.stop_after and isinstance(task, MeasureStudy):
                raise KeyboardInterrupt
            yield item, task(item)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def readable_by_others(folder):
    return [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]

"""Forward each study from Orthanc to its modality "node", however long either of them is down or refuses.

Orthanc writes its log of changes together with each image, so the log survives a restart, which the events
of a Lua script do not. The password is read from ORTHANC_PASSWORD.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from typing import Any

import requests

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 2, 900

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--url", default="http://172.30.86.3:18042")
parser.add_argument("--user", default="admin")
parser.add_argument("--state", type=Path, default="/var/lib/shoulder-node/forwarded")
parser.add_argument("--from-now", action="store_true", help="at the first start, leave out earlier studies")
options = parser.parse_args()
session = requests.Session()
session.auth, session.trust_env = (options.user, os.environ["ORTHANC_PASSWORD"]), False
# For each study that the node has refused: when to try again, and how long that wait is.
retries: dict[str, tuple[float, float]] = {}


def get(path: str) -> Any:
    """None for what has been deleted."""
    response = session.get(options.url + path, timeout=60)
    if response.status_code == 404 and not path.startswith("/changes"):
        return None
    response.raise_for_status()
    return response.json()


def call_node(service: str, **body: object) -> bool:
    return session.post(f"{options.url}/modalities/node/{service}", json=body, timeout=3600).ok


def save(position: int, waiting: list[str]) -> None:
    with options.state.with_suffix(".new").open("w") as file:
        print(position, *waiting, file=file, flush=True)
        os.fsync(file.fileno())
    Path(file.name).replace(options.state)


def waiting_studies() -> tuple[int, list[str]]:
    """The position in the log, and the studies that have gained an image since they were forwarded."""
    if not options.state.exists():
        save(get("/changes?last")["Last"] if options.from_now else 0, [])
    position, *waiting = options.state.read_text().split()
    log = get(f"/changes?since={position}&limit=1000")
    for change in log["Changes"]:
        # A study that came just before Orthanc stopped is never logged as stable.
        paths = {"NewInstance": f"{change['Path']}/study", "StableStudy": change["Path"]}
        if (path := paths.get(change["ChangeType"])) and (study := get(path)) and study["ID"] not in waiting:
            waiting.append(study["ID"])
    # A log that has become shorter is that of a new or restored database.
    reached = log["Last"] if log["Last"] >= int(position) or options.from_now else 0
    if reached != int(position):
        save(reached, waiting)
    return reached, waiting


def forward() -> None:
    position, waiting = waiting_studies()
    for name in [each for each in waiting if retries.get(each, (0, 0))[0] <= time.monotonic()]:
        study = get(f"/studies/{name}")
        if study and not study["IsStable"]:
            continue
        if study and not call_node("echo"):
            print("The node does not answer.", file=sys.stderr)
            return time.sleep(4)
        if not study or call_node("store", Resources=[name]):
            waiting.remove(name)
            retries.pop(name, None)
            save(position, waiting)
        else:
            # Orthanc stopped at the refused image. A permissive call sends the rest, but reports no refusal.
            call_node("store", Resources=[name], Permissive=True)
            wait = min(2 * retries[name][1], LONGEST_WAIT_SECONDS) if name in retries else FIRST_WAIT_SECONDS
            retries[name] = time.monotonic() + wait, wait
            print(f"The node refused Orthanc's study {name}. Next try in {wait} s.", file=sys.stderr)


while True:
    try:
        forward()
    except requests.RequestException as error:
        print(f"Orthanc cannot be asked: {error}", file=sys.stderr)
        time.sleep(4)
    time.sleep(1)

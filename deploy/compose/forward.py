"""Forward each stable study from Orthanc to the node, however long either of them has been down.

A Lua script in Orthanc would try each study only once. This reads Orthanc's log of changes, and remembers
in a file how far it has come.
"""

import os
import sys
import time
from pathlib import Path

import requests

ORTHANC = "http://172.30.86.3:18042"
POSITION = Path("/var/lib/shoulder-node/forwarded")
WAIT_SECONDS = 1
# A study that the running node refuses must not hold up the later ones.
REFUSAL_WAITS_SECONDS = (2, 10, 60, 0)

session = requests.Session()
session.auth, session.trust_env = ("admin", os.environ["ORTHANC_PASSWORD"]), False


def call(method: str, path: str, **options: object) -> requests.Response:
    return session.request(method, ORTHANC + path, timeout=3600, **options)


def forward(study: str) -> None:
    for seconds in REFUSAL_WAITS_SECONDS:
        while not call("POST", "/modalities/node/echo", json={}).ok:
            time.sleep(5 * WAIT_SECONDS)
        is_deleted = call("GET", f"/studies/{study}").status_code == 404
        if is_deleted or call("POST", "/modalities/node/store", json={"Resources": [study]}).ok:
            return
        time.sleep(seconds)
    print(f"The node refused Orthanc's study {study}. Its audit log says why.", file=sys.stderr)


def forward_changes() -> None:
    since = POSITION.read_text() if POSITION.exists() else "0"
    response = call("GET", "/changes", params={"since": since, "limit": 1000})
    response.raise_for_status()
    for change in (changes := response.json()["Changes"]):
        is_stable = change["ChangeType"] == "StableStudy"
        if is_stable:
            forward(change["ID"])
        if is_stable or change is changes[-1]:
            POSITION.with_suffix(".new").write_text(str(change["Seq"]))
            POSITION.with_suffix(".new").replace(POSITION)


while True:
    try:
        forward_changes()
    except requests.RequestException as error:
        print(f"Orthanc does not answer: {type(error).__name__}.", file=sys.stderr)
        time.sleep(4 * WAIT_SECONDS)
    time.sleep(WAIT_SECONDS)

import os
import subprocess
import sys

from tests.node.harness import REPOSITORY
from tests.peers import program

START = """
import os
from node.work.processes import spawning
os.chmod("..", 0)
process = spawning().Process(target=print, args=["started"])
process.start()
process.join()
"""


def test_a_worker_starts_from_a_folder_that_is_closed_to_its_user(tmp_path):
    """As under `sudo -u shoulder-node` in root's home."""
    (folder := tmp_path / "home" / "clone").mkdir(parents=True)
    unprivileged = [program("setpriv"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    done = subprocess.run(
        [*unprivileged, sys.executable, "-c", START],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(REPOSITORY)},
        capture_output=True,
        text=True,
    )
    folder.parent.chmod(0o700)
    assert done.stdout == "started\n", done.stderr

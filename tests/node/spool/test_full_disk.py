import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from node.records import audit
from tests.builders import radiograph
from tests.node.harness import SET, small_ct, small_dx
from tests.peers import unavailable, wait_for


def test_images_are_refused_below_the_watermark(rig):
    with rig.configure(limits={"free_disk_mb": 1e15}).running():
        assert rig.send(small_dx()) == [0xA700]
        assert "The disk is full." in wait_for(lambda: rig.events("refused"))[0].summary
    assert not rig.studies()


def test_a_disk_that_really_fills_corrupts_nothing(rig, pacs, tmp_path):
    (data := tmp_path / "data").mkdir()
    small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m none "$0" && exec "$@"', data]
    if subprocess.run([*small_disk, "true"], capture_output=True).returncode:
        unavailable("a small file system cannot be mounted here")
    images = small_ct()
    rig.configure(limits={"free_disk_mb": 0}, listener={"incomplete_seconds": 1})
    with rig.process(prefix=small_disk) as process:
        assert rig.send([radiograph(np.zeros((2000, 2000), np.uint16))]) == [0xA700]
        association = rig.associate(images)
        assert association.send_c_store(images[0]).Status == 0
        filler = Path(f"/proc/{process.pid}/root{data}/filler")
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(5 * 2**20))
        assert association.send_c_store(images[1]).Status == 0xA700
        association.release()
        assert rig.send(small_dx(2)) == [0xA700]
        filler.unlink()
        assert rig.send(images) == [0] * 4
        wait_for(lambda: [each.ImagesInAcquisition for each in pacs.received[-SET:]] == [4] * SET)
        shutil.copytree(
            filler.parent, data, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*-shm", "spool")
        )
    assert audit.verify(rig.site.database).fault is None
    assert "Traceback" not in rig.log.read_text()

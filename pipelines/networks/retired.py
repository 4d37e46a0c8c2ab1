"""Models that an earlier release used, and that a site's folder may still hold."""

import logging
from pathlib import Path

log = logging.getLogger(__name__)

RETIRED = ("ct_landmarker",)


def pass_over_retired(folder: Path | None) -> list[str]:
    """Logs and returns the names of those in `folder`."""
    names = [name for name in RETIRED if folder and (folder / name).is_dir()]
    for name in names:
        log.warning("The model %s in %s is passed over: this release does not use it.", name, folder)
    return names

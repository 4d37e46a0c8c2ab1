"""Independent judges of DICOM objects. A test skips where its judge is not installed."""

import subprocess
import sys
from pathlib import Path

from tests.peers import program, run, unavailable

_PIXELMED = Path("/usr/share/java/pixelmed.jar")


def save(datasets, folder):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{ds.SeriesNumber}-{ds.SOPInstanceUID}.dcm" for ds in datasets]
    for ds, path in zip(datasets, paths, strict=True):
        ds.save_as(path, enforce_file_format=True)
    return paths


def dicom3tools_errors(paths, *sources):
    """From dciodvfy on each file, and from dcentvfy on all of them together with the source files."""
    commands = [*(["dciodvfy", path] for path in paths), ["dcentvfy", *paths, *sources]]
    errors = []
    for name, *files in commands:
        done = subprocess.run([program(name), *files], capture_output=True, text=True, errors="replace")
        errors += [
            f"{name} {files[0].name[:4]}: {line}" for line in done.stderr.splitlines() if "Error" in line
        ]
    return errors


def pixelmed_errors(path):
    if not _PIXELMED.exists():
        unavailable("pixelmed-apps is missing")
    limits = [f"-Djdk.xml.xpath{limit}Limit=0" for limit in ("ExprOp", "ExprGrp", "TotalOp")]
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    said = run(
        "java", *quick_start, *limits, "-cp", _PIXELMED, "com.pixelmed.validate.DicomSRValidator", path
    ).stdout
    assert "Found Root Template TID_1500" in said and "Root Template Validation Complete" in said
    return [line for line in said.splitlines() if line.startswith("Error")]


def dcmqi(name, *arguments):
    command = Path(sys.executable).with_name(name)
    if not command.exists():
        unavailable("dcmqi is missing")
    subprocess.run([command, *map(str, arguments)], check=True, capture_output=True)

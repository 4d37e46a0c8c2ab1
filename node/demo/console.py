"""A node that stays up with its console and a few studies, for a newcomer to try."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.uid import generate_uid
from typer import echo

from node.console import users
from node.demo.run import finished, free_port, node_beside_pacs, save, send
from training.demo import generate_study

_USER = "demo"


@contextmanager
def console_demo(out: Path) -> Iterator[None]:
    """Results are saved in `out`. Everything else is deleted at the end."""
    port, password, numbers = free_port(), secrets.token_hex(6), count(1)
    tables = {"console": {"port": port, "idle_minutes": 240}, "review": {"hold": "doubtful"}}

    def on_result(result: Dataset) -> None:
        path = save(result, out, f"{next(numbers):03}-{result.PatientID}")
        echo(f"The PACS received {path} {result.get('VerificationFlag', '')}".rstrip())

    with TemporaryDirectory() as folder, node_beside_pacs(Path(folder, "node"), on_result, **tables) as site:
        users.set_password(site, _USER, password, "demo")
        echo("Generating and sending four studies.")
        studies = list(_studies([dcmread(path) for path in generate_study(Path(folder, "study")).files]))
        for images in studies:
            send(images, site)
        finished(site)
        echo(f"\nOpen http://127.0.0.1:{port}/review\nName: {_USER}\nPassword: {password}\n")
        echo("The studies are synthetic. Press Ctrl+C to stop, which deletes the node's data.")
        yield


def _studies(images: list[Dataset]) -> Iterator[list[Dataset]]:
    *ct, radiograph = images
    yield _of_patient("True AP^Ada", 1, [radiograph])
    yield _of_patient("CT^Ben", 2, ct)

    [mirrored] = _of_patient("Untagged^Cleo", 3, [radiograph])
    mirrored.PixelData = np.fliplr(mirrored.pixel_array).tobytes()
    del mirrored.ImageLaterality, mirrored.PatientOrientation
    yield [mirrored]

    [child] = _of_patient("Declined^Dev", 4, [radiograph])
    child.PatientBirthDate = f"{int(child.StudyDate[:4]) - 17}0101"
    yield [child]


def _of_patient(name: str, number: int, images: list[Dataset]) -> list[Dataset]:
    """Copies, as a study of their own."""
    study_uid, series_uid, copies = generate_uid(None), generate_uid(None), deepcopy(images)
    for image in copies:
        image.PatientName, image.PatientID = name, f"DEMO-{number}"
        image.StudyInstanceUID, image.SeriesInstanceUID = study_uid, series_uid
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid(None)
    return copies

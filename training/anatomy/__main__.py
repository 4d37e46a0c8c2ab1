"""`python -m training.anatomy IMAGES ATLAS` rebuilds the demo's mean shoulder."""

from pathlib import Path

import typer

from training.anatomy.build import learn_mean_shoulder
from training.demo.mean_shoulder import SHIPPED


def mean_shoulder(images: Path, atlas: Path, out: Path = SHIPPED) -> None:
    """Learn the demo's mean shoulder from a folder of training CTs and a folder of atlas meshes."""
    learn_mean_shoulder(images, atlas).save(out)


if __name__ == "__main__":
    typer.run(mean_shoulder)

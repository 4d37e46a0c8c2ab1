"""What the node is compared with. The networks have random weights, which cost the same."""

import json
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import SimpleITK as sitk
import torch
from dynamic_network_architectures.architectures.unet import PlainConvUNet

from node.work.processes import spawning
from pipelines.findings import STRUCTURES, Muscle, VoxelLabels
from pipelines.networks.paper_radiograph import build_paper_network
from pipelines.networks.unet import UNet
from tests.sr_templates.validators import dcmqi

REPEATS = 3


@dataclass(frozen=True)
class Row:
    work: str
    figure: float
    baseline: float | None = None
    unit: str = "s"

    def __str__(self) -> str:
        line = f"{self.work:72}{self.figure:9.3f} {self.unit}"
        if self.baseline is None:
            return line
        return f"{line}   baseline {self.baseline:.3f} s   {self.baseline / self.figure:.2f} times its speed"


def best_seconds(work: Callable[[], object]) -> float:
    """The fastest of a few runs, after one that warms up."""
    times = []
    for _ in range(1 + REPEATS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times[1:])


@torch.inference_mode()
def ct_paper_seconds() -> float:
    networks = [UNet(2, 1, 1, [32, 64, 128, 256, 512], [1] * 5).eval() for _ in Muscle]
    return best_seconds(lambda: [network(torch.randn(1, 1, 512, 512)) for network in networks])


@torch.inference_mode()
def radiograph_paper_seconds() -> float:
    views = build_paper_network({"task": "views", "encoder": "resnet18"}).eval()
    heatmaps = build_paper_network({"task": "heatmaps", "encoder": "efficientnet_b3"}).eval()
    small, large = torch.randn(1, 1, 224, 224), torch.randn(1, 1, 512, 512)
    return best_seconds(lambda: [views(small), *(heatmaps(large) for _ in range(5))])


@torch.inference_mode()
def nnunet_seconds() -> float:
    """As TotalSegmentator runs its 1.5 mm model on a CPU: one fold, in float32, without mirroring.
    Four patches cover a shoulder."""
    network = PlainConvUNet(
        input_channels=1,
        n_stages=6,
        features_per_stage=[32, 64, 128, 256, 320, 320],
        conv_op=torch.nn.Conv3d,
        kernel_sizes=3,
        strides=[1, 2, 2, 2, 2, 2],
        n_conv_per_stage=2,
        num_classes=24,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=torch.nn.InstanceNorm3d,
        norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
    ).eval()
    return 4 * best_seconds(lambda: network(torch.randn(1, 1, 128, 128, 128)))


@cache
def as_in_worker(seconds: Callable[[], float]) -> float:
    """In a process that keeps its memory as the node's worker does, which can double a network's speed."""
    with patch.dict(os.environ), ProcessPoolExecutor(1, spawning()) as process:
        return process.submit(seconds).result()


def dcmqi_seconds(labels: VoxelLabels, series: Path, folder: Path) -> float:
    """dcmqi wants the labels on the whole of the source's grid."""
    source = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series)))
    steps = labels.to_patient[:3, 2::-1]
    box = sitk.GetImageFromArray(labels.values)
    box.SetOrigin(labels.to_patient[:3, 3])
    box.SetSpacing(np.linalg.norm(steps, axis=0))
    box.SetDirection((steps / box.GetSpacing()).ravel())
    sitk.WriteImage(sitk.Resample(box, source, interpolator=sitk.sitkNearestNeighbor), folder / "labels.nrrd")
    tissue = {"CodeValue": "85756007", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Tissue"}
    segment = {
        "SegmentAlgorithmType": "MANUAL",
        "SegmentedPropertyCategoryCodeSequence": tissue,
        "SegmentedPropertyTypeCodeSequence": tissue,
    }
    segments = [segment | {"labelID": number} for number in range(1, 1 + len(STRUCTURES))]
    (folder / "labels.json").write_text(json.dumps({"segmentAttributes": [segments]}))
    arguments = {
        "--inputImageList": folder / "labels.nrrd",
        "--inputMetadata": folder / "labels.json",
        "--inputDICOMDirectory": series,
        "--outputDICOM": folder / "dcmqi.dcm",
    }
    return best_seconds(
        lambda: dcmqi("itkimage2segimage", *(each for pair in arguments.items() for each in pair))
    )

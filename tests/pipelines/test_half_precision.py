"""A GPU computes in float16. These are the tolerances that docs/performance.md states."""

import pytest
import torch
from torch import nn

from node.analysis.study import analyze_study
from pipelines.catalogue.radiograph import ACROMION_INDEX, CSA
from pipelines.models import Models
from pipelines.networks import store
from pipelines.networks.device_request import using_device
from pipelines.networks.inference import for_inference
from tests.pipelines.ct.labelled import degeneration
from tests.stand_in_gpu import stand_in_gpu
from training.demo import generate_study


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return generate_study(tmp_path_factory.mktemp("demo")).files


def findings(files, device="auto"):
    with using_device(device):
        return analyze_study(files, Models.load(), with_results=False).findings


@pytest.fixture(scope="module")
def on_cpu(files):
    return findings(files, "cpu")


def rounding_to_float16(network, device):
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d):
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].half().float())
            layer.register_forward_hook(lambda _, inputs, output: output.half().float())
    return network


def assert_alike(found, expected):
    (cuff, angles), (cpu_cuff, cpu_angles) = found, expected
    assert len(degeneration(cuff)) == 4
    assert degeneration(cuff) == pytest.approx(degeneration(cpu_cuff), abs=0.01)
    assert angles.number(CSA) == pytest.approx(cpu_angles.number(CSA), abs=0.2)
    assert angles.number(ACROMION_INDEX) == pytest.approx(cpu_angles.number(ACROMION_INDEX), abs=0.005)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU")
def test_the_gpu_agrees_with_the_cpu(files, on_cpu):
    assert_alike(findings(files), on_cpu)


def test_so_does_a_cpu_that_rounds_every_layer_to_float16(files, on_cpu, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    monkeypatch.setattr(store, "for_inference", rounding_to_float16)
    assert_alike(findings(files, "cpu"), on_cpu)


def test_so_does_a_stand_in_that_refuses_mixed_devices(files, on_cpu):
    with stand_in_gpu() as operations:
        found = findings(files)
    assert operations.count > 1000
    assert_alike(found, on_cpu)


def test_a_study_that_does_not_fit_on_the_gpu_is_measured_on_the_cpu(files, on_cpu, monkeypatch):
    def too_large_for_a_gpu(network, device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return for_inference(network, device)

    monkeypatch.setattr(store, "for_inference", too_large_for_a_gpu)
    with stand_in_gpu():
        [angles] = analyze_study(files[-1:], Models.load(), with_results=False).findings
    assert angles.number(CSA) == pytest.approx(on_cpu[1].number(CSA), abs=0.2)

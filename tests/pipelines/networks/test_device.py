import pytest
import torch

from pipelines.errors import InputError
from pipelines.networks.device import best_device, choose_device
from pipelines.networks.device_request import current_request, using_device, with_cpu_in_reserve
from tests.stand_in_gpu import GPU, stand_in_gpu


@pytest.fixture
def old_card(monkeypatch):
    def without_kernels(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice.")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", without_kernels)
    choose_device.cache_clear()
    yield
    choose_device.cache_clear()


def test_a_card_without_kernels_gives_way_to_the_cpu_unless_it_was_asked_for(old_card):
    chosen = choose_device("auto")
    assert chosen.device.type == "cpu"
    assert chosen.description.startswith("the CPU, because GPU 0 failed a trial (CUDA error: no kernel image")
    with pytest.raises(InputError, match="cuda:1 cannot be used, because GPU 1 failed a trial"):
        choose_device("cuda:1")


def test_an_unknown_device_is_named():
    with pytest.raises(InputError, match="no device 'gpu'"):
        choose_device("gpu")


def test_the_cpu_can_be_chosen_beside_a_gpu():
    with stand_in_gpu():
        with using_device("cpu"):
            assert best_device().type == "cpu"
        assert (best_device(), choose_device().description) == (GPU, "GPU 0 (stand-in)")


def failing_on_the_gpu(message):
    if current_request().setting != "cpu":
        raise RuntimeError(message)
    return "measured"


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB.",
        "CUDA driver error: out of memory",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
        "GET was unable to find an engine to execute this computation",
        "Unable to find a valid cuDNN algorithm to run convolution",
    ],
)
def test_each_library_s_lack_of_memory_moves_a_study_to_the_cpu(message):
    assert with_cpu_in_reserve(lambda: failing_on_the_gpu(message)) == "measured"


def test_another_fault_is_not_hidden_by_the_cpu():
    with pytest.raises(RuntimeError, match="same device"):
        with_cpu_in_reserve(lambda: failing_on_the_gpu("Expected all tensors to be on the same device"))


def test_the_stand_in_refuses_what_cuda_refuses():
    with stand_in_gpu():
        there, here = torch.ones(3, device=GPU), torch.ones(3)
        layer = torch.nn.Linear(3, 1).to(GPU)
        assert (there[1:] * 2).device == layer(here.to(there.device)).device == GPU
        assert (there[torch.tensor([0])].cpu().numpy() == 1).all()
        for mistake in (lambda: there + here, lambda: layer(here), lambda: here[there > 0]):
            with pytest.raises(RuntimeError, match="same device"):
                mistake()
        with pytest.raises(TypeError, match="cpu"):
            there.numpy()

import importlib.util

import pytest


def pytest_ignore_collect(config):
    """Importing PyTorch and Transformers would cost each worker of a run that wants neither some seconds."""
    return "not torch" in config.option.markexpr or not importlib.util.find_spec("torch") or None


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def home(request):
    """Each device that tensors can be on. PyTorch cannot use the stand-in driver."""
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    torch.manual_seed(0)
    return torch.empty(0, device=request.param).device

"""The logic of the benchmark of decoding on a GPU, with a tiny model, whose times mean nothing."""

import pytest

from benchmarks.harness import Settings
from benchmarks.workloads import WrongResult

pytest.importorskip("transformers")
llm_gpu = pytest.importorskip("benchmarks.llm_gpu")
pytestmark = pytest.mark.torch
SETTINGS = Settings([], rounds=1, is_small=True)


@pytest.mark.parametrize(("token", "is_missed"), [(0.99, False), (1.01, True)])
def test_a_token_that_takes_longer_than_a_copy_of_the_weights_is_a_miss(cuda, monkeypatch, token, is_missed):
    real = llm_gpu.interleaved
    monkeypatch.setattr(llm_gpu, "interleaved", lambda *args: real(*args) | {"token": token, "copy": 1.0})
    assert llm_gpu.measure(SETTINGS, cuda)["of copy bandwidth"].is_missed == is_missed


def test_wrong_logits_fail(monkeypatch):
    real = llm_gpu.Llama.logits
    monkeypatch.setattr(llm_gpu.Llama, "logits", lambda model: 1.01 * real(model))
    with pytest.raises(WrongResult):
        llm_gpu.measure(SETTINGS, "cpu")

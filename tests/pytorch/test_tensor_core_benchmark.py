"""The logic of the benchmark beside cuBLAS and cuDNN. The problems are tiny and on the CPU, and the clock is a mock."""

import pytest

from benchmarks.harness import Settings, Unavailable
from benchmarks.results import Table
from benchmarks.workloads import WrongResult

torch = pytest.importorskip("torch")
tensor_cores = pytest.importorskip("benchmarks.tensor_cores")
pytestmark = pytest.mark.torch

SETTINGS = Settings([], rounds=1, is_small=False)


def test_the_problems_and_their_operations():
    counts = {each.name: each.operations for each in tensor_cores.contests("meta", is_small=False)}
    assert len(counts) == 12
    assert counts["matmul bfloat16, 8192³"] == 2**40
    assert counts["attention float16, D 64, length 4096"] == 2**39
    assert counts["attention float16, D 128, length 16384, causal"] == 2**40


@pytest.mark.parametrize(
    ("peer", "share", "is_missed"),
    [("cuBLAS", 0.94, True), ("cuBLAS", 0.96, False), ("cuDNN", 0.89, True), ("cuDNN", 0.91, False)],
)
def test_a_share_below_its_target_is_a_miss(peer, share, is_missed):
    ours, theirs, flash = (torch.ones(2).clone for _ in range(3))
    contest = tensor_cores.Contest("problem", 5e14, ours, {peer: theirs, "flash attention": flash})
    row = tensor_cores.measure(contest, SETTINGS, {ours: 2, theirs: 2 * share, flash: 1}.get)
    assert (row["TFLOP/s"].value, row[f"of {peer}"].value, row["of flash attention"].value) == (250, share, 0.5)
    assert len(list(Table("", [row]).misses())) == is_missed


@pytest.mark.parametrize("value", [1.02, torch.nan])
def test_a_wrong_result_is_not_timed(value):
    ours, theirs = torch.full([2], value).half(), torch.ones(2).half()
    with pytest.raises(WrongResult, match="differs from that of cuDNN"):
        tensor_cores.measure(tensor_cores.Contest("problem", 1, ours.clone, {"cuDNN": theirs.clone}), SETTINGS, None)


def test_each_side_computes_the_same_and_no_peer_stands_in_for_another(monkeypatch):
    product, *_, attention = tensor_cores.contests("cpu", is_small=True)
    with pytest.raises(Unavailable, match="attention by cuDNN"):
        attention.peers["cuDNN"]()
    monkeypatch.setitem(tensor_cores.ATTENTION_PEERS, "cuDNN", torch.nn.attention.SDPBackend.MATH)
    rows = [tensor_cores.measure(each, SETTINGS, lambda _: 1) for each in (product, attention)]
    assert Table("", rows).columns == ["operation", "TFLOP/s", "of cuBLAS", "of cuDNN", "of flash attention"]

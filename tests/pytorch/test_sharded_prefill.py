"""The example that shards attention by head, against PyTorch's own attention."""

import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.support import ROOT

torch = pytest.importorskip("torch")
example = pytest.importorskip("examples.pytorch.sharded_prefill")
pytestmark = pytest.mark.torch


def reference(q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


@pytest.mark.parametrize(("heads", "kv_heads", "ranks"), [(8, 2, 2), (9, 3, 2), (15, 5, 2), (14, 7, 3), (2, 1, 3)])
def test_the_shares_make_up_the_whole(home, heads, kv_heads, ranks):
    problem = example.Problem(2, heads, kv_heads, 19, 16, "float32")
    shares = [example.heads_of_rank(heads, rank, ranks) for rank in range(ranks)]
    parts = [example.attend(*problem.inputs(own, home), own, problem.group) for own in shares]
    torch.testing.assert_close(torch.cat(parts, 1), reference(*problem.inputs(range(heads), home)))


def test_two_ranks_match_a_single_process(home, tmp_path):
    if home.type == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("it needs two GPUs")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--rdzv-conf=is_host=1"]
    options = ["--tokens=40", "--features=16", f"--save={tmp_path / 'saved'}", *["--cpu"] * (home.type == "cpu")]
    loopback = "lo" if sys.platform == "linux" else "lo0"
    environment = {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    result = subprocess.run(
        [*torchrun, example.__file__, *options], env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    second = "cpu" if home.type == "cpu" else "cuda:1"
    assert f"Rank 1, on {second}, has the heads [4, 5, 6, 7, 8]." in result.stdout
    assert "The ranks match a single process" in result.stdout
    saved = torch.load(tmp_path / "saved")
    torch.testing.assert_close(saved.pop("attended"), reference(**saved))


def test_a_wrong_result_fails_the_comparison():
    problem = example.Problem(1, 2, 1, 19, 16, "float32")
    swapped = reference(*problem.inputs(range(2), "cpu")).flip(1)
    with pytest.raises(example.click.ClickException, match="do not match"):
        example.compare(problem, swapped, None)


@pytest.mark.parametrize(("options", "message"), [([], "start this with `torchrun"), (["--heads=4"], "3 does not")])
def test_a_wrong_command_is_explained(options, message):
    result = CliRunner().invoke(example.main, options, env={"LOCAL_RANK": None})
    assert result.exit_code == 2 and message in result.stderr

"""The examples that shard attention by head and by token, against PyTorch's own attention."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import ROOT

torch = pytest.importorskip("torch")
example, ring = pytest.importorskip("sharded_prefill"), pytest.importorskip("ring_prefill")
pytestmark = pytest.mark.torch


def reference(q, k, v):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


@pytest.mark.parametrize(("heads", "kv_heads", "ranks"), [(8, 2, 2), (9, 3, 2), (15, 5, 2), (14, 7, 3), (2, 1, 3)])
def test_the_shares_make_up_the_whole(home, heads, kv_heads, ranks):
    problem = example.Problem(2, heads, kv_heads, 19, 16, "float32")
    shares = [example.heads_of_rank(heads, rank, ranks) for rank in range(ranks)]
    parts = [example.attend(*example.inputs(problem, own, home), own, problem.group) for own in shares]
    torch.testing.assert_close(torch.cat(parts, 1), reference(*example.inputs(problem, range(heads), home)))


def torchrun(home, ranks, program, *options):
    """Gives what the ranks print."""
    if home.type == "cuda" and torch.cuda.device_count() < ranks:
        pytest.skip(f"it needs {ranks} GPUs")
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", "--local-addr=127.0.0.1"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--rdzv-conf=is_host=1"]
    command += [program, *options, *["--cpu"] * (home.type == "cpu")]
    loopback, path = "lo" if sys.platform == "linux" else "lo0", f"{ROOT}{os.pathsep}{ROOT / 'examples/pytorch'}"
    environment = {"PYTHONPATH": path, "GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_two_ranks_match_a_single_process(home, tmp_path):
    printed = torchrun(home, 2, example.__file__, "--tokens=40", "--features=16", f"--save={tmp_path / 'saved'}")
    second = "cpu" if home.type == "cpu" else "cuda:1"
    assert f"Rank 1, on {second}, has the heads [4, 5, 6, 7, 8]." in printed
    assert "The ranks match a single process" in printed
    saved = torch.load(tmp_path / "saved")
    torch.testing.assert_close(saved.pop("attended"), reference(**saved))


def test_a_wrong_result_fails_the_comparison():
    problem = example.Problem(1, 2, 1, 19, 16, "float32")
    inputs = example.inputs(problem, range(2), "cpu")
    with pytest.raises(example.click.ClickException, match="do not match"):
        example.compare(problem, inputs, reference(*inputs).flip(1), None)


@pytest.mark.parametrize(("options", "message"), [([], "start this with `torchrun"), (["--heads=4"], "3 does not")])
def test_a_wrong_command_is_explained(options, message):
    result = CliRunner().invoke(example.main, options, env={"LOCAL_RANK": None})
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize(("ranks", "tokens", "dtype"), [(2, 131, "bfloat16"), (3, 200, "float32"), (4, 3, "float32")])
def test_the_ring_matches_a_single_process(home, tmp_path, ranks, tokens, dtype):
    options = f"--tokens={tokens}", f"--dtype={dtype}", "--batch=2", "--features=16", f"--save={tmp_path / 'saved'}"
    assert "The ranks match a single process" in torchrun(home, ranks, ring.__file__, *options)
    saved = {name: each.double() for name, each in torch.load(tmp_path / "saved").items()}
    tolerance = 2e-2 if dtype == "bfloat16" else 1e-5
    torch.testing.assert_close(saved.pop("attended"), reference(**saved), rtol=tolerance, atol=tolerance)


def test_a_rank_of_the_ring_holds_three_shares_and_does_an_equal_part(home):
    """The program watches the storages and the scores of each call that the ring makes."""
    printed = torchrun(home, 4, str(Path(__file__).with_name("watched_ring.py")), "--tokens=203", "--features=16")
    ranks = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    token = 2 * 3 * 16 * 4  # the bytes of a key and a value, in three heads
    assert sorted(each["own"] for each in ranks) == [50 * token, 51 * token, 51 * token, 51 * token]
    assert [each["held"] - each["own"] for each in ranks] == [2 * 51 * token] * 4
    scores = [each["scores"] for each in ranks]
    assert sum(scores) == 203 * 204 // 2 and max(scores) < 1.06 * min(scores)  # unbalanced, it would be 7 times
    assert "The ranks match a single process" in printed

"""An op's plan is plain data that follows from the target, the operands and the options, and is kept."""

import pickle
import re
import textwrap

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import random
from tests.ops.support import H100, plan_of, planning_for
from tests.support import ROOT
from warpforth import dtypes, ops
from warpforth.ops import executor, kernels
from warpforth.ops.common.compensated_sums import CARRY_INTERVAL
from warpforth.ops.gemm.matmul import MATMUL
from warpforth.ops.plan import Operand
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.target import LARGEST_LAUNCH, Feature, Target

CPU = Target("cpu", LARGEST_LAUNCH, frozenset({Feature.VECTOR_WARPS, Feature.TILES}), multiprocessors=1)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def test_a_plan_needs_no_array_and_can_be_pickled():
    operands = {"a": Operand((2**20, 2**16), dtypes.F16), "b": Operand((2**16, 8), dtypes.F16, strides=(2, 2**17))}
    plan = MATMUL.plan(H100, operands, {"epilogue": "RELU", "out_dtype": None, "scale": None, "tf32": False})
    assert (plan.outputs[0].shape, plan.outputs[0].dtype, list(plan.copies)) == ((2**20, 8), dtypes.F16, [])
    assert [each.kernel for each in plan.launches] == ["gemm/matmul-tiles", "gemm/sum-parts"]
    assert pickle.loads(pickle.dumps(plan)) == plan


def test_the_features_of_the_target_choose_the_kernel():
    turing, a = H100._replace(features=frozenset()), zeros(64, 64, dtype=np.float16)
    chosen = [plan_of(target, ops.matmul, a, a).launches[0].kernel for target in (H100, CPU, turing)]
    assert chosen == ["gemm/matmul-tiles", "gemm/matmul-tiles", "gemm/matmul-scalar"]


def test_more_multiprocessors_get_more_splits():
    q, k = zeros(1, 1, 1, 8), zeros(1, 1, 2**16, 8)
    for multiprocessors in 4, 100:
        plan = plan_of(H100._replace(multiprocessors=multiprocessors), ops.attention, q, k, k)
        assert plan.launches[0].arguments["SPLITS"] == 2 * multiprocessors


@pytest.mark.parametrize(
    ("operation", "args"),
    [
        (ops.attention, [zeros(1, 4, 256, 128, dtype=np.float16)] * 3),
        (ops.batch_norm, [zeros(512, 2, 64), zeros(2), zeros(2)]),
        (ops.conv2d, [zeros(1, 1, 64, 64), zeros(64, 1, 3, 3)]),
        (ops.linear, [zeros(8), zeros(64, 8)]),
        (ops.matmul, [zeros(256, 256, dtype=np.float16)] * 2),
        (ops.reduce, [zeros(2**16, 2), "sum", 0]),
    ],
)
def test_a_plan_for_the_cpu_does_not_depend_on_its_threads(operation, args):
    assert plan_of(CPU, operation, *args) == plan_of(CPU._replace(multiprocessors=192), operation, *args)


def test_run_time_scalars_share_a_plan():
    x = random(1, 1, 3, 8)
    with planning_for(H100, launches=False) as plans:
        for value in 0.5, 0.25, 0, np.float32(2):
            ops.rmsnorm(x, x[0, 0, 0], value)
            ops.attention(x, x, x, scale=value)
    assert len(plans) == 2


def test_a_decoding_loop_makes_few_plans():
    q, cache = zeros(1, 4, 1, 8), zeros(1, 1, 1000, 8)
    with planning_for(H100, launches=False) as plans:
        for length in range(1, 1001):
            ops.attention(q, cache, cache, kv_len=length)
    assert len(plans) <= 8


@pytest.mark.parametrize("target", [H100, CPU], ids=["gpu", "cpu"])
@pytest.mark.parametrize("threshold", [512, 8192, 131_072])
def test_a_length_gets_the_kernel_that_a_cache_of_that_length_would(target, threshold):
    def choices(capacity, **options):
        q, cache = zeros(1, 1, 128, 8, dtype=np.float16), zeros(1, 1, capacity, 8, dtype=np.float16)
        launch = plan_of(target, ops.attention, q, cache, cache, tile_q=128, **options).launches[0]
        return launch.defines, launch.arguments["OUT"].shape

    for length in range(threshold - 1, threshold + 3):
        for splits in None, 1:
            assert choices(140_000, kv_len=length, kv_splits=splits) == choices(length, kv_splits=splits)


def test_a_kept_plan_still_checks_what_varies_between_calls():
    memory, cache = random(3, 4, 4), zeros(1, 1, 5, 4)
    ops.matmul(memory[0], memory[1], out=memory[2])
    with pytest.raises(wf.ArgumentError, match="`out` overlaps `b`"):
        ops.matmul(memory[0], memory[1], out=memory[1])
    ops.attention(cache, cache, cache, kv_len=5)
    with pytest.raises(wf.ArgumentError, match="`kv_len` must be an integer from 0 to 5, not 6"):
        ops.attention(cache, cache, cache, kv_len=6)
    ops.reduce(memory, "sum", 1)
    for equal_to_one in True, 1.0:
        with pytest.raises(wf.ArgumentError, match="`axis` must be an integer from -3 to 2"):
            ops.reduce(memory, "sum", equal_to_one)


def test_the_plans_that_are_kept_are_bounded(monkeypatch):
    monkeypatch.setattr(executor, "_plans", BoundedTable(4))
    for rows in range(10):
        ops.softmax(zeros(rows, 0))
    assert len(executor._plans) == 4


def test_planning_has_the_carry_interval_that_the_kernels_have():
    out = np.zeros(1, np.int64)
    library = kernels.FOLDER / "common/compensated-sums.forth"
    wf.compile(f'\\! kernel k\n\\! include "{library}"\n\\! param OUT i64[1]\nCARRY-INTERVAL OUT !')(out)
    assert out[0] == CARRY_INTERVAL


def test_the_op_that_the_manual_adds(device, tmp_path, monkeypatch):
    section = (ROOT / "docs/architecture.md").read_text().partition("## Adding an op")[2]
    forth, python = (
        textwrap.dedent(re.search(f"```{language}\n(.*?) *```", section, re.DOTALL)[1])
        for language in ("forth", "python")
    )
    (tmp_path / "pointwise").mkdir()
    (tmp_path / "pointwise/clamp.forth").write_text(forth)
    monkeypatch.setattr(kernels, "FOLDER", tmp_path)
    module, x = {}, random(3, 50)
    exec(python, module)
    np.testing.assert_array_equal(module["clamp"](x, 0.5, device=device), x.clip(-0.5, 0.5))

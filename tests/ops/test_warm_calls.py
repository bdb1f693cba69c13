"""What an op costs once its plan is kept, and once its kernels are in the compile cache."""

import functools
import sys

import numpy as np
import pytest

import warpforth as wf
from benchmarks.harness import python_calls
from tests import standin
from tests.ops.calls import CALLS
from tests.support import python
from warpforth import ops

# The ops whose calls in the table are one launch, with no scratch to allocate and nothing to wait for.
ONE_LAUNCH = sorted(
    CALLS.keys()
    - {"attention", "attention_packed", "batch_norm", "cross_entropy", "cumsum", "matmul", "reduce", "spmv"}
)


@pytest.fixture(autouse=True)
def _without_torch_compile(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)


def most_calls(op, *arrays):
    call = functools.partial(op, *arrays, out=op(*arrays))
    call()
    return max(len(python_calls(call)) for _ in range(40))


@pytest.mark.parametrize("name", ONE_LAUNCH)
def test_an_op_on_device_arrays_makes_at_most_25_python_calls(device, name):
    op, make = CALLS[name]
    assert most_calls(op, *(wf.to_device(each, device) for each in make(0))) <= 25


def test_a_decoding_step_of_attention_makes_at_most_25_python_calls(device):
    q, k, v = (wf.to_device(each, device) for each in CALLS["attention"][1](0)[:3])
    assert most_calls(functools.partial(ops.attention, kv_len=7), q, k, v) <= 25


def test_rmsnorm_of_numpy_arrays_makes_at_most_25_python_calls():
    assert most_calls(ops.rmsnorm, *CALLS["rmsnorm"][1](0)) <= 25


@pytest.mark.torch
def test_rmsnorm_of_tensors_makes_at_most_30_python_calls():
    torch = pytest.importorskip("torch")
    assert most_calls(ops.rmsnorm, *map(torch.from_numpy, CALLS["rmsnorm"][1](0))) <= 30


@pytest.mark.standin
def test_an_op_records_no_event():
    x, weight = (wf.to_device(each, "cuda") for each in CALLS["rmsnorm"][1](0))
    ops.rmsnorm(x, weight, out=x)
    with standin.driver_calls() as calls:
        ops.rmsnorm(x, weight, out=x)
    assert (calls["cuLaunchKernelEx"], calls["cuEventRecord"]) == (1, 0)


def test_a_kept_plan_holds_no_array():
    x = np.ones((3, 4), np.float32)
    references = sys.getrefcount(x)
    ops.softmax(x, out=x)
    assert sys.getrefcount(x) == references


def test_a_second_process_runs_attention_without_the_compiler(device, tmp_path):
    code = f"""if True:
        import sys, numpy as np
        from warpforth import ops
        x = np.full((1, 1, 1, 4), 3, np.float32)
        print(ops.attention(x, x, x, device="{device}").sum())
        for stage in "frontend.program.checker", "lowering", "backends.llvm.text":
            print(f"warpforth.{{stage}}" in sys.modules)
    """
    first, second = (python(code, WARPFORTH_CACHE=str(tmp_path)).stdout.split() for _ in range(2))
    assert (first, second) == (["12.0", *["True"] * 3], ["12.0", *["False"] * 3])

import os
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpforth as wf
from tests.support import ROOT, WITHOUT_DRIVER, python

AXPY = """\\! kernel axpy
\\! param X f64[8]
\\! param Y f64[8]
\\! param SCALE-BY f64
\\! param N i64
\\! grid N 3 + 4 /
\\! block 4
GLOBAL-ID N < IF  GLOBAL-ID CELLS { at }  at X + F@ SCALE-BY F* at Y + F@ F+  at Y + F!  THEN"""


def arguments(**changes):
    return {"X": np.arange(8.0), "Y": np.ones(8), "SCALE-BY": 2.0, "N": 8} | changes


def read_only(array):
    array.flags.writeable = False
    return array


def test_the_ways_to_call(device):
    kernel, x, y = wf.compile(AXPY), read_only(np.arange(8.0)), np.zeros((2, 4))
    kernel(x, y, 1.0, 8, device=device)
    kernel(x, y=y, scale_by=10, n=np.int32(8), device=device)
    kernel[1, (8, 1)](x, y, np.float32(100), 8, device=device)
    result = kernel.launch({"x": x, "Y": y, "Scale-By": 1000.0, "N": 5}, device=device)
    assert y.ravel().tolist() == [0, 1111, 2222, 3333, 4444, 555, 666, 777]
    assert (result.grid, result.block) == ((2, 1, 1), (4, 1, 1))
    assert result.device == {"cpu": "cpu", "cuda": "cuda:0"}[device]
    assert kernel.stats.launches == 4
    assert kernel.stats.cache_hits >= 2
    assert kernel.stats.total_seconds >= result.seconds > 0


def test_an_empty_grid_does_nothing(launch):
    args = arguments()
    assert launch(AXPY, args, grid=(4, 0)).seconds == 0
    assert args["Y"].tolist() == [1] * 8


def test_a_longer_array_keeps_its_tail(launch):
    args = arguments(Y=np.ones(10))
    launch(AXPY, args)
    assert args["Y"].tolist() == [*range(1, 17, 2), 1, 1]


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"X": np.zeros(8, np.float32)}, "`X` is f64[8], but the array holds float32"),
        ({"X": np.zeros(8, ">f8")}, "holds >f8"),
        ({"X": np.zeros(7)}, "only 7 elements"),
        ({"X": np.zeros(16)[::2]}, "not contiguous"),
        ({"X": np.zeros((2, 4)).T}, "not contiguous"),
        ({"X": np.zeros(65, np.uint8)[1:].view(np.float64)}, "multiple of 8"),
        ({"X": [0.0] * 8}, "type list"),
        ({"Y": read_only(np.zeros(8))}, "`Y` is f64[8], but the array is read-only"),
        ({"N": 8.0}, "`N` is a scalar i64, but was given the float 8.0"),
        ({"N": np.timedelta64(1)}, "the timedelta64"),
        ({"N": 2**63}, "outside"),
        ({"N": np.zeros(1, np.int64)}, "an array"),
        ({"SCALE-BY": 2**53 + 1}, "exactly"),
        ({"SCALE": 1.0}, "did you mean `SCALE-BY`"),
        ({"n": 1}, "`N` is given twice"),
        ({"N": -9}, "the grid is -1x1x1"),
    ],
)
def test_wrong_arguments(changes, text):
    with pytest.raises(wf.ArgumentError, match=re.escape(text)):
        wf.compile(AXPY).launch(arguments(**changes))


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"block": 1025}, "x must be from 1 to 1,024"),
        ({"block": (32, 33)}, "1,056 threads"),
        ({"block": (1, 1, 65)}, "z must be from 1 to 64"),
        ({"block": 0}, "from 1"),
        ({"grid": (1, 65536)}, "y must be from 0 to 65,535"),
        ({"grid": 2.0}, "one to three integers"),
        ({"grid": (1, 1, 1, 1)}, "one to three integers"),
        ({"grid": "2"}, "one to three integers"),
        ({"timeout": -1}, "above 0"),
        ({"stream": "fast"}, "stream"),
    ],
)
def test_impossible_launches(launch, options, text):
    args = arguments()
    with pytest.raises(wf.ArgumentError, match=text):
        launch(AXPY, args, **options)
    assert args["Y"].tolist() == [1] * 8


def test_missing_and_surplus_arguments():
    kernel = wf.compile(AXPY)
    with pytest.raises(wf.ArgumentError, match="missing `Y`, `N`"):
        kernel(np.zeros(8), scale_by=1.0)
    with pytest.raises(wf.ArgumentError, match="given 5 arguments"):
        kernel(1, 2, 3, 4, 5)


def test_the_header_decides_what_may_be_overridden():
    kernel = wf.compile("\\! kernel k\n\\! param N i64\n\\! grid 12 N 2 - / 3 /\n\\! block N 2 fixed\n")
    assert kernel[None, (3, 2, 1)](3).grid == (4, 1, 1)
    with pytest.raises(wf.ArgumentError, match="fixed at 3x2x1"):
        kernel[1, 6](3)
    with pytest.raises(wf.ArgumentError, match="`grid 12 N 2 - / 3 /` divides by zero"):
        kernel(2)


def test_a_param_may_have_an_options_name():
    out = np.zeros(1, np.int64)
    wf.compile("\\! kernel k\n\\! param SELF i64[1]\n\\! param BLOCK i64\nBLOCK SELF !")[1, 1](self=out, block=7)
    assert out[0] == 7


def test_threads_launch_one_kernel_at_once(device):
    kernel = wf.compile(AXPY)

    def work(scale):
        args = arguments(**{"SCALE-BY": scale})
        kernel.launch(args, device=device)
        return args["Y"][1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(40))) == list(range(1, 41))


def test_a_forked_child_runs_on_the_cpu():
    done = python(r"""
import os, numpy as np, warpforth as wf
kernel = wf.compile("\\! kernel k\n\\! param A i64[4]\n\\! param N i64\n\\! grid 4\nN 0 DO I BID-X CELLS A + ! LOOP")
a = np.zeros(4, np.int64)
kernel(a, 5)
if os.fork() == 0:
    kernel(a, 8, timeout=30)
    print(a.tolist(), flush=True)
    os._exit(0)
os.wait()
""")
    assert done.stdout == "[7, 7, 7, 7]\n", done.stderr


def test_without_a_driver_auto_is_the_cpu_and_cuda_is_an_error():
    done = python(
        WITHOUT_DRIVER
        + "import warpforth as wf; k = wf.compile('\\\\! kernel k'); print(k().device); k(device='cuda')",
        WARPFORTH_DEVICE="",
    )
    assert done.stdout == "cpu\n"
    assert "DeviceError: no NVIDIA driver was found" in done.stderr


def test_compiling_never_touches_the_driver():
    done = python(
        "import sys, warpforth as wf; wf.load('examples/attention.forth').ptx();"
        "print([n for n in sys.modules if n.startswith(('cuda.bindings', 'numpy')) or '.devices.cuda' in n])"
    )
    assert done.stdout == "[]\n", done.stderr


def test_bad_calls_to_the_entry_points(tmp_path):
    with pytest.raises(wf.ArgumentError, match=r"absent\.forth: No such file"):
        wf.load(tmp_path / "absent.forth")
    with pytest.raises(wf.ArgumentError, match=r"warpforth\.load"):
        wf.compile(tmp_path)
    with pytest.raises(wf.ArgumentError, match="unknown device 'gpu'"):
        wf.compile(AXPY).launch(arguments(), device="gpu")


def test_a_kernel_can_be_sent_to_another_process():
    kernel = wf.compile(AXPY, fma=False)
    assert pickle.loads(pickle.dumps(kernel)).ptx() == kernel.ptx()


def test_every_public_attribute_is_in_the_manual():
    manual = "".join((ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("python", "arrays"))
    spans = " ".join(re.findall(r"`([^`\n]+)`", manual)) + " ".join(re.findall(r"```.*?```", manual, re.S))
    kernel = wf.compile("\\! kernel k\n\\! param N i64")
    with wf.record() as recording:
        result = kernel(1)
    values = [kernel, kernel.params[0], kernel.stats, result, recording, wf.empty(1), wf.KernelFault("", "")]
    names = {name for value in values for name in dir(value) if not name.startswith("_")} - set(dir(Exception))
    assert names - set(re.findall(r"\w+", spans)) == set()


def test_an_llvm_that_is_too_old_is_refused_before_it_is_used(monkeypatch):
    monkeypatch.setattr("llvmlite.binding.llvm_version_info", (20, 1, 8))
    kernel = wf.compile("\\! kernel k")
    for use in (kernel, kernel.ptx, kernel.llvm):
        with pytest.raises(wf.ToolError, match=r"has LLVM 20, .* `pip install 'llvmlite>=0\.48'`"):
            use()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_forked_child_finds_a_kernels_lock_free():
    done = python("""
import os, signal, warpforth as wf
kernel = wf.compile("\\\\! kernel k")
kernel.stats._lock.acquire()  # as a thread that is launching would
if os.fork() == 0:
    signal.alarm(30)
    os._exit(kernel(device="cpu").device != "cpu")
print(os.wait()[1])
""")
    assert done.stdout == "0\n", done.stderr

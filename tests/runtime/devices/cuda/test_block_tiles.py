"""A kernel with roles through every way to launch it: its variants, its tensor maps and its traps."""

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.support import python
from warpforth.runtime import cache, devices
from warpforth.runtime.devices.cuda import ptx_files

# Each block copies the top left of X to its matrix of OUT.
COPY = r"""\! kernel copy
\! precision f32
\! param X f32[M,N] strided
\! param OUT f32[BLOCKS,16,16]
\! param M i32
\! param N i32
\! param BLOCKS i32
\! role READER 2
\! role LOADER 1
\! pipe RING 1 LOADER READER
\! panel P f32[16,16] paired
\! grid BLOCKS
LOADER IF  RING RESERVE { stage }  0 0 stage P X[]LOAD  stage SEND  EXIT  THEN
RING RECEIVE  TID-X 16 /MOD { stage column row }
row column stage P PANEL@  BID-X row column OUT[]!  stage RELEASE"""

RELAY = r"""\! kernel relay
\! precision f32
\! param OUT f32[256]
\! scratch BETWEEN f32[16,16]
\! role ALL 2
\! pipe RING 1 ALL ALL
\! panel P f32[16,16]
\! grid 1
TID-X 16 /MOD { column row }
TID-X OUT[]@ 1.0 F+ row column BETWEEN[]!  BARRIER
RING RESERVE { sent }  0 0 sent P BETWEEN[]LOAD  sent SEND
RING RECEIVE { stage }  column row stage P PANEL@ TID-X OUT[]!  stage RELEASE"""

# The loader sends SENT stages and the reader waits for WANTED, each of which holds its number.
COUNTING = r"""\! kernel counting
\! precision f32
\! param OUT i64[1]
\! param SENT i64
\! param WANTED i64
\! role LOADER 1
\! role READER 1
\! pipe RING 2 LOADER READER
\! panel P f32[16,16]
\! grid 1 1 2
LOADER IF
  SENT BID-Z * 0 +DO  RING RESERVE { sent }
    2 0 DO  J S>F  TID-X 16 / I 8 * +  TID-X 16 MOD  sent P PANEL!  LOOP
  sent SEND  LOOP
ELSE
  WANTED BID-Z * 0 +DO  RING RECEIVE { stage }
    0 0 stage P PANEL@ F>S 0 OUT[]!  stage RELEASE
    I 6 <  TID-X 133 <> OR ASSERT
  LOOP
THEN"""


def matrix(seed, shape=(16, 16)):
    return np.random.default_rng(seed).random(shape, np.float32)


def zeros(blocks=2):
    return wf.to_device(np.zeros((blocks, 16, 16), np.float32), "cuda")


@pytest.fixture(scope="module")
def copy():
    return wf.compile(COPY)


def aligned(shape, offset=0):
    room = np.zeros(np.prod(shape) + 8, np.float32)
    return room[-room.ctypes.data % 16 // 4 + offset :][: np.prod(shape)].reshape(shape)


@pytest.mark.parametrize(
    ("x", "blocks", "way"),
    [
        (aligned((20, 24)), 2, "multicast"),
        (aligned((20, 24)), 3, "cp.async.bulk"),
        (aligned((20, 24))[:, :21], 1, "cp.async.bulk"),
        (aligned((20, 24), offset=1), 2, "cp.async.ca"),
        (aligned((20, 22)), 2, "cp.async.ca"),
        (aligned((20, 24))[::-1], 2, "cp.async.ca"),
        (aligned((0, 24)), 2, "cp.async.ca"),
        (np.lib.stride_tricks.as_strided(aligned((4,)), (2**30 + 1, 4), (16, 4)), 2, "cp.async.ca"),
        (np.lib.stride_tricks.as_strided(aligned((4,)), (2, 4), (2**40, 4)), 2, "cp.async.ca"),
    ],
    ids=range(9),
)
def test_the_arrays_and_the_grid_choose_how_a_panel_is_filled(copy, x, blocks, way):
    ptx = copy.ptx("sm_90", {"X": x, "OUT": np.zeros((blocks, 16, 16), np.float32)})
    assert next(each for each in ("multicast", "cp.async.bulk", "cp.async.ca") if each in ptx) == way
    assert (".reqnctapercluster 2" in ptx) == (way == "multicast")


@pytest.mark.standin
def test_a_map_is_encoded_once_for_each_array(copy):
    first, second = (wf.to_device(matrix(seed), "cuda") for seed in (1, 2))
    encodings = []
    for x in (first, second, first, second):
        with standin.driver_calls() as calls:
            copy(x, out := zeros())
        encodings.append(calls["cuTensorMapEncodeTiled"])
        np.testing.assert_array_equal(out.numpy(), [x.numpy()] * 2)
    assert encodings == [1, 1, 0, 0]


def test_a_recording_keeps_its_maps(cuda, copy):
    x, out, relayed = wf.to_device(matrix(1), cuda), zeros(), wf.to_device(np.arange(256, dtype=np.float32), cuda)
    relay = wf.compile(RELAY)
    with wf.record() as recording:
        copy(x, out)
        relay(relayed)
    x.copy_from(matrix(2))
    recording.replay()
    np.testing.assert_array_equal(out.numpy(), [matrix(2)] * 2)
    np.testing.assert_array_equal(relayed.numpy(), np.arange(256) + 2)


@pytest.mark.standin
def test_a_first_launch_may_be_captured():
    x, out, relayed = wf.to_device(matrix(1), "cuda"), zeros(), wf.to_device(np.arange(256, dtype=np.float32), "cuda")
    with standin.capturing() as capture:
        wf.compile(COPY)(x, out, stream=capture.stream)
        wf.compile(RELAY)(relayed, stream=capture.stream)
    capture.replay()
    np.testing.assert_array_equal(out.numpy(), [matrix(1)] * 2)
    np.testing.assert_array_equal(relayed.numpy(), np.arange(256).reshape(16, 16).T.ravel() + 1)


def test_its_code_comes_back_from_the_compile_cache(cuda, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE", str(tmp_path))
    for hits in (0, 1):
        cache.forget_recent()
        (kernel := wf.compile(COPY))(matrix(hits), out := np.zeros((2, 16, 16), np.float32), device=cuda)
        assert kernel.stats.cache_hits == hits
        np.testing.assert_array_equal(out, [matrix(hits)] * 2)


@pytest.mark.sweep
def test_a_tuned_kernel_has_the_maps_of_its_best_combination(cuda, tmp_path):
    source = COPY.replace("\\! pipe RING 1", "\\! const STAGES 1\n\\! pipe RING STAGES")
    (path := tmp_path / "copy.forth").write_text(source)
    x, out = wf.to_device(matrix(1), cuda), zeros()
    wf.autotune(path, {"STAGES": [1, 2]}, key=["M"], progress=False)(x, out)
    np.testing.assert_array_equal(out.numpy(), [matrix(1)] * 2)


def test_a_role_may_print(cuda, capfd):
    source = COPY.replace("LOADER IF ", "LOADER IF  TID-X 300 = IF  N .  THEN ")
    wf.compile(source)(matrix(1, (16, 20)), np.zeros((1, 16, 16), np.float32), device=cuda)
    assert "(300,0,0)" in (printed := capfd.readouterr().out.replace(" ", "")) and printed.endswith("20\n")


def test_a_ptx_file_runs_unless_it_takes_maps(cuda, copy):
    gpu, args = devices.choose(cuda), [np.zeros(1, np.int64), np.array(5), np.array(5)]
    ptx_files.launch(wf.compile(COUNTING).ptx(), "counting", args, (1, 1, 2), (256, 1, 1), gpu, None)
    assert args[0] == 4
    with pytest.raises(wf.ArgumentError, match=r"`copy` takes tensor maps.*run its \.forth file"):
        ptx_files.launch(copy.ptx("sm_90"), "copy", args, (1, 1, 1), (384, 1, 1), gpu, None)


@pytest.mark.parametrize("limit", ["soon", "-1", "nan", "inf"])
def test_the_limit_on_a_wait_is_a_number_of_seconds(cuda, limit, monkeypatch):
    monkeypatch.setenv("WARPFORTH_WAIT_LIMIT", limit)
    with pytest.raises(wf.ArgumentError, match=f"WARPFORTH_WAIT_LIMIT is '{limit}', and must be a number of seconds"):
        wf.compile(COUNTING)(np.zeros(1, np.int64), 1, 1, device=cuda)


def faults_of(sent, wanted, **environment):
    """What a launch that nothing waits for, and then another, raise in a process of their own."""
    code = f"""
import numpy as np, warpforth as wf
kernel, out = wf.compile({COUNTING!r}), wf.to_device(np.zeros(1, np.int64), "cuda")
try:
    kernel(out, {sent}, {wanted}).seconds
except wf.KernelFault as fault:
    print(fault.code, fault.line, fault.column, fault.block, fault.thread[0] // 128, fault.message)
try:
    kernel(out, 0, 0)
except wf.DeviceError as error:
    print(error)"""
    done = python(code, WARPFORTH_WAIT_LIMIT="0.25", **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("architecture", ["90", "80"])
@pytest.mark.parametrize(
    ("sent", "wanted", "place", "message"),
    [
        (3, 4, "deadlock 16 30 (0, 0, 1) 1", "`RECEIVE` waited over 0.25 s for stage 3 of `RING`"),
        (9, 5, "deadlock 12 28 (0, 0, 1) 0", "`RESERVE` waited over 0.25 s for stage 7 of `RING`"),
        (8, 8, "assertion 18 28 (0, 0, 1) 1", "`ASSERT` was given a false flag"),
    ],
    ids=["receive", "reserve", "assert"],
)
def test_a_trap_is_reported_with_its_place(cuda, architecture, sent, wanted, place, message):
    fault, later = faults_of(sent, wanted, STANDIN_ARCH=architecture)
    assert fault == f"{place} {message}"
    assert f"at <source>:{':'.join(place.split()[1:3])}, where {message}" in later and "restart the process" in later


@pytest.mark.standin
def test_it_runs_on_a_later_card():
    code = f"""
import numpy as np, warpforth as wf
x, out = np.arange(320, dtype=np.float32).reshape(16, 20), np.zeros((2, 16, 16), np.float32)
for view in (x, x[:, 1:]):
    wf.compile({COPY!r})(view, out, device="cuda")
    print((out == view[:, :16]).all())"""
    done = python(code, STANDIN_ARCH="120")
    assert done.stdout.split() == ["True"] * 2, done.stderr

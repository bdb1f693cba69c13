import asyncio
import copy
import gc
import pickle
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import warpforth as wf
from tests.support import python
from warpforth import ops

AFFINE = """\\! kernel affine
\\! param X i64[N]
\\! param N i64
\\! param A i64
\\! param B i64
\\! grid N 63 + 64 /
\\! block 64
GLOBAL-ID { i }  i N < IF  i CELLS X + DUP @ A * B + SWAP !  THEN
"""
POKE = "\\! kernel poke\n\\! param X i64[4]\n\\! param AT i64[1]\n7  AT @ CELLS X + !"
SPIN = "\\! kernel spin\n\\! param GO i64[1]\nGO @ IF BEGIN 0 UNTIL THEN"


@pytest.fixture(scope="module")
def affine():
    return wf.compile(AFFINE)


@pytest.mark.parametrize("resident", [False, True])
def test_a_replay_repeats_the_launches_in_order(affine, device, resident):
    expected = np.arange(100_000)
    x = wf.to_device(expected, device) if resident else expected.copy()
    with wf.record() as recording:
        affine(X=x, A=2, B=1, device=device)
        affine(X=x, A=3, B=-5, device=device)
        affine(X=x, A=0, B=0, grid=0, device=device)
    recording.replay()
    recording.replay(timeout=60)
    for _ in range(3):
        expected = (expected * 2 + 1) * 3 - 5
    assert np.array_equal(x.numpy() if resident else x, expected)
    assert len(recording) == 3


def test_a_replay_crosses_devices_and_prints(affine, cuda, capfd):
    x, show = np.ones(1, np.int64), wf.compile("\\! kernel show\n\\! param X i64[1]\nX @ .")
    with wf.record() as recording:
        affine(X=x, A=2, B=0, device=cuda)
        affine(X=x, A=1, B=1, device="cpu")
        show(x, device="cpu")
    capfd.readouterr()
    recording.replay()
    assert capfd.readouterr().out.split()[-1] == "7"


def test_a_replay_reads_what_the_arrays_hold_now():
    a, b, total = (np.ones(5, np.float32) for _ in range(3))
    with wf.record() as recording:
        ops.residual_add(a, b, out=total)
    a[:] = range(5)
    recording.replay()
    assert total.tolist() == [1, 2, 3, 4, 5]


def test_a_fault_names_its_launch_and_stops_the_rest(affine):
    x, at, count = np.zeros(4, np.int64), np.zeros(1, np.int64), np.zeros(1, np.int64)
    with wf.record() as recording:
        affine(X=count, A=1, B=1)
        wf.compile(POKE)(x, at)
        affine(X=count, A=1, B=100)
    at[0] = 9
    with pytest.raises(wf.KernelFault) as caught:
        recording.replay()
    assert (caught.value.array, caught.value.index, caught.value.line, count[0]) == ("X", 9, 4, 102)
    at[0] = 3
    recording.replay()
    assert (x.tolist(), count[0]) == ([7, 0, 0, 7], 203)


def test_a_timeout_stops_a_replay():
    go = np.zeros(1, np.int64)
    with wf.record() as recording:
        wf.compile(SPIN)(go)
    go[0] = 1
    with pytest.raises(wf.KernelFault) as caught:
        recording.replay(timeout=0.05)
    assert caught.value.code == "timeout"


def test_a_timeout_in_a_later_stretch_quotes_the_callers_figure(monkeypatch):
    go = np.zeros(1, np.int64)
    with wf.record() as recording:
        wf.compile("\\! kernel show\n1 .")()
        wf.compile(SPIN)(go)
    go[0] = 1
    monkeypatch.setattr("warpforth.runtime.replay.time", SimpleNamespace(perf_counter=iter([0, 59.99]).__next__))
    with pytest.raises(wf.KernelFault, match="after 60 s") as caught:
        recording.replay(timeout=60)
    assert caught.value.message.endswith("after 60 s") and caught.value.line == 3


def test_a_recording_holds_its_streams_object(affine, cuda):
    class Stream:
        ptr = 0

    stream = Stream()
    alive = weakref.ref(stream)
    with wf.record() as recording:
        affine(X=np.zeros(1, np.int64), A=1, B=1, device=cuda, stream=stream)
    del stream
    assert alive() is not None and len(recording) == 1


def test_a_timeout_counts_launches_that_run_one_by_one(monkeypatch):
    x, show = np.zeros(1, np.int64), wf.compile("\\! kernel show\n\\! param X i64[1]\nX @ 1+ DUP . X !")
    with wf.record() as recording:
        for _ in range(5):
            show(x, device="cpu")
    x[0] = 0
    monkeypatch.setattr("warpforth.runtime.replay.time", SimpleNamespace(perf_counter=lambda: 100 * int(x[0])))
    with pytest.raises(wf.KernelFault, match="launches to run after 250 s") as caught:
        recording.replay(timeout=250)
    assert (caught.value.code, x[0]) == ("timeout", 3)


@pytest.mark.standin
def test_a_fault_on_a_gpu_names_the_recordings_kernels():
    done = python(f"""
import numpy as np, warpforth as wf
x, at = wf.to_device(np.zeros(4, np.int64), "cuda"), wf.to_device(np.zeros(1, np.int64), "cuda")
affine, poke = wf.compile({AFFINE!r}), wf.compile({POKE!r})
with wf.record() as recording:
    poke(x, at)
    affine(X=at, A=1, B=2**40).seconds  # or it might be named first, as still running
try:
    recording.replay(timeout=60)
except wf.WarpForthError as error:
    print(error)
""")
    # In either order, since the first launch may or may not have been seen to end.
    assert "`poke`" in done.stdout and "`affine`" in done.stdout, done.stderr


def test_recordings_nest_and_belong_to_their_thread(affine):
    x, other = np.zeros(1, np.int64), np.zeros(1, np.int64)
    with wf.record() as outer:
        with wf.record() as inner:
            affine(X=x, A=1, B=1)
        inner.replay()
        thread = threading.Thread(target=lambda: affine(X=other, A=1, B=1))
        thread.start()
        thread.join()
    outer.replay()
    assert (len(inner), len(outer), x[0], other[0]) == (1, 2, 4, 1)


def test_a_copy_of_the_context_records_neither_in_another_thread_nor_afterwards(affine):
    x = np.zeros(1, np.int64)

    async def afterwards():
        await asyncio.sleep(0)
        affine(X=x, A=1, B=10)
        affine(X=x, A=1, B=100, sanitize=True)

    async def main():
        with wf.record() as recording:
            await asyncio.to_thread(affine, X=x, A=1, B=1)
            task = asyncio.create_task(afterwards())
        await task
        return recording

    assert (len(asyncio.run(main())), x[0]) == (0, 111)


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.deepcopy])
def test_a_recording_cannot_be_duplicated(affine, duplicate):
    with wf.record() as recording:
        affine(X=np.zeros(1, np.int64), A=1, B=1)
    with pytest.raises(TypeError, match="record the launches again"):
        duplicate(recording)


def test_a_recording_holds_its_arrays_and_no_longer(affine):
    x = np.zeros(3, np.int64)
    alive = weakref.ref(x)
    with wf.record() as recording:
        affine(X=x, A=1, B=1)
    del x
    recording.replay()
    assert alive().tolist() == [2, 2, 2]
    del recording
    gc.collect()
    assert alive() is None


def test_what_a_replay_would_get_wrong_is_refused(affine):
    with wf.record() as recording:
        with pytest.raises(wf.ArgumentError, match="once its `with` block has ended"):
            recording.replay()
        with pytest.raises(wf.ArgumentError, match="sanitized launch cannot be recorded"):
            affine(X=np.zeros(1, np.int64), A=1, B=1, sanitize=True)
    recording.replay()
    assert len(recording) == 0


@pytest.mark.parametrize("source", ["array", "host", "strided"])
def test_a_replay_repeats_copies_in_their_place(affine, device, source):
    host = np.zeros(4, np.int64)[::2] if source == "strided" else np.zeros(2, np.int64)
    start, x = wf.to_device(host, device) if source == "array" else host, wf.empty(2, "i64", device)
    with wf.record() as outer:
        with wf.record() as inner:
            x.copy_from(start)
            affine(X=x, A=2, B=1, device=device)
        snapshot = wf.to_device(x, "cpu")
        inner.replay()
        affine(X=x, A=10, B=0, device=device)
    start.copy_from(np.array([3, 4])) if source == "array" else np.copyto(host, [3, 4])
    outer.replay(timeout=60)
    assert (snapshot.numpy().tolist(), x.numpy().tolist(), len(outer)) == ([7, 9], [70, 90], 3)


@pytest.mark.parametrize("read", [wf.DeviceArray.numpy, np.asarray, pickle.dumps])
def test_a_recording_refuses_to_read_an_array_once(read):
    x = wf.to_device(np.zeros(1))
    with wf.record(), pytest.raises(wf.ArgumentError, match="a replay would not read it again"):
        read(x)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"A": np.array(2)}, "`A`"),
        ({"N": np.array(1)}, "`N`"),
        ({"grid": np.array([1])}, "the grid"),
        ({"block": (np.array(64), 1)}, "the block"),
    ],
)
def test_a_recording_refuses_an_array_for_a_number(affine, changes, name):
    good = {"X": np.zeros(1, np.int64), "A": np.int64(1), "B": 1, "grid": np.int32(1)}
    affine(**good | changes)
    with wf.record():
        affine(**good)
        with pytest.raises(wf.ArgumentError, match=f"{name} is given as an array inside `record`"):
            affine(**good | changes)
    assert good["X"][0] == 2


@pytest.mark.parametrize("kind", [float, np.float64, np.float32, np.float16, np.array])
def test_a_plan_tells_the_zeros_apart(kind):
    source = "\\! kernel k\n\\! param F f64\n\\! grid F F>BITS 0< IF 2 ELSE 1 THEN\n"
    kernel, values = wf.compile(source), [0.0, -0.0, np.nan, -np.nan] * 2
    assert [kernel(kind(value)).grid[0] for value in values] == [1, 2] * 4


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"X": read_only(np.zeros(8, np.int64))}, "the kernel writes to it"),
        ({"X": np.zeros(16, np.int64)[::2]}, "not contiguous"),
        ({"X": np.zeros(8, np.float64)}, "float64"),
        ({"X": np.zeros(65, np.uint8)[1:].view(np.int64)}, "not a multiple of 8"),
        ({"N": 9}, "9"),
        ({"N": 8.0}, "float 8.0"),
        ({"A": 2**63}, "outside"),
        ({"A": "1"}, "str"),
        ({"block": 2048}, "1,024"),
        ({"timeout": 0}, "timeout"),
    ],
)
def test_a_good_launch_excuses_no_later_bad_one(affine, changes, text):
    good = {"X": np.zeros(8, np.int64), "N": 8, "A": 1, "B": 1}
    affine(**good)
    with pytest.raises(wf.ArgumentError, match=text):
        affine(**good | changes)

"""`warpforth.autotune`. No test depends on a time, but for a kernel that does a million times the work."""

import io
import pickle
import re
import runpy
import sys
import threading

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.support import ROOT, directives, python
from warpforth.harness import timing
from warpforth.harness.progress import Progress
from warpforth.runtime import cache

# Y += 2 X. WORK only takes time, and each MODE but 0 goes wrong in a way of its own.
ADD = directives(
    "kernel add",
    "type T f64",
    "const WORK 0",
    "const MODE 0",
    "const STEP 1",
    "param X T[N]",
    "param Y T[N]",
    "param N i32",
    "const CHECKED 1 MODE 1- /",
    "assert N STEP MOD 0= -- N must be a multiple of STEP",
    "grid N",
    "block 1",
) + (
    "BID-X X[]@ DUP WORK 0 ?DO FSIN LOOP 0.0 F* F+ 2.0 F*  BID-X Y[]@ F+\n"
    "MODE 2 = IF 1.0 F+ THEN\n"
    "MODE 4 = IF BEGIN N 0< UNTIL THEN\n"
    "BID-X MODE 3 = IF N 100000000 * + THEN Y[]!"
)
COPY = directives("kernel copy", "const PARTS 1", "param X f64[N]", "param Y f64[N]", "param N i32", "grid N PARTS /")
COPY += "BID-X X[]@ BID-X Y[]!"


def add(x, y):
    y += 2 * x


@pytest.fixture
def tune(tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "TRIAL", timing.Budget(0, 0, 3, 3))
    monkeypatch.setattr("warpforth.harness.tuning.search._LEAST_TIMEOUT", 30)

    def tune(space, source=ADD, **options):
        (path := tmp_path / "kernel.forth").write_text(source)
        return wf.autotune(path, space, **options)

    return tune


@pytest.fixture
def searches(capsys):
    """How many searches have ended since the last call."""
    return lambda: capsys.readouterr().err.count(": chose ")


def arrays(n=4, dtype=np.float64):
    return np.arange(n, dtype=dtype), np.ones(n, dtype)


def test_the_fastest_combination_runs_once_on_the_callers_arrays(tune, capsys):
    kernel, (x, y) = tune({"WORK": [1_000_000, 0, 0]}), arrays(2)
    assert (kernel.best, kernel.trials) == (None, [])
    assert kernel(x, y).grid == (2, 1, 1)
    assert y.tolist() == [1, 3] and kernel.best == {"WORK": 0} and kernel.stats.launches == 1
    slow, fast = kernel.trials
    assert (slow.defines, slow.error) == ({"WORK": 1_000_000}, None) and slow.seconds > fast.seconds > 0
    out, err = capsys.readouterr()
    assert (
        not out
        and "\r" not in err
        and re.search(r"tuning add on cpu: 1 of 2, WORK=1000000\n.*chose WORK=0, ", err, re.S)
    )


def test_each_value_of_the_key_and_each_type_is_tuned_once(tune, searches):
    kernel = tune({"WORK": [0]}, key=["n"])
    for args, expected in [(arrays(4), 1), (arrays(4), 0), (arrays(6), 1), (arrays(6, np.float32), 1), (arrays(4), 0)]:
        kernel(*args)
        assert searches() == expected
    kernel.launch({"X": arrays()[0], "Y": arrays()[1], "N": 4})
    kernel.launch(arrays(), sanitize=True)
    kernel(*arrays(0))
    assert searches() == 0
    assert kernel[2, 1](*arrays()).grid == (2, 1, 1) and searches() == 1


def test_a_scalar_or_an_array_may_be_the_key(tune, searches):
    source = directives("kernel k", "const C 1", "param Y f64[]", "param S f64") + "S 0 Y[]!"
    kernel = tune({"C": [1]}, source, key=("S", "Y"))
    for length, scale in [(1, 1.0), (1, 2.0), (2, 2.0), (1, 1)]:
        kernel(np.zeros(length), scale)
    assert searches() == 3


def test_bad_combinations_are_dropped_with_their_reasons(tune):
    kernel, (x, y) = tune({"MODE": [1, 2, 3, 4, 0], "STEP": [1]}, reference=add), arrays()
    with pytest.warns(wf.TuningWarning) as caught:
        kernel(x, y, timeout=0.5)
    assert y.tolist() == [1, 3, 5, 7] and kernel.best == {"MODE": 0, "STEP": 1}
    reasons = ["does not compile", "element 0 of `Y` is 2.0, not 1.0", "faults: ", "had not ended after 0.5 s"]
    for number, (reason, warning, trial) in enumerate(zip(reasons, caught, kernel.trials[:4], strict=True)):
        assert f"MODE={number + 1} STEP=1" in str(warning.message) and reason in str(warning.message)
        assert reason in trial.error and trial.seconds is None and warning.filename == __file__


def test_a_hang_is_found_with_no_timeout(tune, monkeypatch):
    monkeypatch.setattr("warpforth.harness.tuning.search._LEAST_TIMEOUT", 0.3)
    with pytest.warns(wf.TuningWarning, match="MODE=4 had not ended"):
        tune({"MODE": [4, 0]})(*arrays())


@pytest.mark.parametrize("mode", [3, pytest.param(4, marks=pytest.mark.sweep)])
def test_a_fault_or_a_hang_leaves_the_gpu_usable(tune, cuda, mode):
    kernel, (x, y) = tune({"MODE": [mode, 0]}, reference=lambda x, y: y.copy_from(y.numpy() + 2 * x)), arrays()
    y = wf.to_device(y, cuda)
    with pytest.warns(wf.TuningWarning, match=f"MODE={mode} (faults on cuda:0|had not ended)"):
        kernel(x, y, timeout=2)
    assert y.numpy().tolist() == [1, 3, 5, 7]


@pytest.mark.standin
def test_a_capture_needs_the_choice_to_be_made(tune, monkeypatch):
    monkeypatch.setattr(sys, "executable", "")  # which also leaves it with no worker
    kernel, (x, y) = tune({"WORK": [0]}), (wf.to_device(each, "cuda") for each in arrays())
    with standin.capturing() as capture, pytest.raises(wf.ArgumentError, match="once before the capture"):
        kernel(x, y, stream=capture.stream)
    with pytest.warns(wf.TuningWarning, match="ran in this process"):
        kernel(x, y)
    with standin.capturing() as capture:
        kernel(x[:2], y[:2], stream=capture.stream)
    assert y.numpy().tolist() == [1, 3, 5, 7]


def test_if_all_are_dropped_nothing_is_changed_or_remembered(tune):
    kernel, (x, y) = tune({"MODE": [2], "STEP": [1, 3]}), arrays()
    for _ in range(2):
        with pytest.raises(wf.ArgumentError, match=r"every combination:\n.*different results.*\n.*multiple of STEP"):
            kernel(x, y)
    assert y.tolist() == [1] * 4 and kernel.best is None


def test_a_wrong_call_gets_a_plain_kernels_error(tune):
    with pytest.raises(wf.ArgumentError, match=r"^`Y` is f64.N., but the array has only 3"):
        tune({"WORK": [0]}, reference=add)(np.ones(4), np.ones(3))


def test_a_reference_must_write_in_place(tune):
    with pytest.raises(wf.ArgumentError, match="must write `Y` in place"):
        tune({"WORK": [0]}, reference=lambda x, y: y + 2 * x)(*arrays())


def test_the_defaults_may_refuse_the_call(tune):
    kernel = tune({"STEP": [1], "MODE": [0, 2]}, ADD.replace("STEP 1", "STEP 3"))
    with pytest.warns(wf.TuningWarning) as caught:
        kernel(*arrays())
    assert "compared with those of STEP=1 MODE=0" in str(caught[0].message) and "MODE=2" in str(caught[1].message)


def test_a_call_that_the_best_refuses_runs_the_next_best(tune):
    kernel = tune({"STEP": [2, 3]})
    for n, step in [(6, None), (4, 2), (9, 3), (4, 2)]:
        kernel(*arrays(n))
        assert step in (None, kernel.best["STEP"])
    with pytest.raises(wf.ArgumentError, match="name its sizes in `key`"):
        kernel(*arrays(5))


def test_outputs_that_are_already_right_hide_no_skipped_work(tune):
    x = np.arange(64.0)
    with pytest.warns(wf.TuningWarning, match="PARTS=2 gives different results"):
        tune({"PARTS": [2, 1]}, COPY)(x, x.copy())


def test_copies_overlap_as_the_arguments_do(tune):
    def shift(x, y):
        assert np.shares_memory(x, y) and not np.shares_memory(x, memory)
        y[0] += 2 * x[0]
        y[1] += 2 * x[1]

    source = directives("kernel k", "const C 1", "param X f64[2]", "param Y f64[2]")
    source += "2 0 DO I X[]@ 2.0 F* I Y[]@ F+ I Y[]! LOOP"
    memory = np.ones(4)
    tune({"C": [1]}, source, reference=shift)(memory[1:3], memory[2:])
    assert memory.tolist() == [1, 1, 3, 7]


STRIDED = directives("kernel k", "const C 1", "param X f64[M,N] strided", "param Y f64[M,N] strided", "param M i32")
STRIDED += (
    directives("param N i32", "grid M", "block N") + "BID-X TID-X X[]@ C S>F F* BID-X TID-X Y[]@ F+ BID-X TID-X Y[]!"
)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("library", ["numpy", "device", pytest.param("torch", marks=pytest.mark.torch)])
def test_strided_arrays_keep_their_layouts(tune, device, library):
    def reference(x, y):
        y += x

    def parts(memory):
        return memory[:, 1::2].T if library == "torch" else memory[::-1, 1::2].T, memory[:, ::2].T

    memory = np.arange(24.0).reshape(4, 6)
    reference(*parts(expected := memory.copy()))
    if library == "torch":
        memory, device = pytest.importorskip("torch").from_numpy(memory), "cpu"
    elif library == "device":
        memory = wf.to_device(memory, device)
    with pytest.warns(wf.TuningWarning, match="C=2 gives different results"):
        tune({"C": [2, 1]}, STRIDED, reference=reference)(*parts(memory), device=device)
    assert (memory if library == "numpy" else memory.numpy()).tolist() == expected.tolist()


def test_each_set_of_optional_params_is_tuned(tune, searches):
    def reference(x, bias, y, negates):
        y[...] = (x.astype(int) + (0 if bias is None else bias)) * (-1 if negates else 1)

    params = "param X u8[N]", "param B i64[N] optional", "param Y i64[N]", "param N i32", "param NEGATES bool"
    source = directives("kernel k", "const C 1", *params, "scratch S i64[N] zeroed", "grid N")
    source += "BID-X X[]@ BID-X S[]@ + B? IF BID-X B[]@ + THEN DUP BID-X S[]! NEGATES IF NEGATE THEN BID-X Y[]!"
    kernel, y = tune({"C": [1, 2]}, source, key="NEGATES", reference=reference), np.zeros(2, np.int64)
    kernel(x=b"ab", y=y, negates=True)
    assert (y.tolist(), searches()) == ([-97, -98], 1) and kernel.best
    kernel(b"ab", np.array([1, 2]), y, True)
    assert (y.tolist(), searches()) == ([-98, -100], 1)
    kernel(b"", None, y[:0], True)
    kernel(b"cd", None, y, True)
    assert (y.tolist(), searches()) == ([-99, -100], 0)


def test_a_recording_keeps_only_the_launch(tune):
    (x, y), kernel = (wf.to_device(each) for each in arrays()), tune({"WORK": [0, 1]})
    with wf.record() as step:
        kernel(x, y)
    step.replay()
    assert len(step) == 1 and y.numpy().tolist() == [1, 5, 9, 13]


def test_threads_share_one_search(tune, searches):
    kernel, results = tune({"WORK": [0, 1]}), [arrays() for _ in range(4)]
    threads = [threading.Thread(target=kernel, args=each) for each in results]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert searches() == 1 and all(y.tolist() == [1, 3, 5, 7] for _, y in results)


def test_a_pickle_carries_the_choices(tune, searches):
    kernel = tune({"WORK": [0]}, reference=add)
    kernel(*arrays())
    cache.forget_recent()
    copy = pickle.loads(pickle.dumps(kernel))
    copy(*arrays())
    assert searches() == 1 and copy.trials == kernel.trials and isinstance(copy, wf.TunedKernel)


def test_the_cache_keeps_a_choice_for_its_source_and_space(tune, searches, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE", str(tmp_path / "cache"))
    source = ADD.replace("\\! grid", '\\! include "library.forth"\n\\! grid')
    for library, space, expected in [("1", [0], 1), ("1", [0], 0), ("1", [1], 1), ("2", [1], 1)]:
        (tmp_path / "library.forth").write_text(f": one {library} ;")
        tune({"WORK": space}, source)(*arrays())
        assert searches() == expected
    done = python(
        "import numpy as np, warpforth as wf\n"
        f"kernel = wf.autotune({str(tmp_path / 'kernel.forth')!r}, dict(WORK=[1]))\n"
        "kernel(np.ones(4), np.ones(4))\nprint(kernel.best)"
    )
    assert (done.stdout, done.stderr) == ("{'WORK': 1}\n", "")


@pytest.mark.sweep
def test_trials_print_nothing(tune, capfd):
    tune({"C": [1, 2]}, directives("kernel k", "const C 1") + "7 .", progress=False)()
    out, err = capfd.readouterr()
    assert (out.count("7"), err) == (1, "")


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({}, {}, "`space` is empty"),
        ([1], {}, "`space` is a dict of lists"),
        ({"WORK": []}, {}, "`WORK` has an empty list"),
        ({"WORK": 3}, {}, "`WORK` takes a list of values, not int"),
        ({"WORK": [None]}, {}, "the value for `WORK`"),
        ({"WORK": [1], "work": [2]}, {}, "defined twice"),
        ({"WROK": [1]}, {}, "has `WROK`, but .* it has .*`WORK`"),
        ({"N": [1]}, {}, "has `N`, .* belongs in `key`"),
        ({"WORK": [1]}, {"defines": {"work": 2}}, "`WORK` is in both"),
        ({"WORK": range(40), "STEP": range(40)}, {}, "`space` has 40 x 40 combinations, and the most is 1,000"),
        ({"WORK": range(10**12)}, {}, "`WORK` has over 1,000 values"),
        ({"WORK": [1]}, {"key": ["M"]}, "`key`: `add` has no param named `M`"),
        ({"WORK": [1]}, {"key": 3}, "`key` is a list"),
        ({"WORK": [1]}, {"reference": 3}, "`reference` is a function"),
    ],
)
def test_errors_name_their_cause(tune, space, options, message):
    with pytest.raises(wf.ArgumentError, match=message):
        tune(space, **options)


def test_progress_on_a_terminal_is_erased():
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    with Progress(terminal, "t", 2) as progress:
        progress.start({"A": "\x1b"})
    assert terminal.getvalue() == f"t: 1 of 2, A=\ufffd\r{' ' * 14}\r"


@pytest.mark.torch
def test_tensors_and_custom_operators(tune):
    import torch

    from warpforth.pytorch import custom_op

    operator = custom_op("tuning::add", kernel := tune({"WORK": [0, 1]}, reference=lambda x, y: y.add_(x, alpha=2)))
    memory = torch.arange(9, dtype=torch.float32)
    operator(memory[1:5], memory[5:])
    assert memory[5:].tolist() == [7, 10, 13, 16] and [each.error for each in kernel.trials] == [None, None]


@pytest.mark.parametrize("defines", [{}, {"TILE": 8, "ROWS": 4}])
def test_the_examples_kernel(device, defines):
    random = np.random.default_rng(1)
    a, b, c = (random.standard_normal(shape, np.float32) for shape in [(37, 19), (19, 21), (37, 21)])
    wf.load(ROOT / "examples/autotuning/matmul.forth", defines)(a, b, c, device=device)
    np.testing.assert_allclose(c, a @ b, atol=1e-5)


def test_the_examples_driver(tune, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["tune.py", "70"])
    found = runpy.run_path(str(ROOT / "examples/autotuning/tune.py"))
    np.testing.assert_allclose(found["c"], found["a"] @ found["b"], atol=1e-4)
    assert [each.error for each in found["matmul"].trials] == [None] * 6

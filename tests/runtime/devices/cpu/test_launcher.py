"""The CPU back end's interface to the rest of the runtime: generate, pickle, load and launch."""

import pickle
import pickletools
import struct
import sys

import numpy as np
import pytest

from tests.support import python
from warpforth.backends.cpu.generator import CpuGenerator
from warpforth.backends.cpu.math import libmvec
from warpforth.backends.cpu.processor import host
from warpforth.errors import KernelFault
from warpforth.frontend.program.checker import analyse
from warpforth.lowering import lower
from warpforth.runtime.describing import describe
from warpforth.runtime.devices.cpu.batches import BatchedLaunch, CpuBatch
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.launcher import NativeLauncher
from warpforth.runtime.devices.cpu.program import load
from warpforth.runtime.devices.cpu.sanitizer import schedules
from warpforth.target import LARGEST_LAUNCH, Target

TARGET = Target("cpu", LARGEST_LAUNCH, frozenset(), 1)
ONE, BLOCK = (1, 1, 1), (4, 1, 1)
HEADER = "\\! kernel k\n\\! param X i64[]\n\\! param N i32\n\\! param Y i64[]\n"
ADD = "TID-X X[]@ N +  TID-X Y[]!"


def generate(body, *, sanitize=False):
    analysis = analyse(HEADER + body)
    generator = CpuGenerator(TARGET, BLOCK, fma=True, bounds_check=True, sanitize=sanitize, processor=host())
    return generator.generate(lower(analysis), "k.forth"), analysis.source


def through_pickle(body, *, sanitize=False):
    code, source = generate(body, sanitize=sanitize)
    return load(pickle.loads(pickle.dumps(code)), source)


def packed(x, n, y):
    return struct.pack("=Qi4xQQQ", x.ctypes.data, n, y.ctypes.data, len(x), len(y))


@pytest.fixture(scope="module")
def add():
    return NativeLauncher(through_pickle(ADD), ONE, BLOCK)


def test_the_params_come_first_and_then_the_lengths(add):
    x, y = np.arange(4), np.zeros(5, np.int64)
    assert add.run(packed(x, -10, y), None) > 0
    assert y.tolist() == [-10, -9, -8, -7, 0]
    with pytest.raises(KernelFault, match="element 3 of `Y`, which has 3 elements"):
        add.run(packed(x, 0, y[:3]), None)


def test_a_batch_runs_in_order_and_blames_the_launch_that_faults(add):
    x, y, z = np.arange(4), np.zeros(4, np.int64), np.zeros(4, np.int64)
    steps = [packed(x, 1, y), packed(y, 10, z), packed(z[:2], 0, y), packed(x, 100, z)]
    with pytest.raises(KernelFault, match="element 2 of `X`, which has 2 elements"):
        CpuBatch([BatchedLaunch(add, arguments) for arguments in steps]).run(None)
    assert z.tolist() == [11, 12, 13, 14]


def test_a_warm_launch_makes_two_python_calls(add):
    x = np.arange(4)
    arguments, events = packed(x, 1, x), []
    add.run(arguments, 10)
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        add.run(arguments, 10)
    finally:
        sys.setprofile(None)
    assert events.count("call") == 2


def test_a_printing_kernel_runs_alone(capsys):
    launcher, x = NativeLauncher(through_pickle("TID-X 3 = IF N . THEN"), ONE, BLOCK), np.arange(4)
    launcher.run(packed(x, 7, x), None)
    assert capsys.readouterr().out == "k.forth:5:16: block (0, 0, 0), thread (3, 0, 0): 7\n"
    assert not launcher.can_be_batched


def test_a_site_under_thousands_of_calls_survives_pickling():
    words = "".join(f": w{n + 1} w{n} ;\n" for n in range(2000))
    program, x = through_pickle(f": w0 N 9 X[]! ;\n{words}w2000", sanitize=True), np.arange(4)
    _, [finding], _ = schedules.run(Launch(program, ONE, BLOCK, packed(x, 1, x)), [describe(x)] * 2, None, None)
    assert (finding.code, finding.line, finding.index) == ("out-of-bounds", 5, 9)
    assert finding.diagnostic.related[-1].line == 2006


def test_code_refers_to_no_graph():
    code, _ = generate(f"{ADD}  FENCE  1 X ATOMIC+ .  N N / DROP", sanitize=True)
    names = {name for _, name, _ in pickletools.genops(pickle.dumps(code)) if isinstance(name, str)}
    assert "warpforth.ir.types" in names
    assert not any(name.startswith(("warpforth.ir.nodes", "warpforth.frontend")) for name in names)


def test_code_is_stale_once_the_maths_library_has_changed(monkeypatch):
    code, _ = generate("")
    assert code.is_current()
    monkeypatch.setattr(libmvec, "functions", lambda processor: {"sin": libmvec.VectorFunction("other", 1, 2)})
    assert not code.is_current()


def test_cached_code_runs_without_the_emitter(tmp_path):
    (tmp_path / "code").write_bytes(pickle.dumps(generate(ADD)))
    script = """
import array, pickle, struct, sys
import warpforth.backends.cpu.generator
from warpforth.runtime.devices.cpu import launcher, program
x = array.array("q", range(4))
arguments = struct.pack("=5Q", x.buffer_info()[0], 5, x.buffer_info()[0], 4, 4)
launcher.NativeLauncher(program.load(*pickle.load(open(sys.argv[1], "rb"))), (1, 1, 1), (4, 1, 1)).run(arguments, None)
print(*x, any(part in name for name in sys.modules for part in ("cpu.emit", "cpu.analysis", "llvm.text")))
"""
    outputs = [python(script, tmp_path / "code", WARPFORTH_CACHE=str(tmp_path)) for _ in range(2)]
    # The first process compiles the thread pool.
    assert [done.stdout for done in outputs] == ["5 6 7 8 True\n", "5 6 7 8 False\n"], outputs[-1].stderr

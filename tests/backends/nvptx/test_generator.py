"""What the compile cache relies on: a generator's key, and code that stands alone."""

import os
import pickle
import subprocess
import sys

from warpforth.backends.nvptx import architectures, toolkit
from warpforth.backends.nvptx.generator import FileVersion, PtxGenerator, PtxModule
from warpforth.frontend.program.checker import analyse
from warpforth.lowering import for_target, lower
from warpforth.target import Feature

KEY = """
import sys
from warpforth import dtypes
from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.generator import PtxGenerator
from warpforth.ir.analysis.assumptions import Assumptions
from warpforth.ir.types import Scalar

target = architectures.target("sm_90")._replace(multiprocessors=int(sys.argv[1]))
print(PtxGenerator(target, Assumptions(counts=frozenset(Scalar(name, dtypes.I64) for name in "ABCDEF")), True))
assert not [name for name in sys.modules if "llvmlite" in name or "nvptx.emitter" in name]
"""


def generated(source):
    analysis, generator = analyse(source), PtxGenerator(architectures.target("sm_80"))
    return generator.generate(for_target(lower(analysis), generator.target, analysis.source), "k.forth")


def test_the_key_is_the_same_in_every_process_and_needs_no_llvm():
    keys = {
        subprocess.check_output([sys.executable, "-c", KEY, seed], env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "123"
    }
    (key,) = keys
    assert "'sm_90'" in key
    assert "['A', 'B', 'C', 'D', 'E', 'F']" in key


def test_an_architecture_has_its_features_and_its_shared_memory():
    turing, ampere = map(architectures.target, ("sm_75", "sm_80"))
    assert (turing.features, turing.limits.shared_bytes) == ({Feature.BLOCK_PROGRESS}, 65536)
    assert ampere.features == {Feature.BLOCK_PROGRESS, Feature.TILES, Feature.TENSOR_CORES}
    assert ampere.limits.shared_bytes == 166912


def test_code_says_what_a_launch_needs_and_pickles():
    plain = generated("\\! kernel 2d\n\\! param X i64[1]\n1 X !")
    assert (plain.entry_name, plain.dynamic_shared_bytes, plain.prints, plain.module.libdevice) == (
        "_2d",
        0,
        False,
        None,
    )
    code = generated("\\! kernel k\n\\! shared S f64[8192]\nS F@ FEXP .")
    assert (code.dynamic_shared_bytes, code.prints) == (65536, True)
    assert code.module.libdevice.path == str(toolkit.find("libdevice"))
    assert pickle.loads(pickle.dumps(code)) == code
    assert code.is_current()


def test_code_is_outdated_once_its_libdevice_changes_or_goes(tmp_path, monkeypatch):
    (library := tmp_path / "libdevice.bc").write_bytes(b"1")
    code = generated("\\! kernel k")._replace(module=PtxModule("", FileVersion.of(str(library))))
    monkeypatch.setattr(toolkit, "find", lambda name: library)
    assert code.is_current()
    library.write_bytes(b"22")
    assert not code.is_current()
    library.unlink()
    assert not code.is_current()

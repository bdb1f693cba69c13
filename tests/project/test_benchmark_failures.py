"""Each section of the benchmarks fails, and names the figure, when WarpForth has a defect that it should catch."""

import os
import re
import subprocess
import sys

import pytest

from benchmarks.sections import SECTIONS, instruction_sets
from tests.support import ROOT

# The arguments, the defect from defective/sitecustomize.py, and what the failure must say.
CASES = [
    ("pytorch --op softmax", "slow launches", r"geometric mean, speed: 0.0\dx"),
    ("pytorch --op softmax", "lost launches", "the result differs"),
    ("shapes --op softmax", "slow launches", r"all, geometric mean: \d{3}"),
    ("shapes --op softmax", "lost launches", "the result differs"),
    ("llm", "slow launches", "prefill"),
    ("stencils", "slow replays", "geometric mean, speed-up: 0.00x"),
    ("stencils", "lost launches", "differs from Numba"),
    ("cpu saxpy", "slow launches", r"saxpy, speed-up: 0.0\dx"),
    ("cpu saxpy", "lost launches", "WarpForth's saxpy"),
    ("gpu stencil", "no assumptions", "stencil, .*instructions"),
    ("strides", "no unit strides", "saxpy"),
    ("compiling", "slow optimising", "geometric mean"),
    ("variants --op softmax", "code for each shape", r"softmax, CPU: \d\d"),
    ("sanitizer matmul-naive", "slow sanitizing", r"slow-down: \d{3}"),
    ("debugger", "slow tracing", "slow-down"),
    ("scaling", "quadratic checking", r"time: \d\d"),
    ("launch", "leaking launches", "saxpy, Python calls"),
    ("second_process", "no cache", "stages loaded when cached: 3"),
    ("leaks", "leaking launches", "objects"),
    ("server", "slow checking", "median edit"),
    ("toolchain", "quadratic checking", r"`check`, 100 words, growth: \d\d"),
    ("tables", "misread tables", "is misread"),
    ("ops --op pointwise", "slow launches", "of PyTorch's speed: [01]%"),
    ("ops --op pointwise", "lost launches", "the result differs"),
]


def test_every_section_has_a_case():
    """The one that needs a GPU is tried in tests/llm/test_gpu_benchmark.py."""
    assert {arguments.split()[0] for arguments, _, _ in CASES} == set(SECTIONS) - {"llm_gpu"}


@pytest.mark.bench
@pytest.mark.parametrize(("arguments", "defect", "complaint"), CASES, ids=[f"{a}, {d}" for a, d, _ in CASES])
def test_a_defect_fails_its_section(arguments, defect, complaint):
    path = os.pathsep.join(map(str, [ROOT / "tests/project/defective", ROOT, ROOT / "lsp"]))
    command = ["-m", "benchmarks", *arguments.split(), "--small", "--rounds=1", f"--simd={instruction_sets()[0]}"]
    environment = os.environ | {"PYTHONPATH": path, "WARPFORTH_DEFECT": defect}
    done = subprocess.run([sys.executable, *command], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert re.search(rf"^FAILED {arguments.split()[0]}\b.*{complaint}", done.stdout, re.MULTILINE), done.stdout

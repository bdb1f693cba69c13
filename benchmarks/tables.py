"""Reading the largest table that `--set` takes, in each dialect, beside `np.loadtxt` on the same values."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Settings, interleaved
from benchmarks.results import Cell, Figure, Table, milliseconds
from benchmarks.workloads import WrongResult
from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.harness.data.input_files import DataFile
from warpforth.harness.elements import Data

_MOST_RATIO = 3
_MOST_ROUNDS = 3
_ROWS = 2000  # which are repeated to fill the file


class Case(NamedTuple):
    form: str  # of a value
    width: int
    dtype: DType = dtypes.F64
    delimiter: str = ","
    scale: float = 1000
    # From the text that NumPy is given, which must be in a dialect that it reads.
    respell: Callable[[str], str] = str
    encoding: str = "utf-8"


CASES = {
    "savetxt": Case("{:.18e}", 8, delimiter=" "),
    "commas": Case("{:.4f}", 4),
    "one digit on each line": Case("{:.0f}", 1, scale=9),
    "three decimals": Case("1{:.3f}", 4, scale=9),
    "long rows": Case("{:.4f}", 100_000),
    "tabs, into f32": Case("{:.6g}", 4, dtypes.F32, "\t"),
    "commas, into f16": Case("{:.2f}", 4, dtypes.F16),
    "64-bit integers": Case("{:.0f}", 4, dtypes.I64, scale=9e18),
    "integers from savetxt": Case("{:.0f}.000000e+00", 4, dtypes.I32),
    "semicolons and decimal commas": Case("{:.2f}", 4, delimiter=";", respell=lambda text: text.replace(".", ",")),
    "quoted decimal commas": Case('"{:.2f}"', 4, respell=lambda text: text.replace(".", ",")),
    "a margin, and CRLF": Case("{:.2f}", 4, respell=lambda text: "".join(f",{row},\r\n" for row in text.split())),
    "a comment on each line": Case("{:.2f}", 4, respell=lambda text: text.replace("\n", " # ok\n")),
    "UTF-16": Case("{:.2f}", 4, delimiter="\t", encoding="utf-16"),
}


def _cpu_seconds(load: Callable[[], Data]) -> float:
    start = time.process_time()
    load()
    return time.process_time() - start


def _with_peak(load: Callable[[], Data]) -> tuple[Data, int]:
    tracemalloc.start()
    try:
        return load(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(name: str, case: Case, folder: Path, settings: Settings) -> dict[str, Cell]:
    numbers = np.random.default_rng(0).random((max(1, _ROWS // case.width), case.width)) * case.scale
    text = "".join(case.delimiter.join(map(case.form.format, row)) + "\n" for row in numbers.tolist())
    repeats = (2**21 if settings.is_small else limits.FILE_BYTES) // len(case.respell(text).encode(case.encoding))
    (plain := folder / "plain.csv").write_text(text * repeats)
    (ours := folder / "ours.csv").write_text(case.respell(text) * repeats, case.encoding, newline="")
    kind = np.int64 if case.dtype == dtypes.I64 else np.float64

    def numpy() -> Data:
        return np.loadtxt(plain, kind, delimiter=case.delimiter, quotechar='"', ndmin=2)

    def warpforth() -> Data:
        return DataFile(str(ours)).table(case.dtype, None)

    (found, peak), (expected, numpys_peak) = _with_peak(warpforth), _with_peak(numpy)
    if not np.array_equal(found, expected.astype(found.dtype)):
        raise WrongResult(f"the table with {name} is misread")
    sides = {"numpy": lambda: _cpu_seconds(numpy), "ours": lambda: _cpu_seconds(warpforth)}
    times = interleaved(sides, min(settings.rounds, _MOST_ROUNDS))
    most = None if settings.is_small else _MOST_RATIO
    return {
        "table": name,
        "np.loadtxt, ms": milliseconds(times["numpy"]),
        "time": Figure(times["ours"] / times["numpy"], at_most=most),
        "np.loadtxt, MiB": Figure(numpys_peak / 2**20, "{:.0f}"),
        "memory": Figure(peak / numpys_peak, at_most=most),
    }


def run(settings: Settings) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(name, case, Path(folder), settings) for name, case in CASES.items()]
    yield Table("Processor time and peak memory, as multiples of np.loadtxt's", rows)

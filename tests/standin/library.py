"""Builds the stand-in driver's library, loads it, and calls it."""

import ctypes
import functools
import hashlib
import importlib.util
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_LIBRARY = "libcuda.so.1"
_SOURCES = Path(__file__).resolve().parent / "src"
_BUILDS = _SOURCES.parents[2] / "build" / "standin"
_FLAGS = (
    "-std=c++17",
    "-fPIC",
    "-pthread",
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    # PTX's arithmetic is written as plain C++, so C++ must wrap and round as it is told.
    "-fwrapv",
    "-frounding-math",
    "-ffp-contract=off",
    "-fno-math-errno",
)
# The folders whose code runs for every instruction. The rest build faster without optimisation.
_HOT = ("instructions", "async", "machine")


def build() -> Path:
    """Builds the library unless these sources are built already, and returns the folder that holds it."""
    import fcntl  # Windows has none, and must still be able to import this package

    header = cuda_header()
    folder = _BUILDS / _fingerprint(header)
    if not (folder / _LIBRARY).exists():
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / _LIBRARY).exists():
                _compile(header, folder)
    return folder


@functools.cache
def install() -> None:
    """Makes this process and its children use the stand-in. Call it before any call to the driver."""
    folder = _library_path().parent
    # The loader hands out the first library that it loaded under a name, and bindings ask by name.
    if load()._handle != ctypes.CDLL(_LIBRARY)._handle:
        raise RuntimeError(f"another {_LIBRARY} was loaded before the stand-in")
    others = [path for path in os.environ.get("LD_LIBRARY_PATH", "").split(":") if path and path != str(folder)]
    os.environ["LD_LIBRARY_PATH"] = ":".join([str(folder), *others])


def call(name: str, *arguments: object) -> None:
    """Calls one of the library's functions by its exported name, and raises if it gives a CUDA error."""
    if code := getattr(load(), name)(*arguments):
        error = ctypes.c_char_p()
        load().cuGetErrorName(code, ctypes.byref(error))
        raise RuntimeError(f"{name} failed with {error.value.decode() if error.value else code}")


@functools.cache
def _library_path() -> Path:
    return build() / _LIBRARY


@functools.cache
def load() -> ctypes.CDLL:
    return ctypes.CDLL(str(_library_path()))


def cuda_header() -> Path:
    """Finds NVIDIA's own cuda.h, so that the compiler checks every signature and constant against it."""
    wheels = importlib.util.find_spec("nvidia")
    for root in (wheels and wheels.submodule_search_locations) or ():
        for header in sorted(Path(root).glob("cu[0-9]*/include/cuda.h"), reverse=True):
            return header
    raise RuntimeError("the stand-in driver needs cuda.h from the nvidia-cuda-runtime package")


def _fingerprint(header: Path) -> str:
    digest = hashlib.sha256()
    for path in [Path(__file__), header, *sorted(_SOURCES.glob("*/*"))]:
        digest.update(path.name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


def _compile(header: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        # One translation unit for each folder: the standard headers cost more than the code does.
        def compile_part(part: Path) -> Path:
            unit = Path(scratch, f"{part.name}.cpp")
            unit.write_text("".join(f'#include "{path}"\n' for path in sorted(part.glob("*.cpp"))))
            level = "-O2" if part.name in _HOT else "-O0"
            _cxx(level, "-I", _SOURCES, "-isystem", header.parent, "-c", unit, "-o", unit.with_suffix(".o"))
            return unit.with_suffix(".o")

        # The slow parts go first, both to start early and so that the linker keeps their inline functions.
        parts = sorted(_SOURCES.iterdir(), key=lambda part: (*_HOT, part.name).index(part.name))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_part, parts))
        linked = Path(scratch, _LIBRARY)
        _cxx("-shared", f"-Wl,-soname,{_LIBRARY},-Bsymbolic,--no-undefined", *objects, "-o", linked)
        linked.rename(folder / _LIBRARY)


def _cxx(*arguments: str | Path) -> None:
    subprocess.run(["c++", *_FLAGS, *arguments], check=True)

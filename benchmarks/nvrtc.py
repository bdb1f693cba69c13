"""CUDA C to PTX."""

from typing import Any

from cuda.bindings import nvrtc

from benchmarks.harness import Unavailable


def _call(name: str, *args: object) -> Any:
    try:
        status, *results = getattr(nvrtc, name)(*args)
    except RuntimeError:
        raise Unavailable("NVRTC was not found: run `pip install '.[bench]'`, or install the CUDA toolkit") from None
    if status:
        raise RuntimeError(f"{name} gave {status!r}")
    return results


def version() -> str:
    return "NVRTC {}.{}".format(*_call("nvrtcVersion"))


def to_ptx(source: str, arch: str) -> str:
    (program,) = _call("nvrtcCreateProgram", source.encode(), b"peer.cu", 0, [], [])
    options = [f"--gpu-architecture={arch.replace('sm_', 'compute_')}".encode()]
    try:
        _call("nvrtcCompileProgram", program, len(options), options)
        return _text("PTX", program)
    except RuntimeError as error:
        raise RuntimeError(f"{error}:\n{_text('ProgramLog', program)}") from None
    finally:
        _call("nvrtcDestroyProgram", program)


def _text(what: str, program: object) -> str:
    text = b" " * int(_call(f"nvrtcGet{what}Size", program)[0])
    _call(f"nvrtcGet{what}", program, text)
    return text.rstrip(b"\0").decode()

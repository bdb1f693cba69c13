"""Plants the defect that WARPFORTH_DEFECT names, in each Python process that has this folder on its path."""

import functools
import os
import pkgutil
import time

_LAUNCH = "warpforth.runtime.devices.cpu.launcher:NativeLauncher.run"
_leaked = []


def _slow(seconds):
    def call(real, *args, **options):
        end = time.thread_time() + seconds(*args)  # busy, so that the processor's clock sees it too
        while time.thread_time() < end:
            pass
        return real(*args, **options)

    return call


def _leak(real, *args):
    _leaked.append([bytearray(4096)])
    return real(*args)


def _new_each_time(real, *args):
    return real(*args), object()


# What is replaced, and by a function of the real one and its arguments.
_DEFECTS = {
    "lost launches": (_LAUNCH, lambda *_: 0.0),
    "slow launches": (_LAUNCH, _slow(lambda *_: 0.02)),
    "slow replays": ("warpforth.runtime.devices.cpu.batches:CpuBatch.run", _slow(lambda *_: 0.02)),
    "leaking launches": (_LAUNCH, _leak),
    "slow optimising": ("warpforth.backends.llvm.toolchain:optimise", _slow(lambda *_: 0.5)),
    "slow checking": ("warpforth.frontend.program.checker:_FileChecker.__init__", _slow(lambda *_: 0.03)),
    "quadratic checking": (
        "warpforth.frontend.program.checker:_FileChecker.__init__",
        _slow(lambda _, __, source, *___: min((len(source.text) / 4000) ** 2, 0.5)),
    ),
    "slow sanitizing": ("warpforth.runtime.devices.cpu.sanitizer.session:Session.run", _slow(lambda *_: 0.5)),
    "slow tracing": ("warpforth.runtime.devices.cpu.traced_run:TracedRun.resume", _slow(lambda *_: 0.5)),
    "no cache": ("warpforth.runtime.cache:fetch", lambda *_: None),
    "no assumptions": (
        "warpforth.runtime.launch.checked_call:CheckedCall.assumptions",
        lambda *_, **__: pkgutil.resolve_name("warpforth.ir.analysis.assumptions:NO_ASSUMPTIONS"),
    ),
    "no unit strides": (
        "warpforth.runtime.compile.specialization:Specialization.with_unit_strides",
        lambda _, specialization, names: specialization,
    ),
    "code for each shape": ("warpforth.runtime.devices.cpu.device:CpuDevice.generator", _new_each_time),
    "misread tables": ("warpforth.harness.data.input_files:DataFile.table", lambda real, *args: real(*args) + 1),
}

_place, _replacement = _DEFECTS[os.environ["WARPFORTH_DEFECT"]]
_module, _, _path = _place.partition(":")
_class, _, _name = _path.rpartition(".")
_real = pkgutil.resolve_name(_place)
setattr(
    pkgutil.resolve_name(f"{_module}:{_class}"),
    _name,
    functools.wraps(_real)(lambda *args, **options: _replacement(_real, *args, **options)),
)

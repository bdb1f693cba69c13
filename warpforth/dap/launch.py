"""Turns the arguments of `launch` into a session."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from warpforth.dap.arguments import Arguments
from warpforth.dap.console import Console
from warpforth.dap.coordinates import path_of
from warpforth.debugger.session import Session, Settings
from warpforth.diagnostics.diagnostic import Severity, worth_showing
from warpforth.diagnostics.source import Source
from warpforth.diagnostics.source_files import has_undecoded_bytes, read_source
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checker import analyse
from warpforth.frontend.program.includes import Search, read_resolved
from warpforth.harness.inputs import InputOverride
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.limits import Dim3
from warpforth.runtime.compile.defines import as_text
from warpforth.runtime.compile.interfaces import require_good_defines
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.launch import schedule_seeds
from warpforth.runtime.launch.geometry import to_dim3
from warpforth.text import quoted

ReadSet = Callable[[str], InputOverride]  # reads `NAME=VALUES` as the command line's `--set` does


def buffers_of(arguments: Arguments) -> dict[str, str]:
    """The client's unsaved texts, by the real path of each that has one."""
    texts = arguments.object("texts")
    return {_real(path_of(name)): texts.required(name, str).removeprefix("\ufeff") for name in texts.values}


def _real(path: str) -> str:
    return os.path.realpath(path) if Path(path).is_absolute() and "\0" not in path else path


def open_session(arguments: Arguments, read_set: ReadSet, console: Console) -> Session:
    """Raises `ArgumentError` or `CompileError`. The source's diagnostics go to the console."""
    settings = Settings(
        thread=arguments.optional("thread", int) or 0,
        writer=arguments.optional("writer", str),
        problem=arguments.count("problem"),
        stops_on_entry=arguments.flag("stopOnEntry"),
        stops_at_end=arguments.flag("stopAtEnd"),
        never_stops=arguments.flag("noDebug"),
        sanitizes_at_end=arguments.optional("sanitize", bool) is None,
    )
    options = LaunchOptions(
        grid=_extents(arguments, "grid"),
        block=_extents(arguments, "block"),
        sanitize=arguments.flag("sanitize"),
        schedule_seed=_seed(arguments.values.get("scheduleSeed")),
    )
    if folder := arguments.optional("cwd", str):
        _change_folder(path_of(folder))
    sets = [read_set(_as_set(name, values)) for name, values in arguments.object("set").values.items()]
    try:
        workload = Workload.prepare(_analyse(arguments), sets, fma=arguments.flag("fma", True))
        session = Session(workload, options, settings, console)
    except CompileError as error:
        _show(error, console)
        raise
    _show(workload.kernel, console)
    return session


def _show(checked: CompileError | Kernel, console: Console) -> None:
    for diagnostic in worth_showing([each for each in checked.diagnostics if each.severity is not Severity.HINT]):
        console.diagnostic(diagnostic)


def _analyse(arguments: Arguments) -> Analysis:
    buffers = buffers_of(arguments)
    program = _program(path_of(arguments.required("program", str)), buffers)
    folders = map(path_of, arguments.list_of("includePath", str))
    search = replace(Search.through(folders), is_unsaved=buffers.__contains__)

    def read(includer: str, path: str) -> Source:
        file = search.resolve(includer, path)
        return Source(buffers[file], file) if file in buffers else read_resolved(file, path)

    defines = as_text(arguments.object("defines").values)
    analysis = analyse(program.text, program.name, defines, read, kernel=arguments.optional("kernel", str))
    require_good_defines(analysis)
    return analysis


def _program(path: str, buffers: Mapping[str, str]) -> Source:
    if (text := buffers.get(_real(path))) is not None:
        return Source(text, path)
    try:
        return read_source(str(Path(path).absolute()))
    except (OSError, ValueError) as error:
        raise ArgumentError(f"cannot read {quoted(path, 300)}: {getattr(error, 'strerror', None) or error}") from None


def _change_folder(folder: str) -> None:
    try:
        os.chdir(folder)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ArgumentError(f"cannot work in {quoted(folder, 300)}, which is `cwd`: {reason}") from None


def _extents(arguments: Arguments, name: str) -> Dim3 | None:
    given = arguments.values.get(name)
    return None if given is None else to_dim3(name, given)


def _seed(given: object) -> int | None:
    """A seed may be a string, because JavaScript's numbers cannot hold all 64 bits."""
    is_digits = isinstance(given, str) and given.isdecimal() and len(given) <= 20
    return None if given is None else schedule_seeds.checked(int(str(given)) if is_digits else given)


def _as_set(name: str, values: object) -> str:
    parts = values if isinstance(values, list) else [values]
    text = f"{name}={','.join(each if isinstance(each, str) else json.dumps(each) for each in parts)}"
    if has_undecoded_bytes(text):
        raise ArgumentError(f"the `set` for {quoted(name)} is not valid Unicode")
    return text

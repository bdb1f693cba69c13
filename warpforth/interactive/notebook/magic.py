"""The IPython extension: the `%%warpforth` magic, and tracebacks without WarpForth's own frames."""

import sys
import warnings
from collections.abc import Iterable
from types import TracebackType
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.magic import no_var_expand

from warpforth.diagnostics.colours import paint
from warpforth.diagnostics.diagnostic import Severity, worth_showing
from warpforth.diagnostics.source import Source
from warpforth.errors import ArgumentError, CompileError, KernelFault, KernelWarning, WarpForthError
from warpforth.interactive.notebook import cells, formatters
from warpforth.runtime.compile.kernel_warnings import warn
from warpforth.runtime.kernel import Kernel
from warpforth.text import clipped, listed, quoted

_TRACEBACK_METHOD = "_render_traceback_"  # IPython shows its result in place of an exception's traceback


def load(shell: Any) -> None:
    """Adds the magic and the displays to a shell. Loading it again keeps the libraries of earlier cells."""
    formatters.register(shell)
    setattr(WarpForthError, _TRACEBACK_METHOD, _callers_traceback)
    if shell.find_cell_magic("warpforth") is None:
        magic = CellMagic(shell)
        shell.events.register("pre_run_cell", magic.remember_cell)
        shell.events.register("post_run_cell", magic.forget_cell)
        shell.register_magic_function(magic.warpforth, "cell")


class CellMagic:
    """The magic of one shell, with the libraries that its cells have defined."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._libraries: dict[str, Source] = {}
        self._whole_cell = ""

    def remember_cell(self, info: Any) -> None:
        self._whole_cell = self._whole_cell or info.raw_cell  # `%%capture` runs the rest of its cell as another

    def forget_cell(self, result: object) -> None:
        self._whole_cell = ""

    @no_var_expand  # type: ignore[untyped-decorator]
    def warpforth(self, line: str, body: str) -> None:
        r"""Compiles the cell's Forth, and binds the kernel to a Python variable.

        %%warpforth NAME.. [-D NAME=VALUE].. [-I DIR].. [--no-fma]

        -D NAME=VALUE   Override a `const`, a `type` or a `hook`.
        -I DIR          Look here for an included file that is not in the current folder.
        --no-fma        Never fuse a multiply and an add.

        The `kernel` line may be left out. With several kernels, each NAME is the kernel of that name, or one other
        NAME is a dict of them all. A cell with only definitions is a library, for `\! include "NAME"` in later cells.
        """
        earlier, unbound = dict(self._libraries), list[str]()
        try:
            try:
                options = cells.read_options(line)
            except ArgumentError:
                unbound = self._unbind(line.split())  # any of which may have been meant as a name
                raise
            unbound = self._unbind(options.names)
            self._run(options, body)
        except (WarpForthError, KernelWarning) as error:
            report = [_report(error)]
            if unbound:
                report.append(f"\n{_note(f'until this cell compiles, there is no {listed(unbound)}')}")
            setattr(error, _TRACEBACK_METHOD, report.copy)
            raise
        finally:
            for name, library in earlier.items():
                if library is not self._libraries.get(name):
                    self._note_users_of(name, library)

    def _run(self, options: cells.Options, body: str) -> None:
        lines_above, body = cells.as_typed(body, self._whole_cell)
        compiled = cells.compile_cell(options, body, lines_above, self._libraries)
        # The user's filters apply, but a cell that is run again warns again.
        with warnings.catch_warnings(record=True) as given:
            warn(compiled.diagnostics)
        for each in given:
            print(_report(each.message), end="\n\n", file=sys.stderr)
        self._shell.push(compiled.variables)
        for name, variable in zip(options.names, compiled.variables, strict=False):
            if name != variable:
                print(_note(f"in Python, {quoted(name)} is {quoted(variable)}"))
        if library := compiled.library:
            self._libraries[cells.variable_for(name := options.names[0])] = library
            print(_note(f'this cell has no kernel, and is a library: `\\! include "{name}"`'))

    def _unbind(self, names: Iterable[str]) -> list[str]:
        """Removes the kernels and libraries of these names, so that a failure leaves none in use. Other values stay."""
        removed, namespace = [], self._shell.user_ns
        for variable in map(cells.variable_for, names):
            if has_kernels := bool(_kernels_in(namespace.get(variable))):
                del namespace[variable]
            if self._libraries.pop(variable, None) or has_kernels:
                removed.append(variable)
        return removed

    def _note_users_of(self, name: str, old: Source) -> None:
        """Lists the kernels that include a library whose cell has changed or failed since."""
        current = self._libraries[name].text if name in self._libraries else None
        users = [
            variable
            for variable, value in list(self._shell.user_ns.items())
            if variable not in self._shell.user_ns_hidden
            for kernel in _kernels_in(value)
            for source in kernel._declared.source.included.values()
            if source.name == old.name and source.text != current
        ]
        if users:
            print(_note(f"the old {quoted(name)} stays in {listed(users)}, until compiled again"), file=sys.stderr)


def _kernels_in(value: object) -> list[Kernel]:
    """The kernels of a value that the magic could have bound, or none for any other value."""
    values: Iterable[Any] = value.values() if type(value) is dict else [value]
    return list(values) if all(issubclass(type(each), Kernel) for each in values) else []


def _note(text: str) -> str:
    return f"{paint('note', 'hint')}: {text}"


def _report(error: Exception | str) -> str:
    """An error or a warning, in colour, as the command line prints it."""
    if isinstance(error, CompileError):
        serious = [each for each in error.diagnostics if each.severity is not Severity.HINT]
        reports = [each.render(paint) for each in worth_showing(serious)]
        more = len(serious) - len(reports)
        return "\n\n".join([*reports, f"... and {more:,} more"] if more else reports)
    if isinstance(error, (KernelFault, KernelWarning)) and error.diagnostic:
        return error.diagnostic.render(paint)
    return f"{paint('error', 'error')}: {clipped(str(error))}"


def _callers_traceback(error: WarpForthError) -> list[str]:
    """IPython's usual traceback down to the call into WarpForth, with any report in colour."""
    callers = _without_own_frames(error.__traceback__)
    parts: list[str] = get_ipython().InteractiveTB.structured_traceback(type(error), error, callers)
    if isinstance(error, CompileError) or (isinstance(error, KernelFault) and error.diagnostic):
        return [part.replace(str(error), _report(error)) for part in parts]
    return parts


def _without_own_frames(entry: TracebackType | None) -> TracebackType | None:
    kept = []
    while entry:
        if entry.tb_frame.f_globals.get("__name__", "").partition(".")[0] != "warpforth":
            kept.append(entry)
        entry = entry.tb_next
    for each in reversed(kept):
        entry = TracebackType(entry, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return entry

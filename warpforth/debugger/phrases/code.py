"""Compiles a phrase for the CPU, and runs it. Its code is not worth a place in the compile cache."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpforth import lowering
from warpforth.debugger.phrases.cells import Cell
from warpforth.debugger.phrases.checking import Phrase
from warpforth.debugger.phrases.reports import Reporter
from warpforth.diagnostics.sites import diagnostic_at
from warpforth.dtypes import CELL_BYTES
from warpforth.errors import CompileError
from warpforth.ir import opcodes
from warpforth.ir.analysis.assumptions import Assumptions
from warpforth.ir.analysis.cost import TooLargeError
from warpforth.ir.attributes import Printout
from warpforth.ir.nodes import Function, Node, Op, walk
from warpforth.ir.types import Array, Pointer, Space
from warpforth.lowering.bools import store_bools_as_bytes
from warpforth.lowering.data_placement import place_data
from warpforth.lowering.division import guard_divisions
from warpforth.lowering.fields import resolve_fields
from warpforth.lowering.typer import UntypableError, assign_types
from warpforth.runtime import devices
from warpforth.runtime.devices.base import ARGUMENT_BYTES, CodeOptions, KernelLauncher, LaunchLayout
from warpforth.runtime.views.view import HOST


class Printed(NamedTuple):
    """One run of a word that prints."""

    printout: Printout
    values: list[Cell]


class Code:
    """A phrase that is ready to run in some lanes of one warp in each of some blocks, any number of times.

    `body` is the phrase's, with its variables promoted. Each global array in it has a fixed shape, and is given to
    `run`. Making one raises `CompileError`.
    """

    def __init__(self, phrase: Phrase, body: list[Node], lanes: int = 1, blocks: int = 1) -> None:
        self._lanes, self._blocks, source = lanes, blocks, phrase.surroundings.source
        self._launcher: KernelLauncher | None = None
        self.loaded: set[Array] = set()  # the global arrays that it may read
        try:
            self._reporter = reporter = Reporter(body, phrase.surroundings.header.precision, lanes, blocks)
            if reporter.needs_code:
                self._compile(_typed(phrase, reporter.rewrite(body), lanes), phrase)
        except UntypableError as error:
            raise CompileError(
                [diagnostic_at(error.site, error.code, error.message, source, help=error.help)]
            ) from None
        except TooLargeError as error:
            raise lowering.too_large(error, source) from None
        self.inputs = [each.name for each in reporter.inputs]
        self.encodings = reporter.results
        self._input_format = struct.Struct("".join("d" if each.dtype.is_float else "q" for each in reporter.inputs))
        self._rows = np.zeros((blocks * lanes, reporter.row_length), np.int64)
        self._logs = np.zeros((blocks * lanes, reporter.log_length), np.int64)
        self._own = {reporter.rows: self._rows.ctypes.data, reporter.logs: self._logs.ctypes.data}
        self.loaded -= self._own.keys()

    def _compile(self, function: Function, phrase: Phrase) -> None:
        self._params = [each for each in function.params if isinstance(each, Array)]
        self._lengths = [each.size // each.dtype.size for each in self._params]
        self._argument_format = struct.Struct(f"{2 * len(self._params)}Q")
        loads = (node for node in walk(function.body) if isinstance(node, Op) and node.opcode in opcodes.ACCESSES)
        addresses = {op.args[-1].type for op in loads}
        self.loaded = {array for each in addresses if isinstance(each, Pointer) for array in function.reached_by(each)}
        self.loaded &= set(self._params)
        device, source, block = devices.choose(HOST), phrase.surroundings.source, (self._lanes, 1, 1)
        generator = device.generator(CodeOptions(block, Assumptions(), fma=True, bounds_check=True))
        code = generator.generate(lowering.for_target(function, device.target, source), source.name)
        size = self._argument_format.size
        layout = LaunchLayout((self._blocks, 1, 1), block, tuple(range(0, size, ARGUMENT_BYTES)), size, ())
        self._launcher = device.load(code, source).launcher(layout, ())

    def run(
        self, inputs: Sequence[Sequence[int | float]], arrays: Mapping[Array, NDArray[Any]], timeout: float | None
    ) -> list[list[Cell]]:
        """Returns each lane's results, given its number for each of `self.inputs`. Raises `KernelFault`.

        `arrays` has the contiguous memory of at least those that are `loaded`, which takes in those that are stored to.
        """
        for lane, numbers in enumerate(inputs):
            self._input_format.pack_into(self._rows.data, lane * self._reporter.row_length * CELL_BYTES, *numbers)
        self._launch(arrays, timeout)
        rows = map(iter, self._rows[:, len(self.inputs) :].tolist())
        return [[each.decode(row) for each in self.encodings] for row in rows]

    def last_cells(
        self, inputs: NDArray[np.int64], arrays: Mapping[Array, NDArray[Any]], timeout: float | None
    ) -> NDArray[np.int64]:
        """Runs once for each of any number of rows of inputs, and returns the last cell of each run's results.

        All are given as bits. Raises `KernelFault`.
        """
        results, rows = np.empty(len(inputs), np.int64), self._rows
        for start in range(0, len(inputs), len(rows)):
            part = inputs[start : start + len(rows)]
            rows[: len(part), : len(self.inputs)], rows[len(part) :, : len(self.inputs)] = part, part[-1]
            self._launch(arrays, timeout)
            results[start : start + len(part)] = rows[: len(part), -1]
        return results

    def _launch(self, arrays: Mapping[Array, NDArray[Any]], timeout: float | None) -> None:
        if self._launcher:
            self._logs[:, 0] = 0
            given = self._own | {array: arrays[array].ctypes.data for array in self.loaded}
            arguments = self._argument_format.pack(*(given.get(each, 0) for each in self._params), *self._lengths)
            self._launcher.launch(arguments, (), None, timeout, False)

    def printed(self, lane: int) -> Iterator[Printed]:
        """What a lane printed in the latest run, even if that did not finish."""
        prints = self._reporter.prints
        if self._launcher is None:
            yield from (
                Printed(printout, [each.decode(iter(())) for each in operands]) for printout, operands in prints
            )
            return
        left = min(int(self._logs[lane, 0]), self._reporter.log_limit)
        cells = iter(self._logs[lane, 1 : 1 + left].tolist())
        for number in cells:
            printout, operands = prints[number]
            left -= 1 + sum(each.width for each in operands)
            if left >= 0:  # or else it straddles the limit
                yield Printed(printout, [each.decode(cells) for each in operands])
            if left <= 0:
                return

    @property
    def has_dropped_output(self) -> bool:
        return bool(self._logs[:, 0].max() > self._reporter.log_limit)


def _typed(phrase: Phrase, body: list[Node], lanes: int) -> Function:
    """The graph as `lowering.lower` gives a kernel's. The global arrays that it names are its params."""
    precision = phrase.surroundings.header.precision
    data = place_data(body, [array for array in arrays_in(body) if array.space is Space.PRIVATE and not array.is_data])
    body = guard_divisions(store_bools_as_bytes(resolve_fields(assign_types(data.body, precision))))
    used = arrays_in(body)
    return Function(
        name="phrase",
        params=tuple(array for array in used if array.space is Space.GLOBAL and not array.is_data),
        shared=tuple(array for array in used if array.space is Space.SHARED),
        private=tuple(array for array in used if array.space is Space.PRIVATE),
        tables=tuple(array for array in data.tables if array in used),
        body=body,
        site=phrase.site,
        precision=precision,
        block=(lanes, 1, 1),
    )


def arrays_in(body: Sequence[Node]) -> dict[Array, Op]:
    """The arrays that a body names, each with the first operation that does."""
    found: dict[Array, Op] = {}
    for node in walk(body):
        if isinstance(node, Op) and node.opcode in (opcodes.ADDRESS, opcodes.INDEX):
            found.setdefault(node.attribute_as(Array), node)
    return found

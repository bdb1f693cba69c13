"""Tells, at run time, a loop that is waiting from one that is getting somewhere.

Each turn of a spin loop hashes what its atomics give, its active lanes and the values that it carries on. A turn with
the hash of the one before is *idle*: it will repeat until another thread changes something.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.emit.calling import FRAME, Task
from warpforth.backends.cpu.emit.storage import Storage
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef
from warpforth.backends.cpu.emit.warp import Form, Warp
from warpforth.backends.llvm.text import I64, Code, Operand, constant, integer, vector
from warpforth.ir.nodes import Loop

# A loop that counts its turns is never idle, but may be waiting too. So every loop lets others run this often.
TURNS_IN_A_ROW = 16
_HASH_FACTOR = 0x5851_F42D_4C95_7F2D
_THIS_TURN, _LAST_TURN = range(2)
_FLOAT_BYTES = {"float": 4, "double": 8}


def mix(code: Code, hashed: Operand, word: Operand) -> Operand:
    """Adds a word to a hash."""
    return code.binary("add", code.binary("mul", hashed, _HASH_FACTOR), word)


class Spins:
    def __init__(self, warp: Warp, storage: Storage, loops: Iterable[Loop]) -> None:
        self._warp = warp
        self._code = warp.code
        self._hashes = {loop: ArrayRef(warp.code, storage.reserve(2 * WORD, outlasts_barriers=True)) for loop in loops}

    def enter(self, loop: Loop) -> None:
        if hashes := self._hashes.get(loop):
            hashes[_THIS_TURN], hashes[_LAST_TURN] = 0, 0

    def observe(self, form: Form, loops: Iterable[Loop]) -> None:
        """Adds a value to this turn's hash, in each of these loops that is a spin loop."""
        if spinning := [self._hashes[loop] for loop in loops if loop in self._hashes]:
            word = self._as_word(form)
            for hashes in spinning:
                hashes[_THIS_TURN] = mix(self._code, hashes[_THIS_TURN], word)

    def _as_word(self, form: Form) -> Operand:
        code, warp = self._code, self._warp
        value = form if isinstance(form, Operand) else warp.fill_inactive(warp.vector(form), 0)
        if size := _FLOAT_BYTES.get(value.type.element):
            value = code.cast("bitcast", value, integer(size))
        value = code.cast("zext", value, I64)
        if not value.type.lanes:
            return value
        weighted = code.binary("mul", value, vector(I64, range(1, 2 * value.type.lanes, 2)))
        return code.call(I64, f"llvm.vector.reduce.add.{weighted.type.suffix}", weighted)

    @contextmanager
    def when_waiting(self, loop: Loop, turn: Operand) -> Iterator[None]:
        """Ends a turn, which counts from 0. The code inside runs if other tasks should have one."""
        code, warp, hashes, task = self._code, self._warp, self._hashes[loop], TableRef(self._code, FRAME)
        hashed = mix(code, hashes[_THIS_TURN], warp.bits(warp.mask))
        is_idle = code.compare("eq", hashed, hashes[_LAST_TURN])
        hashes[_THIS_TURN], hashes[_LAST_TURN] = 0, hashed
        task[Task.idle_turns] = code.select(is_idle, code.binary("add", task[Task.idle_turns], 1), constant(I64, 0))
        is_due = code.compare("eq", code.binary("urem", turn, TURNS_IN_A_ROW), TURNS_IN_A_ROW - 1)
        with code.when(code.binary("or", is_idle, is_due)):
            yield

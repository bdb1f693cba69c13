"""The choices that a schedule's seed makes. With 0, blocks start in order and a task runs until it must wait."""

from warpforth.backends.cpu.abi.kernel import LaunchHeader
from warpforth.backends.cpu.emit.calling import LAUNCH, Task
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.llvm.text import I1, I64, Code, Operand, constant
from warpforth.dtypes import wrap

# SplitMix64's.
_INCREMENT, _FIRST_FACTOR, _SECOND_FACTOR = map(wrap, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_MOST_SLOWNESS = 3  # of a block, and again of a task
_SLOWNESS_OF_WAITING = 2


class Order:
    """A task of *slowness* n runs in one pass out of 2^(n+1), so that some blocks and warps get far ahead of others."""

    def __init__(self, code: Code, *, is_seeded: bool) -> None:
        self._code = code
        self._launch = TableRef(code, LAUNCH)
        self._seed = self._launch[LaunchHeader.schedule_seed] if is_seeded else constant(I64, 0)
        self._state = code.variable(I64, self._seed)
        self.is_random = code.compare("ne", self._seed, 0) if is_seeded else constant(I1, False)

    def _draw(self) -> Operand:
        code = self._code
        bits = code.binary("add", code.get(self._state), _INCREMENT)
        code.set(self._state, bits)
        for shift, factor in ((30, _FIRST_FACTOR), (27, _SECOND_FACTOR), (31, 1)):
            bits = code.binary("mul", code.binary("xor", bits, code.binary("lshr", bits, shift)), factor)
        return bits

    def usual_residents(self) -> Operand:
        """How many blocks to keep resident, even if none waits for another."""
        return self._code.select(self.is_random, self._launch[LaunchHeader.sure_residents], constant(I64, 1))

    def block_to_start(self, started: Operand, total: Operand) -> Operand:
        """An odd seed starts blocks backwards, in runs of twice as many as are sure to be resident together."""
        code = self._code
        run = code.binary("shl", self._launch[LaunchHeader.sure_residents], 1)
        within = code.binary("urem", started, run)
        end = code.intrinsic("umin", code.binary("add", code.binary("sub", started, within), run), total)
        backwards = code.binary("sub", code.binary("sub", end, 1), within)
        return code.select(code.cast("trunc", self._seed, I1), backwards, started)

    def slowness(self) -> Operand:
        return self._code.binary("urem", self._draw(), _MOST_SLOWNESS + 1)

    def passes_over(self, task: TableRef) -> Operand:
        code = self._code
        extra = code.select(task.is_set(Task.idle_turns), _SLOWNESS_OF_WAITING, constant(I64, 0))
        period = code.binary("shl", constant(I64, 2), code.binary("add", task[Task.slowness], extra))
        is_unlucky = code.compare("ne", code.binary("and", self._draw(), code.binary("sub", period, 1)), 0)
        return code.binary("and", self.is_random, is_unlucky)

    def goes_on(self) -> Operand:
        """Whether a task that has paused runs again at once."""
        return self._code.cast("trunc", self._draw(), I1)

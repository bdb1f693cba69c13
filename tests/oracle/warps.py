"""Random statements in which the threads of a warp or a block exchange values."""

from tests.oracle.statements import Statements
from tests.oracle.world import Level, Number

# Forth that turns each shuffle's operand into the lane that it reads.
SOURCE_LANES = {"SHFL": "", "SHFL-UP": "LANE SWAP -", "SHFL-DOWN": "LANE +", "SHFL-XOR": "LANE XOR"}
OPERANDS = [
    "[0|1|2|5|16|31]",
    "[1|4|-1|-3|32|33|64|$100000001|$7FFFFFFF|-2147483648]",
    "{integer 0} 31 AND",
    "{integer 0} 63 AND 16 -",
    "{integer 0} $100000003 AND",
]


class WarpStatements(Statements):
    def _warp_is_together(self) -> bool:
        return self.body.scope.converged or self.body.scope.warp_converged

    def exchange(self) -> None:
        if not self._warp_is_together():
            return
        world, number = self.world, self.rng.choice(self.world.numbers)
        word, source_lane = self.rng.choice(list(SOURCE_LANES.items()))
        value = self.expressions(self.random_level(), size=1).value(number)
        operand = self.expressions(self.random_level(), size=1, above=1).fill(*OPERANDS)
        if world.block_size % 32 == 0 and "thread-exits" not in world.features:
            self.body.write(value, operand, word)
        else:
            self.body.write(value, operand, f"2DUP {word} -ROT {source_lane} answers SELECT")
        self._keep(number)

    def vote(self) -> None:
        if self._warp_is_together():
            condition = self.expressions(self.random_level(), size=1).condition()
            self.body.write(self.rng.choice(["", "", "WARP-SYNC"]), condition, "BALLOT")
            self._keep(Number.INTEGER)

    def reduce(self) -> None:
        if self._warp_is_together():
            group = self.rng.choice(["WARP", "BLOCK"]) if self.body.scope.converged else "WARP"
            value = self.expressions(self.random_level(), size=1).integer()
            self.body.write(value, f"{group}-{self.rng.choice(['SUM', 'MAX', 'MIN', 'SCAN'])}")
            self._keep(Number.INTEGER)

    def _same_in_warp(self) -> str:
        """An integer that differs only between warps."""
        if self.rng.random() < 0.4:
            return f"{self.expressions(Level.VARYING, size=0).condition()} BALLOT POPCOUNT"
        return self.rng.choice(["WARP-ID", "WARP-ID SMALL +", "WARP-ID BID-X + 1+"])

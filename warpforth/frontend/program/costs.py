"""Holds a kernel and all that it includes to one budget for checking, and one for evaluating constants.

Each piece of code is checked against the whole limit, so that its result can be reused wherever it stands.
The costs are then added up in order, and whatever follows the limit is abandoned.
"""

from copy import copy
from typing import NamedTuple

from warpforth import limits
from warpforth.frontend.checks.checked_unit import Unit
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.walk.messages import too_many_cells
from warpforth.meter import Meter


class Costs(NamedTuple):
    cells: Meter
    steps: Meter

    @classmethod
    def none(cls) -> "Costs":
        return cls(Meter(limits.STACK_CELLS), Meter(limits.FILE_STEPS))

    def copy(self) -> "Costs":
        return Costs(copy(self.cells), copy(self.steps))

    def problems_of(self, unit: Unit, problems: list[Problem]) -> list[Problem]:
        """Adds a unit's cost, and gives those of its problems that are to be reported."""
        if self.cells.is_exhausted:
            return []
        self.cells.add(unit.trace.cells.spent)
        if self.cells.is_exhausted and not unit.trace.cells.is_exhausted:
            return [too_many_cells(unit.parse.steps[-1].token)]
        return problems

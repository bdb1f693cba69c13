"""Holds a file and its includes to one budget for checking, and another for evaluating constants.

Each unit is checked against the whole limit, so that its result can be reused wherever it stands. The costs are then
added up in order, and whatever comes after the limit is abandoned.
"""

from copy import copy
from typing import NamedTuple

from warpforth import limits
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.walk.messages import cost_limit_problem
from warpforth.meter import Meter

Work = tuple[int, int]  # an amount of checking, and one of evaluation


class Costs(NamedTuple):
    """The work spent so far on checking, in values passed on, and on evaluation, in steps."""

    checking: Meter
    evaluation: Meter

    @classmethod
    def none(cls) -> "Costs":
        return cls(Meter(limits.STACK_CELLS), Meter(limits.FILE_STEPS))

    def copy(self) -> "Costs":
        return Costs(copy(self.checking), copy(self.evaluation))

    @property
    def spent(self) -> Work:
        return self.checking.spent, self.evaluation.spent

    @property
    def is_exhausted(self) -> bool:
        return self.checking.is_exhausted or self.evaluation.is_exhausted

    def since(self, before: Work) -> Work:
        return self.checking.spent - before[0], self.evaluation.spent - before[1]

    def can_afford(self, work: Work) -> bool:
        return self.checking.spent + work[0] <= self.checking.limit and (
            self.evaluation.spent + work[1] <= self.evaluation.limit
        )

    def add(self, work: Work) -> None:
        self.checking.add(work[0])
        self.evaluation.add(work[1])

    def problems_of(self, unit: CheckedUnit, problems: list[Problem]) -> list[Problem]:
        """Adds a unit's cost, and returns the problems to report for it. Past the limit, only the limit is reported."""
        total, own = self.checking, unit.graph.cost
        if total.is_exhausted:
            return []
        total.add(own.spent)
        if total.is_exhausted and not own.is_exhausted:
            return [cost_limit_problem(unit.parse.resolved[-1].token)]
        return problems

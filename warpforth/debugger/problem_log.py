"""A session's fault and findings, and which of them the user has seen."""

from warpforth.debugger import problems
from warpforth.debugger.problems import Problem
from warpforth.debugger.reporting import Console, Printing
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.harness.workload import LaunchOptions, Workload


class ProblemLog:
    def __init__(self, console: Console, printing: Printing) -> None:
        self._console, self._printing = console, printing
        self.findings: list[Problem] = []  # the sanitizer's, under the session's schedule
        self.fault: Problem | None = None  # known once `finish` has returned
        self.race: Problem | None = None  # the last at which the session has stopped
        self.shown: list[Problem] = []
        self._has_finished = False

    def show(self, problem: Problem) -> None:
        """Reports a problem, unless that has been done."""
        if problem not in self.shown:
            self.shown.append(problem)
            self._console.diagnostic(problem.diagnostic)

    def next_unseen(self) -> Problem | None:
        return next((each for each in self.findings if each not in self.shown), None)

    def keep(self, found: list[tuple[int | None, Problem]], seed: int | None) -> None:
        """Takes the findings that one schedule has, and only reports those of the others."""
        self._has_finished = False  # under this schedule
        self.findings = [problem for own_seed, problem in found if own_seed == seed]
        for own_seed, problem in found:
            if own_seed != seed:
                self.show(problem)

    def finish(self, kernel: TracedKernel) -> Problem | None:
        """Runs the whole launch, once, and passes on all that it prints. Returns its fault."""
        if not self._has_finished:
            _, printed, fault = kernel.finish()
            if fault:
                placed = problems.place_fault(kernel, fault)
                same = (each for each in self.findings if (each.code, each.at) == (placed.code, placed.at))
                self.fault = next(same, placed)
            self._has_finished = True
            self._printing.catch_up(printed)
        return self.fault


def sanitize(workload: Workload, options: LaunchOptions) -> list[tuple[int | None, Problem]]:
    """Each of the sanitizer's findings, with the seed of the schedule that has it."""
    findings = problems.sanitizer_findings(workload, options)
    return [(each.schedule_seed, problems.locate(workload, options, each)) for each in findings]

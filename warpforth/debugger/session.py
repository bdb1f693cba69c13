"""A debugging session: one launch, the thread that is followed in it, and the moves from one stop to the next."""

import functools
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from warpforth.debugger import problems, stepping, writers
from warpforth.debugger.breakpoint_set import BreakpointSet, CodeBreakpoint, DataBreakpoint
from warpforth.debugger.breakpoints import Hit, Search
from warpforth.debugger.elements import Element, find_element
from warpforth.debugger.motions import Exit, Motion, Reason, Stop
from warpforth.debugger.point_table import Mask
from warpforth.debugger.problems import Moment, Problem
from warpforth.debugger.steps import Point
from warpforth.debugger.threads import Threads
from warpforth.debugger.trace import Trace
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.errors import ArgumentError, KernelFault
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.text import quoted


class Console(Protocol):
    """Takes what a session has to say as it goes."""

    def printed(self, text: str) -> None:
        """The kernel has printed this."""

    def logged(self, message: str) -> None:
        """A breakpoint logs this."""

    def notice(self, message: str) -> None:
        """Something that the user asked for cannot be done."""

    def diagnostic(self, diagnostic: Diagnostic) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Where a session starts, and where it stops unasked."""

    thread: int = 0
    writer: str | None = None  # start at the last store to this element
    problem: int | None = None  # or at the sanitizer's finding of this number, or else at the fault
    stops_on_entry: bool = False
    stops_at_end: bool = False
    never_stops: bool = False


class _Outcome(NamedTuple):
    fault: Problem | None


class Session:
    """Each request to move gives a `Motion`, and the stop at which that ends is passed to `arrive`."""

    def __init__(self, workload: Workload, options: LaunchOptions, settings: Settings, console: Console) -> None:
        """Compiles the kernel. Raises `ArgumentError` or `CompileError`."""
        self._workload, self._options, self._settings, self._console = workload, options, settings, console
        self._use(TracedKernel(workload, options))
        self._writer = None if settings.writer is None else find_element(self.kernel.arrays, settings.writer)
        self.stop = Stop(Reason.ENTRY, self.threads.followed)
        self.code_breakpoints: Sequence[CodeBreakpoint] = ()
        self.data_breakpoints: Sequence[DataBreakpoint] = ()
        self._findings: list[Problem] = []
        self._asked_for: Problem | None = None  # the finding that the settings name
        self._shown: list[Problem] = []
        self._outcome: _Outcome | None = None  # once the whole launch has been run
        self._printed = 0  # how many characters of the kernel's printing the console has had

    def _use(self, kernel: TracedKernel) -> None:
        self.threads = Threads(kernel, self._settings.thread)
        kernel.compile()
        self.kernel, self.breakpoints = kernel, BreakpointSet(kernel)

    def close(self) -> None:
        self.threads.close()

    def arrive(self, stop: Stop) -> None:
        self.stop = stop
        self.threads.follow(stop.at, *stop.others)
        if stop.at.step is not None:
            self._print(self.threads.trace(stop.at.thread).printed(stop.at.step))
        if stop.problem and stop.problem not in self._shown:
            self._shown.append(stop.problem)
            self._console.diagnostic(stop.problem.diagnostic)

    def paused(self, motion: Motion) -> Stop:
        """The stop for a motion that has been cancelled for good."""
        at, running = motion.reached(), self.kernel.last_running
        lanes = () if at.step is None else self.threads.trace(at.thread).lanes(at.step)
        is_waiting = running is not None and running != at.thread and running not in lanes
        self.threads.running = running if is_waiting else None
        return Stop(Reason.PAUSE, at, f"Paused while thread {running} was running" if is_waiting else "")

    def start(self) -> Motion:
        """Runs the sanitizer if that is wanted, and then goes to where the settings say."""
        sanitize = functools.cache(self._sanitize)
        begun: list[Motion] = []

        def run() -> Stop | Exit:
            sanitize()
            if not begun:
                begun.append(self._first_motion())
            return begun[0].run()

        def reached() -> Moment:
            if not begun and self._options.sanitize:
                self._console.notice("The sanitizer has not finished, so there are no findings to stop at.")
            return begun[0].reached() if begun else self.threads.followed

        return Motion(run, reached)

    def _sanitize(self) -> None:
        findings = problems.sanitizer_findings(self._workload, self._options) if self._options.sanitize else []
        located = [problems.locate(self._workload, self._options, each) for each in findings]
        if not located:
            return
        # One session has one schedule: that of the finding which is asked for, or else of the first.
        wanted = self._settings.problem or 0
        chosen = wanted if wanted < len(located) else 0
        seed = findings[chosen].schedule_seed
        self.threads.close()
        self._use(located[chosen].kernel)
        self._asked_for = located[wanted] if wanted == chosen else None
        for finding, problem in zip(findings, located, strict=True):
            if finding.schedule_seed == seed and not self._settings.never_stops:
                self._findings.append(problem)
            else:
                self._shown.append(problem)
                self._console.diagnostic(problem.diagnostic)

    def _first_motion(self) -> Motion:
        settings = self._settings
        if settings.never_stops:
            return self._jump(self._run_without_stopping)
        if writer := self._writer:
            return self._jump(lambda: self._last_store(writer) or self._entry())
        if settings.problem is not None:
            return self._jump(self._problem_asked_for)
        return self._jump(self._entry) if settings.stops_on_entry else self.proceed(self.threads.followed)

    def _entry(self) -> Stop | Exit:
        trace = self.threads.trace(self._settings.thread)
        return Stop(Reason.ENTRY, Moment(trace.thread, 0)) if trace.point(0) else self._after_thread(trace, None)

    def _problem_asked_for(self) -> Stop | Exit:
        if problem := self._asked_for if self._options.sanitize else self._fault():
            return _at_problem(problem)
        self._console.notice("This run on the CPU has no such problem.")
        return self._entry()

    def _run_without_stopping(self) -> Exit:
        if fault := self._fault():
            self._console.diagnostic(fault.diagnostic)
        return Exit(not fault and not self._shown)

    def proceed(self, origin: Moment) -> Motion:
        """Runs to the next breakpoint or problem."""
        return self._forward(origin, None)

    def step(self, origin: Moment, stride: stepping.Stride, *, by_word: bool) -> Motion:
        table = self.breakpoints.table
        if origin.step is None:
            return self._forward(origin, ~table.mask(()))
        point = self.threads.step(origin.thread, origin.step).point
        return self._forward(origin, stepping.targets(table, point, stride, by_word=by_word))

    def _forward(self, origin: Moment, targets: Mask | None) -> Motion:
        trace, start = self.threads.trace(origin.thread), 0 if origin.step is None else origin.step + 1
        if self._is_dead_end(origin):
            return self._jump(lambda: self._after_thread(trace, origin))
        search = Search(trace, start, functools.partial(self._log, trace), backward=False)

        def run() -> Stop | Exit:
            return self._search(search, trace, targets, backward=False) or self._after_thread(trace, origin)

        return Motion(run, lambda: Moment(origin.thread, search.reached if trace.recorded else None))

    def _is_dead_end(self, origin: Moment) -> bool:
        """Whether the session stands there at the launch's fault, or at a problem that no trace reaches."""
        problem = self.stop.problem if self.stop.at == origin else None
        return problem is not None and (origin.step is None or self._outcome == _Outcome(problem))

    def reverse(self, origin: Moment) -> Motion:
        """Runs backwards to the last breakpoint or problem, or else to the thread's start."""
        trace = self.threads.trace(origin.thread)
        search = Search(trace, origin.step or 0, functools.partial(self._log, trace), backward=True)
        entry = Stop(Reason.ENTRY, Moment(origin.thread, origin.step and 0))
        return Motion(
            lambda: self._search(search, trace, None, backward=True) or entry,
            lambda: Moment(origin.thread, origin.step and search.reached),
        )

    def _search(self, search: Search, trace: Trace, targets: Mask | None, *, backward: bool) -> Stop | None:
        known = self._known_stops(trace, search.position, backward=backward)
        nearest = (max if backward else min)(known, key=lambda each: each.at.step or 0, default=None)
        limit = nearest.at.step if nearest else None
        hit = search.run(self.breakpoints.placed(self.code_breakpoints), targets, limit)
        return self._at_hit(trace, hit) if hit and hit.step != limit else nearest

    def _known_stops(self, trace: Trace, position: int, *, backward: bool) -> list[Stop]:
        """The stops on one side of a position whose steps are found without a search by points."""
        stops = [
            _at_problem(each)
            for each in self._findings
            if each.at.thread == trace.thread and each.at.step is not None and (each.at.step < position) == backward
        ]
        for each in self.data_breakpoints:
            if (step := self.breakpoints.nearest_access(each, trace, position, backward=backward)) is not None:
                description = f"About to access {each.element.name}"
                stops.append(Stop(Reason.ACCESS, Moment(trace.thread, step), description, [each.number]))
        return stops

    def _at_hit(self, trace: Trace, hit: Hit) -> Stop:
        if hit.error:
            self._console.notice(hit.error)
        reason = Reason.STEP if hit.is_target else Reason.BREAKPOINT
        return Stop(reason, Moment(trace.thread, hit.step), breakpoints=() if hit.is_target else hit.breakpoints)

    def _after_thread(self, trace: Trace, origin: Moment | None) -> Stop | Exit:
        """What comes when a thread has no more stops: other threads' problems, and then the end."""
        last = Moment(trace.thread, trace.ending().steps - 1)
        if unseen := next((each for each in self._findings if each not in self._shown), None):
            return _at_problem(unseen)
        if fault := self._fault():
            is_there = self.stop.problem is not None and self.stop.at == origin == fault.at
            return Exit(is_ok=False) if is_there else _at_problem(fault)
        if self._settings.stops_at_end and origin != last:
            return Stop(Reason.END, last, "The thread has finished")
        return Exit(is_ok=not self._shown)

    def _fault(self) -> Problem | None:
        """Runs the whole launch, once, and passes on all that it prints."""
        if self._outcome is None:
            _, printed, fault = self.kernel.finish()
            problem = problems.place_fault(self.kernel, fault) if fault else None
            found = (each for each in self._findings if problem and (each.code, each.at) == (problem.code, problem.at))
            self._outcome = _Outcome(next(found, problem))
            self._print(printed)
        return self._outcome.fault

    def step_back(self, origin: Moment, *, by_word: bool) -> Motion:
        def run() -> Stop:
            if not (step := origin.step):
                return Stop(Reason.STEP, origin)
            trace = self.threads.trace(origin.thread)
            step = step - 1 if by_word else stepping.previous_line(self.breakpoints.table, trace, step)
            return Stop(Reason.STEP, Moment(origin.thread, step))

        return self._jump(run)

    def restart_call(self, origin: Moment, point: Point) -> Motion:
        """Goes back to the start of the call in which `point` is running."""

        def run() -> Stop:
            step = origin.step and stepping.start_of_call(self.threads.trace(origin.thread), origin.step, point)
            return Stop(Reason.STEP, Moment(origin.thread, step))

        return self._jump(run)

    def switch(self, thread: int) -> Motion:
        """Follows another thread. Raises `ArgumentError` if there is none of that number."""
        self.kernel.position_of(thread)
        return Motion(lambda: Stop(Reason.SWITCH, self.threads.find(thread)), lambda: self.threads.furthest(thread))

    def go_to_writer(self, text: str) -> Motion:
        """Goes to the last store to an element. Raises `ArgumentError` if there is no such element."""
        element = find_element(self.kernel.arrays, text)
        return self._jump(lambda: self._last_store(element) or self.stop)

    def _last_store(self, element: Element) -> Stop | None:
        block = self.threads.followed.thread // self.threads.block_size if element.array.space == "shared" else None
        last = deque[writers.Store](maxlen=1)
        with suppress(KernelFault):  # the stores before it have still been made
            last.extend(writers.stores_to(self.kernel, element, block=block))
        if not last:
            self._console.notice(f"Nothing stores to {quoted(element.name, 200)}.")
            return None
        store = last[0]
        at = Moment(store.thread, writers.step_of(self.threads.trace(store.thread), store))
        return Stop(Reason.ACCESS, at, f"About to store {store.text} to {element.name}")

    @property
    def race(self) -> Problem | None:
        """The race whose access the session stands at, or has last stood at."""
        shown = (each for each in (*self._shown, self.stop.problem) if each and each.other and each in self._findings)
        return next(reversed(list(shown)), None)

    def go_to_other_access(self) -> Motion:
        """Raises `ArgumentError` if the session has not stopped at a race."""
        if not (race := self.race) or not race.other:
            raise ArgumentError("there is no other access, because the session has not stopped at a race")
        is_at_other = self.stop.at == race.other or self.stop.at.thread == race.other.thread != race.at.thread
        stop = _at_problem(race, race.at if is_at_other else race.other)
        return self._jump(lambda: stop)

    def _jump(self, run: Callable[[], Stop | Exit]) -> Motion:
        return Motion(run, lambda: self.threads.followed)

    def _log(self, trace: Trace, step: int, message: str) -> None:
        self._print(trace.printed(step))
        self._console.logged(message)

    def _print(self, so_far: str) -> None:
        """Passes on what is new, so that nothing is printed twice after going back."""
        if len(so_far) > self._printed:
            self._console.printed(so_far[self._printed :])
            self._printed = len(so_far)


def _at_problem(problem: Problem, at: Moment | None = None) -> Stop:
    at = at or problem.at
    others = [each for each in (problem.at, problem.other) if each and each.thread != at.thread]
    return Stop(Reason.PROBLEM, at, problem.message, problem=problem, others=others)

"""A debugging session: one launch, the thread that is followed in it, and the moves from one stop to the next."""

import functools
import gc
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from warpforth.debugger import stepping, writers
from warpforth.debugger.breakpoint_set import BreakpointSet, CodeBreakpoint, DataBreakpoint
from warpforth.debugger.breakpoints import Hit, Search
from warpforth.debugger.deadlines import for_at_most
from warpforth.debugger.elements import Element
from warpforth.debugger.motions import Exit, Motion, Reason, Stop
from warpforth.debugger.point_table import Mask
from warpforth.debugger.problem_log import ProblemLog, sanitize
from warpforth.debugger.problems import Moment, Problem
from warpforth.debugger.reporting import Console, Printing
from warpforth.debugger.steps import Point
from warpforth.debugger.threads import Threads
from warpforth.debugger.trace import Trace
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.errors import ArgumentError, KernelFault
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.text import quoted

_FINISHED = "Finished"
_SANITIZING_SECONDS = 3  # of CPU time, so that a busy machine finds as much


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Where a session starts, and where it stops unasked."""

    thread: int = 0
    writer: str | None = None  # start at the last store to this element
    problem: int | None = None  # or at the sanitizer's finding of this number, or else at the fault
    stops_on_entry: bool = False
    stops_at_end: bool = False
    never_stops: bool = False
    sanitizes_at_end: bool = False  # if the launch has had no fault, and only if that is quick


class Session:
    """Each request to move gives a `Motion`, and the stop at which that ends is passed to `arrive`."""

    def __init__(self, workload: Workload, options: LaunchOptions, settings: Settings, console: Console) -> None:
        """Compiles the kernel, and borrows the workload's arrays. Raises `ArgumentError` or `CompileError`."""
        self._workload, self._options, self._settings, self._console = workload, options, settings, console
        self.kernel = TracedKernel(workload, options, borrows=True)
        self.threads, self.breakpoints = Threads(self.kernel, settings.thread), BreakpointSet(self.kernel)
        self._writer = None if settings.writer is None else self.kernel.watchable(settings.writer)
        self.kernel.compile()
        self.stop = Stop(Reason.ENTRY, self.threads.followed)
        self.code_breakpoints: Sequence[CodeBreakpoint] = ()
        self.data_breakpoints: Sequence[DataBreakpoint] = ()
        self._printing = Printing(console)
        self.problems = ProblemLog(console, self._printing)
        self._is_to_sanitize = settings.sanitizes_at_end

    def close(self) -> None:
        self.threads.close()

    def arrive(self, stop: Stop) -> None:
        self.stop = stop
        self.threads.follow(stop.at, stop.others, stop.running)
        if stop.at.step is not None:
            self._printing.catch_up(self.threads.trace(stop.at.thread).printed(stop.at.step))
        if stop.problem:
            self.problems.show(stop.problem)
            self.problems.race = stop.problem if stop.problem.other else None

    def paused(self, motion: Motion) -> Stop:
        """The stop for a motion that has been cancelled for good."""
        at, running = motion.reached(), self.kernel.last_running
        if running is None or not self.threads.waits_for(at, running):
            return Stop(Reason.PAUSE, at)
        has_finished = at.step is not None and self.threads.step(at.thread, at.step).point.is_end
        return Stop(Reason.PAUSE, at, _FINISHED if has_finished else f"Waits for thread {running}", running=running)

    def start(self) -> Motion:
        """Runs the sanitizer if that is wanted, and then goes to where the settings say."""
        first: Motion | None = None

        def run() -> Stop | Exit:
            nonlocal first
            first = first or self._first_motion(self._sanitize() if self._options.sanitize else None)
            return first.run()

        def reached() -> Moment:
            if not first and self._options.sanitize:
                self._console.notice("The sanitizer has not finished, so there are no findings to stop at.")
            return first.reached() if first else self.threads.followed

        return Motion(run, reached)

    def _sanitize(self) -> Problem | None:
        """Goes over to the schedule of the finding that the settings name, which it returns, or else of the first."""
        found = sanitize(self._workload, self._options)
        gc.collect()  # the sanitizer's tables are larger than the arrays, and are in a cycle
        if not found:
            return None
        wanted = self._settings.problem or 0
        seed, problem = found[wanted if wanted < len(found) else 0]
        kernel, earlier = problem.kernel, self.threads
        self.kernel, self.threads, self.breakpoints = (
            kernel,
            Threads(kernel, earlier.followed.thread),
            BreakpointSet(kernel),
        )
        earlier.close()
        self.problems.keep(found, seed)
        return problem if wanted < len(found) else None

    def _first_motion(self, finding: Problem | None) -> Motion:
        settings = self._settings
        if settings.never_stops:
            return self._jump(self._run_without_stopping)
        if writer := self._writer:
            return self._jump(lambda: self._last_store(writer) or self._entry())
        if settings.problem is not None:
            return self._jump(lambda: self._go_to(finding if self._options.sanitize else self._finish()))
        return self._jump(self._entry) if settings.stops_on_entry else self.proceed(self.threads.followed)

    def _entry(self) -> Stop | Exit:
        trace = self.threads.trace(self._settings.thread)
        return Stop(Reason.ENTRY, Moment(trace.thread, 0)) if trace.point(0) else self._after_thread(trace, None)

    def _go_to(self, problem: Problem | None) -> Stop | Exit:
        if problem:
            return _at_problem(problem)
        self._console.notice("This run on the CPU has no such problem.")
        return self._entry()

    def _run_without_stopping(self) -> Exit:
        fault = self._finish()
        for problem in filter(None, (*self.problems.findings, fault)):
            self.problems.show(problem)
        return Exit(is_ok=not self.problems.shown)

    def _finish(self) -> Problem | None:
        return self.problems.finish(self.kernel)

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
        return problem is not None and (origin.step is None or problem is self.problems.fault)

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
            for each in self.problems.findings
            if each.at.thread == trace.thread and each.at.step is not None and (each.at.step < position) == backward
        ]
        for wanted, step in self.breakpoints.nearest_accesses(
            self.data_breakpoints, trace, position, backward=backward
        ):
            description = f"Accesses {wanted.element.name}"
            stops.append(Stop(Reason.ACCESS, Moment(trace.thread, step), description, [wanted.number]))
        return stops

    def _at_hit(self, trace: Trace, hit: Hit) -> Stop:
        if hit.error:
            self._console.notice(hit.error)
        at = Moment(trace.thread, hit.step)
        if not hit.is_target:
            return Stop(Reason.BREAKPOINT, at, breakpoints=hit.breakpoints)
        # The last step stands at the last word, though that word has run.
        return Stop(Reason.STEP, at, _FINISHED if self.threads.step(trace.thread, hit.step).point.is_end else "")

    def _after_thread(self, trace: Trace, origin: Moment | None) -> Stop | Exit:
        """What comes when a thread has no more stops: other threads' problems, and then the end."""
        last = Moment(trace.thread, trace.ending().steps - 1)
        if self._is_to_sanitize and not self._finish():
            self._sanitize_if_quick()
        if unseen := self.problems.next_unseen():
            return _at_problem(unseen)
        if fault := self._finish():
            is_there = self.stop.problem is not None and self.stop.at == origin == fault.at
            return Exit(is_ok=False) if is_there else _at_problem(fault)
        if self._settings.stops_at_end and origin != last:
            return Stop(Reason.END, last, _FINISHED)
        return Exit(is_ok=not self.problems.shown)

    def _sanitize_if_quick(self) -> None:
        with for_at_most(_SANITIZING_SECONDS, time.process_time):
            self._sanitize()
            self._is_to_sanitize = False
        if self._is_to_sanitize:
            self._is_to_sanitize = False
            gc.collect()  # as in `_sanitize`
            self._console.logged(
                "The sanitizer needs longer for this kernel: launch with `sanitize` to look for races."
            )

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
        element = self.kernel.watchable(text)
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
        return Stop(Reason.ACCESS, at, f"Stores {store.text}")

    def go_to_other_access(self) -> Motion:
        """Raises `ArgumentError` if the session has not stopped at a race."""
        if not (race := self.problems.race) or not race.other:
            raise ArgumentError("there is no other access, because the session has not stopped at a race")
        is_at_other = self.stop.at == race.other or self.stop.at.thread == race.other.thread != race.at.thread
        stop = _at_problem(race, race.at if is_at_other else race.other)
        return self._jump(lambda: stop)

    def _jump(self, run: Callable[[], Stop | Exit]) -> Motion:
        return Motion(run, lambda: self.threads.followed)

    def _log(self, trace: Trace, step: int, message: str) -> None:
        self._printing.catch_up(trace.printed(step))
        self._console.logged(message)


def _at_problem(problem: Problem, at: Moment | None = None) -> Stop:
    at = at or problem.at
    others = [each for each in (problem.at, problem.other) if each and each.thread != at.thread]
    return Stop(Reason.PROBLEM, at, problem.code, problem=problem, others=others)

"""Chooses the combination for each new kind of call: from memory, from the compile cache, or by a search."""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from warpforth.errors import ArgumentError, CompileError, TuningWarning
from warpforth.harness import timing
from warpforth.harness.progress import Progress, spelt
from warpforth.harness.tuning.search import Search, Verdict
from warpforth.harness.tuning.snapshot import ReferenceArrays, Snapshot
from warpforth.harness.tuning.space import Combination
from warpforth.harness.tuning.trials import Call
from warpforth.runtime import cache, devices, recording
from warpforth.runtime.compile.kernel_warnings import warn_caller, warn_of_new
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.interface import Signature
from warpforth.runtime.launch import geometry
from warpforth.runtime.launch.binding import LEFT_OUT
from warpforth.runtime.launch.checked_call import CheckedCall
from warpforth.runtime.launch.launcher import Launchable, Launcher, NewCall
from warpforth.runtime.launch.plan import Plan
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views.view import ArrayView
from warpforth.text import count, quoted

_MOST_FAILURES_SHOWN = 10

# One search runs at a time, or each would spoil the other's times. A reference may itself call a tuned kernel.
_searching = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_searching._at_fork_reinit)  # type: ignore[attr-defined]


class Settings(NamedTuple):
    """The checked arguments of `autotune`."""

    combinations: Sequence[Combination]
    key: Sequence[str]  # the params' names, as the header spells them
    reference: Callable[..., object] | None
    shows_progress: bool
    signature: Signature  # with all the optional params, each of which a reference gets as None if it is absent


class Choice(NamedTuple):
    """The combination that a call runs, by its number, and the verdicts on them all."""

    number: int
    verdicts: Sequence[Verdict]


class Choices:
    """What a tuned kernel has chosen so far, with or without its optional params."""

    def __init__(self) -> None:
        self.latest: Choice | None = None
        self.verdicts: dict[str, Sequence[Verdict]] = {}  # by their keys in the compile cache


class _ChosenPlan(NamedTuple):
    """A combination's plan, whose launches make it the latest choice."""

    owner: Choices
    choice: Choice
    plan: Plan

    def launch(
        self, values: Sequence[Any], views: Sequence[ArrayView], stream: int | None, timeout: float | None, timed: bool
    ) -> LaunchResult | None:
        self.owner.latest = self.choice
        return self.plan.launch(values, views, stream, timeout, timed)


class TuningLauncher(Launcher):
    """Keeps, for each kind of call, the plan of its best combination. So a warm call takes a plain kernel's path."""

    def __init__(self, declared: Specialization, settings: Settings, choices: Choices, *, fma: bool) -> None:
        super().__init__(declared, fma=fma, also_keyed=settings.key)
        self._choices = choices
        self._settings = settings
        self._name = declared.interface.signature.name
        self._params = [param.name for param in declared.interface.signature.params]
        self._launcher_of = functools.cache(self._compile)

    def _new_case(self, specialization: Specialization) -> Launcher:
        return TuningLauncher(specialization, self._settings, self._choices, fma=self._fma)

    def _compile(self, number: int) -> Launcher:
        return Launcher(self._declared.with_defines(self._settings.combinations[number].defines), fma=self._fma)

    def _plan_new(self, key: object, new: NewCall) -> Launchable:
        if new.device is devices.sanitizer() or new.schedule_seed is not None:  # whose times mean nothing
            return self._untuned_plan(new)
        checked = self._first_accepted(new)
        if 0 in checked.grid:
            return self._untuned_plan(new)
        cache_key = self._cache_key(new, checked)
        if (verdicts := self._remembered(cache_key)) is None:
            with _searching:
                verdicts = self._remembered(cache_key) or self._search(cache_key, new, checked)
        self._plans.add(key, plan := self._best_plan(new, verdicts))
        return plan

    def _untuned_plan(self, new: NewCall) -> Plan:
        """The plan of the latest choice, if that takes the call, and otherwise that of the file's defaults."""
        if latest := self._choices.latest:
            with suppress(ArgumentError):
                return self._launcher_of(latest.number).plan_for(new)
        return self.plan_for(new)

    def _first_accepted(self, new: NewCall) -> CheckedCall:
        """Checks the call. It is wrong, with the error of the defaults, only if every combination refuses it too."""
        try:
            return self.plan_for(new).call
        except ArgumentError:
            for number in range(len(self._settings.combinations)):
                with suppress(ArgumentError, CompileError):
                    return self._launcher_of(number).plan_for(new).call
            raise

    def _decided(self, checked: CheckedCall) -> dict[str, str]:
        """The defines of a call that are not the space's: the caller's, and those that the arrays have decided."""
        tuned = {name.casefold() for name in self._settings.combinations[0].defines}
        return {
            name: text for name, text in checked.specialization.source.defines.items() if name.casefold() not in tuned
        }

    def _cache_key(self, new: NewCall, checked: CheckedCall) -> str:
        settings, device = self._settings, new.device
        keyed = {**checked.scalars, **{name: view.shape for name, view in self._arrays_of(new).items()}}
        return cache.key_of(
            "the trials of",
            Verdict._fields,
            self._declared.key,
            self._fma,
            [sorted(each.defines.items()) for each in settings.combinations],
            settings.reference is None,
            [(name, keyed.get(name)) for name in settings.key],
            sorted(self._decided(checked).items()),
            new.grid is None,
            new.block and geometry.to_dim3("block", new.block),
            (device.name, device.target, device.target.multiprocessors),
        )

    def _arrays_of(self, new: NewCall) -> dict[str, ArrayView]:
        return dict(zip(self._array_names, new.views, strict=True))

    def _remembered(self, cache_key: str) -> Sequence[Verdict] | None:
        known = self._choices.verdicts
        if cache_key not in known and (stored := cache.fetch(cache_key)):
            known[cache_key] = [Verdict(*each) for each in stored]
        return known.get(cache_key)

    def _best_plan(self, new: NewCall, verdicts: Sequence[Verdict]) -> _ChosenPlan:
        """The plan of the fastest combination that takes this call, which may not be the call that was timed."""
        refusals = []
        for number in _ranking(verdicts):
            try:
                plan = self._launcher_of(number).plan_for(new)
            except ArgumentError as error:
                refusals.append(f"with {spelt(self._settings.combinations[number].defines)}, {error}")
                continue
            warn_of_new(self._launcher_of(number)._declared.interface.diagnostics, self._declared.interface.diagnostics)
            return _ChosenPlan(self._choices, Choice(number, verdicts), plan)
        advice = "no combination that passed its trial takes this call: to tune it afresh, name its sizes in `key`"
        raise ArgumentError(f"{refusals[0]}\n{advice}")

    def _search(self, cache_key: str, new: NewCall, checked: CheckedCall) -> Sequence[Verdict]:
        settings, device, arrays = self._settings, new.device, self._arrays_of(new)
        if any(map(device.is_capturing, {new.stream, *(view.stream or new.stream for view in new.views)})):
            raise ArgumentError(
                f"{quoted(self._name)} is not yet tuned for this call, and tuning cannot be captured in a CUDA graph: "
                "make the call once before the capture"
            )
        given = {name: value for name, value in zip(self._params, new.values, strict=True) if value is not LEFT_OUT}
        scalars = {name: value for name, value in given.items() if name not in arrays}
        grid, block = (None if each is None else geometry.to_dim3("extent", each) for each in (new.grid, new.block))
        call = Call(self._declared.source, self._fma, device.label, list(arrays), scalars, grid, block)
        outputs = [name for name, use in checked.specialization.interface.uses.items() if use.is_written]
        outputs = [name for name in outputs if name in arrays]  # and so not scratch
        reference = settings.reference and functools.partial(self._run_reference, given, outputs)
        isolates = not device.survives_faults or checked.specialization.function.prints
        defines, start = [each.defines for each in settings.combinations], time.perf_counter()
        title = f"warpforth: tuning {self._name} on {device}"
        with (
            recording.suspended(),
            Progress(sys.stderr if settings.shows_progress else None, title, len(defines)) as progress,
            Search(call, Snapshot.take(arrays, new.stream), outputs, new.timeout, isolates=isolates) as search,
        ):
            verdicts = search.run(defines, reference, progress)
            failures = [f"{spelt(d)} {each.failure}" for d, each in zip(defines, verdicts, strict=True) if each.failure]
            if not (ranking := _ranking(verdicts)):
                raise ArgumentError(_listed(f"tuning {quoted(self._name)} dropped every combination:", failures))
            best, seconds = ranking[0], time.perf_counter() - start
            timed = f"{count(len(defines), 'combination')} in {seconds:.1f} s"
            progress.finish(
                f"chose {spelt(defines[best])}, at {timing.duration(verdicts[best].seconds or 0)} ({timed})"
            )
        # A warning may be raised as an error, so the work is kept first.
        cache.store(cache_key, list(map(tuple, verdicts)))
        self._choices.verdicts[cache_key] = verdicts
        for note in (*search.notes, *(f"{failure}, so it is dropped" for failure in failures)):
            warn_caller(TuningWarning(f"tuning {quoted(self._name)}: {note}"))
        return verdicts

    def _run_reference(self, given: Mapping[str, object], outputs: Sequence[str], initial: Snapshot) -> Snapshot:
        assert self._settings.reference
        copies = ReferenceArrays(initial, {name: given[name] for name in initial.places})
        signature = self._settings.signature
        passed = [each.name for each in signature.params if each.name in given or each.name in signature.optional]
        returned = self._settings.reference(*map({**given, **copies.arrays}.get, passed))
        results = copies.results()
        is_new_array = hasattr(returned, "shape") and not any(returned is each for each in copies.arrays.values())
        if is_new_array and all((results.blocks[n] == initial.blocks[n]).all() for n in initial.blocks_of(outputs)):
            names = ", ".join(map(quoted, outputs))
            raise ArgumentError(f"the `reference` returned an array and changed none: it must write {names} in place")
        return results


def _ranking(verdicts: Sequence[Verdict]) -> list[int]:
    """The numbers of the combinations that were not dropped, the fastest first."""
    return [n for _, n in sorted((each.seconds, n) for n, each in enumerate(verdicts) if each.seconds is not None)]


def _listed(heading: str, lines: Sequence[str]) -> str:
    more = [f"... and {len(lines) - _MOST_FAILURES_SHOWN:,} more"] * (len(lines) > _MOST_FAILURES_SHOWN)
    return "\n  ".join([heading, *lines[:_MOST_FAILURES_SHOWN], *more])

"""Checks a call and launches it. The outcome is kept for calls that differ only in what no check reads."""

import functools
import time
from collections.abc import Hashable, Mapping
from typing import Any

from warpforth.errors import ArgumentError, CompileError
from warpforth.ir.types import Array, Scalar
from warpforth.limits import Dim3
from warpforth.runtime import arrays, devices
from warpforth.runtime.compile.recipe import Recipe, require_variant, unsuited
from warpforth.runtime.compile.specialization import Variants
from warpforth.runtime.compile.warning import warn
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.launch import assertions, dispatch, recording
from warpforth.runtime.launch.arguments import Call, check_timeout
from warpforth.runtime.launch.dispatch import Plan, Request
from warpforth.runtime.launch.geometry import check_limits, is_constant_block, require_one_thread, resolve, to_dim3
from warpforth.runtime.launch.inference import Reading, Shaped, Signature
from warpforth.runtime.launch.promising import Promiser
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.stats import Stats
from warpforth.target import LARGEST_LAUNCH
from warpforth.text import quoted

_MOST_SPECIALISATIONS = 256
_MOST_PLANS = 256


class Launcher:
    def __init__(self, recipe: Recipe, base: Variants, stats: Stats) -> None:
        header = base.analysis.header
        self._base, self._stats = base, stats
        self._signature = Signature(header, base.analysis.defines)
        self._specialised = functools.lru_cache(_MOST_SPECIALISATIONS)(
            functools.partial(_specialise, recipe, base, stats)
        )
        self._arrays = [param for param in header.params if isinstance(param, Array)]
        read = {
            each.name for expression in (*header.extents.values(), *header.assertions) for each in expression.scalars
        }
        self._deciding = [p.name for p in header.params if isinstance(p, Scalar) and (p.is_dimension or p.name in read)]
        self._plans: dict[Hashable, Plan] = {}

    def launch(
        self,
        given: Mapping[str, object],
        grid: object = None,
        block: object = None,
        device: Any = None,
        stream: object = None,
        sanitize: bool = False,
        bounds_check: bool = True,
        timeout: float | None = None,
    ) -> LaunchResult:
        call = Call(self._arrays, given, stream)
        if is_recorded := recording.is_recording():
            _require_replayable(call, grid, block, sanitize)
        gpu = _choose(call, device, sanitize)
        grid = None if grid is None else to_dim3("grid", grid)
        block = None if block is None else to_dim3("block", block)
        key = call.key(self._deciding)
        if (plan := self._plans.get((key, grid, block, gpu))) is None:
            plan = self._plan(call, grid, block, gpu)
            if grid is None and block is None and not plan.variants.analysis.header.extents:
                require_one_thread(plan.variants.function)
            if key is not None:
                if len(self._plans) >= _MOST_PLANS:
                    self._plans.clear()
                self._plans[key, grid, block, gpu] = plan
        check_timeout(timeout)
        request = Request(plan, call.bind(plan.binding), bool(bounds_check), timeout, stream)
        for announce in request.arguments.announcements:
            announce()
        result = dispatch.sanitize(request) if sanitize else dispatch.launch(request)
        self._stats._add_launch(result)
        if is_recorded:
            recording.keep(self._step(request, call))
        return result

    def _step(self, request: Request, call: Call) -> recording.Step:
        used = {
            f"the array for {quoted(name)} of {quoted(self._base.entry_name)}": arrays.with_placements(
                record, call.given[name]
            )
            for name, record in call.arrays.items()
        }
        return recording.Step(request, used, is_launch=True)

    def ptx(self, given: Mapping[str, object], arch: str) -> str:
        call = Call(self._arrays, given, None)
        plan = self._plan(call, None, None, None)
        return plan.variants.ptx(arch, plan.promiser.promises(call.bind(plan.binding).values))

    def _plan(self, call: Call, grid: Dim3 | None, block: Dim3 | None, gpu: Device | None) -> Plan:
        reading = self._signature.read(call.arrays, call.given)
        variants = self._variants_for(reading)
        binding, scalars = call.check(variants.function, self._signature, reading)
        header = variants.analysis.header
        assertions.check(header.assertions, scalars)
        grid, block = resolve(header.extents, scalars, grid, block)
        check_limits(grid, block, variants.shared.size, gpu.limits if gpu else LARGEST_LAUNCH)
        usual_block = block if is_constant_block(header.extents, block) else None
        promiser = Promiser.of(variants.indexing_params, binding, scalars, grid, usual_block)
        return Plan(variants, binding, grid, block, gpu, promiser)

    def variant_for(self, shapes: Mapping[str, Shaped]) -> Variants:
        return self._variants_for(self._signature.read(shapes, ()))

    def _variants_for(self, reading: Reading) -> Variants:
        if not reading.defines:
            return self._base
        try:
            return self._specialised(tuple(reading.defines.items()))
        except CompileError as error:
            raise unsuited(reading, error) from None


def _require_replayable(call: Call, grid: object, block: object, sanitize: bool) -> None:
    if sanitize:
        raise ArgumentError("a sanitized launch cannot be recorded, since a replay has no findings to return")
    numbers = {quoted(name): value for name, value in call.given.items() if name not in call.arrays}
    for what, value in (numbers | {"the grid": grid, "the block": block}).items():
        # NumPy's scalars, which cannot change, have no DLPack.
        if any(hasattr(each, "__dlpack__") for each in (value if isinstance(value, (list, tuple)) else [value])):
            raise ArgumentError(
                f"{what} is given as an array inside `record`, and a replay would not read it again: "
                "pass a number if it stays the same, and keep what varies in an array param"
            )


def _choose(call: Call, device: Any, sanitize: bool) -> Device | None:
    if sanitize:  # on the CPU, whichever device is named
        devices.check_name(device)
        for name in call.homes:
            raise ArgumentError(
                f"the sanitizer runs on the CPU, but {quoted(name)} is on a GPU: pass a copy on the host"
            )
        return None
    gpu = devices.choose(device, call.homes)
    if gpu is None and call.stream is not None:
        raise ArgumentError("a stream was given, but the kernel is to run on the CPU")
    return gpu


def _specialise(recipe: Recipe, base: Variants, stats: Stats, defines: tuple[tuple[str, str], ...]) -> Variants:
    start = time.perf_counter()
    analysis = recipe.analyse(dict(defines))
    stats._add_compilation(time.perf_counter() - start)
    require_variant(analysis, base.analysis)
    known = {(each.code, each.line, each.column) for each in base.analysis.diagnostics}
    warn(each for each in analysis.diagnostics if (each.code, each.line, each.column) not in known)
    return Variants(analysis, stats, fma=base.fma)

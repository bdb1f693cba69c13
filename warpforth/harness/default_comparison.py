"""What `bench` holds each variant to: the outputs of the kernel's default configuration."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from warpforth.errors import ArgumentError, CompileError, KernelFault
from warpforth.harness import samples
from warpforth.harness.inputs import Trial
from warpforth.harness.samples import Data
from warpforth.ir.types import Array
from warpforth.limits import Dim3
from warpforth.text import quoted

Defines = Mapping[str, str]
Geometry = tuple[Dim3 | None, Dim3 | None]  # a grid and a block, each None for the header's


class Baseline:
    """The default configuration is the header's, but for the overrides that set the arrays' shapes or types."""

    def __init__(
        self,
        prepare: Callable[[Defines], Trial],
        launch: Callable[[Trial, Geometry], object],
        geometry: Geometry,
        *,
        survives_faults: bool,
    ) -> None:
        self._prepare, self._launch, self._geometry = prepare, launch, geometry
        self._survives_faults = survives_faults
        self._layouts: dict[frozenset[tuple[str, str]], object] = {}
        self._last: tuple[Defines, Mapping[str, Data] | str] | None = None

    def compare(self, defines: Defines, done: Trial) -> tuple[str | None, str | None]:
        """Gives "same", "different" or "not compared", and why. Both are None for the default configuration itself."""
        if not defines and not any(self._geometry):
            return None, None
        kept = self._kept(defines, done)
        if kept == defines and self._own_geometry(done) == self._geometry:
            return (
                ("not compared", "the default configuration has other arrays, or is not valid")
                if defines
                else (None, None)
            )
        if self._last is None or self._last[0] != kept:
            self._last = kept, self._run(kept)
        if isinstance(wanted := self._last[1], str):
            return "not compared", f"the default configuration does not run: {wanted}"
        header = done.analysis.header
        for param in (each for each in header.params if isinstance(each, Array)):
            actual, expected = done.args[param.name].ravel(), wanted[param.name].ravel()
            is_wrong = ~samples.agreement(header, param.dtype, actual, expected, is_computed=True)
            if is_wrong.any():
                first = int(is_wrong.argmax())
                got, due = samples.shortest(np.array([actual[first], expected[first]]))
                wrong = f"{np.count_nonzero(is_wrong):,} of {is_wrong.size:,} differ"
                return "different", f"element {first} of {quoted(param.name)} is {got}, not {due}, and {wrong}"
        return "same", None

    def _kept(self, defines: Defines, done: Trial) -> Defines:
        """The overrides without which the arrays would not be the variant's."""
        kept, layout = dict(defines), _layout(done)
        # All at once first, since constants may be valid only together.
        for names in (set(defines), *({name} for name in defines)):
            fewer = {name: value for name, value in kept.items() if name not in names}
            if fewer != kept and self._layout_of(fewer) == layout:
                kept = fewer
        return kept

    def _layout_of(self, defines: Defines) -> object:
        if (key := frozenset(defines.items())) not in self._layouts:
            self._layouts[key] = None
            with suppress(ArgumentError, CompileError):
                self._layouts[key] = _layout(self._prepare(defines))
        return self._layouts[key]

    def _own_geometry(self, trial: Trial) -> Geometry:
        """The default configuration's grid and block. Without a grid in the header, only the caller's are known."""
        extents = trial.analysis.header.extents
        return (None, None if "block" in extents else self._geometry[1]) if "grid" in extents else self._geometry

    def _run(self, defines: Defines) -> Mapping[str, Data] | str:
        """The arguments afterwards, or why there are none."""
        try:
            self._launch(trial := self._prepare(defines), self._own_geometry(trial))
        except (ArgumentError, CompileError, KernelFault) as error:
            if isinstance(error, KernelFault) and not self._survives_faults:
                raise
            return str(error).partition("\n")[0]
        return trial.args


def _layout(trial: Trial) -> object:
    return {name: (array.shape, array.dtype) for name, array in trial.args.items()}

"""A tuned kernel, as its caller sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.harness.tuning.launcher import Choices, Settings, TuningLauncher
from warpforth.harness.tuning.space import combinations_in, key_params
from warpforth.runtime.kernel import Kernel


@dataclass(frozen=True)
class Trial:
    """One combination of a tuning space, with its median time or the reason why it was dropped."""

    defines: dict[str, object]
    seconds: float | None
    error: str | None


class TunedKernel(Kernel):
    """A kernel, from `autotune`, that runs the fastest combination for each call.

    The attributes and the code that it has as a `Kernel` are those of the file's defaults.
    """

    def __init__(self, plain: Kernel, settings: Settings, choices: Choices) -> None:
        super().__init__(plain._declared, fma=plain._fma)
        self._settings = settings
        self._choices = choices
        self._launcher = TuningLauncher(plain._declared, settings, choices, fma=plain._fma)

    @property
    def best(self) -> dict[str, object] | None:
        """The combination that the latest call ran, or None before any."""
        choice = self._choices.latest
        return dict(self._settings.combinations[choice.number].values) if choice else None

    @property
    def trials(self) -> list[Trial]:
        """The table from which `best` was chosen, in the order of the space."""
        choice = self._choices.latest
        pairs = zip(self._settings.combinations, choice.verdicts, strict=True) if choice else ()
        return [Trial(dict(combination.values), *verdict) for combination, verdict in pairs]

    def __reduce__(self) -> tuple[Callable[..., "TunedKernel"], Any]:
        """It travels with its choices, so that another process with the same kind of device tries nothing."""
        plain = Kernel(self._declared, fma=self._fma)
        return TunedKernel, (plain, self._settings, self._choices)

    def __repr__(self) -> str:
        return super().__repr__().replace("<Kernel", "<TunedKernel", 1)


def tuned(plain: Kernel, space: object, key: object, reference: object, *, progress: bool) -> TunedKernel:
    """Checks the arguments of `autotune`."""
    if reference is not None and not callable(reference):
        raise ArgumentError(f"`reference` is a function of the kernel's arguments, not {type(reference).__name__}")
    declared = plain._declared
    combinations, names = combinations_in(space, declared), key_params(key, declared)
    return TunedKernel(
        plain, Settings(combinations, names, reference, progress, declared.interface.signature), Choices()
    )

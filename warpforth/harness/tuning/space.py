"""The combinations that a tuned kernel chooses among, and the params whose values each get a choice of their own."""

from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple

from warpforth import limits
from warpforth.errors import ArgumentError
from warpforth.harness.sweep import configurations
from warpforth.runtime.compile.defines import as_text
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.launch.binding import Binder
from warpforth.text import quoted

_EXAMPLE = '{"TILE": [8, 16, 32]}'


class Combination(NamedTuple):
    """One value for each name in the space."""

    values: Mapping[str, object]  # as the caller gave them
    defines: Mapping[str, str]  # as Forth text


def combinations_in(space: object, declared: Specialization) -> list[Combination]:
    """Checks a caller's space against the kernel. A value that is listed twice counts once."""
    if not isinstance(space, Mapping) or not all(isinstance(name, str) for name in space):
        raise ArgumentError(f"the tuning `space` is a dict of lists by name, such as {_EXAMPLE}")
    if not space:
        raise ArgumentError(f"the tuning `space` is empty: give it a `const` and its values, as in {_EXAMPLE}")
    as_text(dict.fromkeys(space, 0))  # for a name that is there twice
    for name in space:
        _require_tunable(name, declared)
    by_text = {name: _values_by_text(name, values) for name, values in space.items()}
    found = configurations({name: list(values) for name, values in by_text.items()}, "the tuning `space`")
    return [Combination({name: by_text[name][text] for name, text in each.items()}, each) for each in found]


def _require_tunable(name: str, declared: Specialization) -> None:
    signature = declared.interface.signature
    if name.casefold() in map(str.casefold, declared.source.defines):
        raise ArgumentError(f"{quoted(name)} is in both the tuning `space` and `defines`")
    if name.casefold() not in signature.overridable:
        if name in Binder(signature):
            raise ArgumentError(f"the tuning `space` has {quoted(name)}, but that is a param, which belongs in `key`")
        reason, *_ = declared.source.with_defines({name: "0"}).analyse().header.bad_defines
        raise ArgumentError(f"the tuning `space` has {quoted(name)}, but {reason}")


def _values_by_text(name: str, values: object) -> dict[str, object]:
    subject = f"in the tuning `space`, {quoted(name)}"
    if isinstance(values, (str, bytes, Mapping)) or not isinstance(values, Iterable) or not getattr(values, "ndim", 1):
        raise ArgumentError(f"{subject} takes a list of values, not {type(values).__name__}")
    found: dict[str, object] = {}
    for value in values:
        found.setdefault(as_text({name: value})[name], value)
        if len(found) > limits.SWEEP:  # the values may have no end
            raise ArgumentError(f"{subject} has over {limits.SWEEP:,} values, which is the most combinations")
    if not found:
        raise ArgumentError(f"{subject} has an empty list of values")
    # A set's order differs between processes, and would be part of the cache's key.
    return dict(sorted(found.items())) if isinstance(values, Set) else found


def key_params(key: object, declared: Specialization) -> list[str]:
    """The params that `key` names, as the header spells and orders them."""
    if isinstance(key, Mapping) or not isinstance(key, Iterable):
        raise ArgumentError(f'`key` is a list of params\' names, such as ["M", "N"], not {type(key).__name__}')
    signature, positions = declared.interface.signature, set()
    binder, shown = Binder(signature), {each for array in signature.patterns.values() for each in array.dimension_names}
    always_keyed = {name.casefold() for name in signature.inferable if name in shown}
    for name in [key] if isinstance(key, str) else key:
        if str(name).casefold() not in always_keyed:
            try:
                positions.add(binder.position(name))
            except ArgumentError as error:
                raise ArgumentError(f"in the tuning `key`: {error}") from None
    return [signature.params[position].name for position in sorted(positions)]

"""Turns the overrides on an `include` line into the configuration at which the library is checked."""

from collections.abc import Mapping
from typing import NamedTuple

from warpforth.dtypes import DType
from warpforth.frontend.header.declarations import AlreadyReportedError
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.include_overrides import Override
from warpforth.frontend.header.model import Header, Include
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.problems import Problem, nearest_header_name
from warpforth.frontend.syntax.resolved_tokens import Constant, Placeholder
from warpforth.frontend.syntax.tokens import Token
from warpforth.text import listed, quoted


class Configuration(NamedTuple):
    """What an includer changes in a library. Each table is sorted by its keys."""

    defines: tuple[tuple[str, str], ...] = ()  # as a caller's are, for constants and types
    hooks: tuple[tuple[str, UserWord], ...] = ()  # the includer's code for each
    records: tuple[DType, ...] = ()  # those that `defines` name


class HookOverride(NamedTuple):
    """An includer's code for a library's hook. It is checked with the includer's own words, which it may use."""

    override: Override
    name: str  # of the word that it becomes, which is the same for the same text
    default: Definition


def word_name(include: Include, override: Override) -> str:
    return f"{include.target} {override.text}"


def configure(
    include: Include, header: Header, declared: Mapping[str, Directive], replacements: Mapping[str, UserWord]
) -> Configuration:
    """Resolves an include's overrides in its file's `header`. Raises `HeaderError` or `AlreadyReportedError`.

    `declared` has what the library lets a caller override. A hook keeps its default until `replacements` has its word.
    """
    defines, hooks, seen = {}, {}, set()
    for override in include.directive.overrides:
        name = override.name
        if (line := declared.get(name.key)) is None:
            raise _unknown_name(include, name, [each.arguments[0].text for each in declared.values()])
        if name.key in seen:
            raise HeaderError(Problem("bad-header", name, f"{quoted(name.text)} is overridden twice"))
        seen.add(name.key)
        if line.key != "hook":
            defines[name.key] = " ".join(_as_literal(token, header) for token in override.code)
        elif word := replacements.get(word_name(include, override)):
            hooks[name.key] = word
    types = (header.named_types.get(token.key) for each in include.directive.overrides for token in each.code)
    records = sorted({each for each in types if each and each.is_record})
    return Configuration(tuple(sorted(defines.items())), tuple(sorted(hooks.items())), tuple(records))


def _as_literal(token: Token, header: Header) -> str:
    """Replaces one of the includer's constants or types by its value, since the library cannot see the name."""
    binding = header.scope.get(token.key)
    if binding is Placeholder.VALUE or not header.named_types.get(token.key, True):
        raise AlreadyReportedError
    if dtype := header.named_types.get(token.key):
        return dtype.name
    if binding is not None and not isinstance(binding, Constant):
        note = "a library's `const` or `type` takes numbers, constants, types and built-in words that only compute"
        raise HeaderError(Problem("bad-header", token, f"{quoted(token.text)} has no value when compiling", help=note))
    return binding.text if binding else token.text


def _unknown_name(include: Include, name: Token, names: list[str]) -> HeaderError:
    message = f"{quoted(include.target, 200)} has no `const`, `type` or `hook` named {quoted(name.text)}"
    return include.directive.misspelt(message, name, nearest_header_name(name.text, names), f"it has {listed(names)}")

"""Checks hooks: words that the header defines, and that a caller may replace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from warpforth import limits
from warpforth.frontend.header.model import HookDeclaration
from warpforth.frontend.program.definitions import CheckSettings, Definition, check_body
from warpforth.frontend.summary import Identity, Summary
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.tokens import Chunk, Span, Token
from warpforth.frontend.walk.stack_diagrams import diagram
from warpforth.text import quoted


@dataclass(eq=False)
class Hook:
    """A checked hook: its default code, and the code that the kernel uses."""

    declaration: HookDeclaration
    default: Definition
    active: Definition  # the caller's replacement, or else the default

    @property
    def definitions(self) -> list[Definition]:
        return [self.default] if self.active is self.default else [self.default, self.active]

    def is_valid_in(self, scope: Mapping[str, Binding]) -> bool:
        return all(definition.is_valid_in(scope) for definition in self.definitions)


def mentioned_names(declaration: HookDeclaration) -> set[str]:
    """Returns the key of every token in a hook's default code and in its replacement."""
    replacement = tokens_within(declaration.replacement) if declaration.replacement else ()
    return {token.key for token in (*declaration.code, *replacement)}


def check_hook(declaration: HookDeclaration, scope: Mapping[str, Binding], settings: CheckSettings) -> Hook:
    """Checks a hook's default code, and its caller's replacement if it has one."""
    default = _check_code(declaration.name, declaration.name.chunk, declaration.code, scope, settings)
    if (span := declaration.replacement) is None:
        return Hook(declaration, default, default)
    active = check_replacement(default, declaration.name, span, tokens_within(span), scope, settings)
    return Hook(declaration, default, active)


def check_replacement(
    default: Definition,
    name: Token,
    span: Span,
    code: Sequence[Token],
    scope: Mapping[str, Binding],
    settings: CheckSettings,
) -> Definition:
    """Checks the code that takes the place of a hook's default, and must have the same effect."""
    wanted = default.word.summary
    inputs = [each or "x" for each in wanted.inputs] if wanted else ()
    active = _check_code(name, span.chunk, code, scope, settings, inputs)
    if wanted and (found := active.word.summary):
        # A hook with no code and no stack comment may be replaced by any code that keeps the depth.
        if not default.unit.parse.resolved and not default.declared:
            fits = len(found.inputs) == len(found.outputs)
        else:
            fits = _counts(found) == _counts(wanted)
        if not fits:
            hook = quoted(default.word.name)
            message = f"this has the effect {_effect(active)}, but the hook {hook} has {_effect(default)}"
            active.problems.append(Problem("effect-mismatch", span, message))
            active.word = active.word._replace(summary=None)
    return active


def _check_code(
    name: Token,
    chunk: Chunk,
    code: Sequence[Token],
    scope: Mapping[str, Binding],
    settings: CheckSettings,
    default_inputs: Sequence[str] = (),
) -> Definition:
    # The parser reports a `:`. What follows it is left out, so that it causes no more errors.
    end = next((n + 1 for n, token in enumerate(code) if token.text == ":"), None)
    return check_body(chunk, name, code[:end], scope, settings._replace(is_hook=True), default_inputs=default_inputs)


def _counts(summary: Summary) -> tuple[int, int]:
    return len(summary.inputs), len(summary.outputs)


def _effect(definition: Definition) -> str:
    unit = definition.unit
    return diagram(*unit.diagrams.slots(unit.graph.inputs), "--", *unit.diagrams.slots(unit.graph.outputs))


def check_calls(hooks: Sequence[Definition], bodies: Mapping[Identity, Definition]) -> Problem | None:
    """Reports a hook that calls itself, or hooks that nest too deep.

    Only hooks can make a cycle, since a hook sees every word, and every word sees it.
    """
    names = {hook.word.identity: hook.name for hook in hooks if hook.name}
    calls: dict[Identity, dict[Identity, Token]] = {}
    pending = list(reversed(names))
    while pending:
        if (word := pending.pop()) not in calls:
            made = bodies[word].unit.parse.calls
            calls[word] = {callee.identity: token for token, callee, _ in made if callee.identity in bodies}
            pending += calls[word]
    depths: dict[Identity, int] = {}
    try:
        for word in TopologicalSorter(calls).static_order():
            depths[word] = max((depths[callee] for callee in calls[word]), default=0) + (word in names)
            if depths[word] > limits.HOOK_DEPTH:
                return Problem(
                    "limit-exceeded", names[word], f"hooks call each other more than {limits.HOOK_DEPTH} deep"
                )
    except CycleError as error:
        cycle = error.args[1]  # in which each word is called by the next
        callee_of = dict(zip(cycle[1:], cycle, strict=False))
        for word in (each for each in names if each in callee_of):
            token = calls[word][callee_of[word]]
            through = "" if callee_of[word] == word else f", through {quoted(token.text)}"
            message = f"the hook {quoted(names[word].text)} calls itself{through}"
            return Problem("bad-definition", token, message, help="every word is inlined, so there is no recursion")
    return None

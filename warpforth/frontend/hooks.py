"""Hooks: words that the header defines, and that a caller may replace."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from warpforth.frontend.definitions import Definition, Setting, check_body
from warpforth.frontend.header import HookText
from warpforth.frontend.lexer import Span, tokens_within
from warpforth.frontend.pictures import picture
from warpforth.frontend.problems import Problem
from warpforth.frontend.source import quoted
from warpforth.frontend.steps import Binding
from warpforth.frontend.summary import HOOK, Summary, UserWord


@dataclass(eq=False)
class Hook:
    text: HookText
    default: Definition
    active: Definition  # the caller's replacement, or else the default

    @property
    def definitions(self) -> list[Definition]:
        return [self.default] if self.active is self.default else [self.default, self.active]

    def holds_in(self, scope: Mapping[str, Binding]) -> bool:
        return all(definition.unit.parse.holds_in(scope) for definition in self.definitions)


def mentions(text: HookText) -> set[str]:
    return {token.key for span in (text.code, text.replacement) if span for token in tokens_within(span)}


def check_hook(text: HookText, scope: Mapping[str, Binding], setting: Setting) -> Hook:
    own = setting._replace(origin=HOOK)

    def check(code: Span, least_inputs: Sequence[str] = ()) -> Definition:
        tokens = tokens_within(code)
        # The parser refuses a `:`, and the rest of that definition is no further mistake.
        end = next((n + 1 for n, token in enumerate(tokens) if token.text == ":"), None)
        return check_body(code.chunk, text.name, tokens[:end], scope, own, least_inputs=least_inputs)

    default = check(text.code)
    if text.replacement is None:
        return Hook(text, default, default)
    wanted = default.word.summary
    active = check(text.replacement, [name or "x" for name in wanted.inputs] if wanted else ())
    if wanted and (found := active.word.summary):
        # A hook with no code and no stack comment does not say how many values it may work on.
        is_open = not default.unit.parse.steps and not default.declared
        if len(found.inputs) != len(found.outputs) if is_open else _counts(found) != _counts(wanted):
            message = (
                f"this has the effect {_effect(active)}, but the hook {quoted(text.name.text)} has {_effect(default)}"
            )
            active.problems.append(Problem("effect-mismatch", text.replacement, message))
            active.word = UserWord(active.word.name, None, HOOK)
    return Hook(text, default, active)


def _counts(summary: Summary) -> tuple[int, int]:
    return len(summary.inputs), len(summary.outputs)


def _effect(definition: Definition) -> str:
    unit = definition.unit
    return picture(*unit.pictures.slots(unit.trace.inputs), "--", *unit.pictures.slots(unit.trace.outputs))


def recursions(hooks: Sequence[Hook], definitions: Sequence[Definition]) -> Iterator[Problem]:
    """A hook sees every word of the file, and each of those sees the hook."""
    bodies = {each.word.identity: each for each in (*definitions, *(hook.active for hook in hooks))}
    for hook in hooks:
        seen: set[tuple[str, str]] = set()
        for token, callee, _ in hook.active.unit.parse.calls:
            pending = [callee.identity]
            while pending:
                if (identity := pending.pop()) in bodies and identity not in seen:
                    seen.add(identity)
                    pending += [word.identity for _, word, _ in bodies[identity].unit.parse.calls]
            if hook.active.word.identity in seen:
                through = "" if callee.identity == hook.active.word.identity else f", through {quoted(token.text)}"
                message = f"the hook {quoted(hook.text.name.text)} calls itself{through}"
                yield Problem("bad-definition", token, message, help="every word is inlined, so there is no recursion")
                return

"""Matches the words of each control structure, as Forth's control-flow stack does.

A structure that cannot be completed is reported once and replaced by placeholders, so the walk sees only well-formed
ones.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from warpforth import limits
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.resolved_tokens import Local, LoopIndex, Meaning, Placeholder, ResolvedToken
from warpforth.frontend.syntax.tokens import Token
from warpforth.text import one_of, quoted
from warpforth.words import control
from warpforth.words.control import (
    AGAIN,
    BEGIN,
    CASE,
    DO,
    EACH,
    ELSE,
    ENDCASE,
    ENDEACH,
    ENDOF,
    IF,
    LOOP,
    OF,
    PLUS_LOOP,
    REPEAT,
    THEN,
    UNTIL,
    WHILE,
)
from warpforth.words.word import Word

# For each word that continues or ends a structure, the open words that it can follow.
_FOLLOWS = {
    ELSE: (IF, WHILE),
    THEN: (IF, ELSE, WHILE),
    WHILE: (BEGIN,),
    UNTIL: (BEGIN,),
    REPEAT: (BEGIN,),
    AGAIN: (BEGIN,),
    OF: (CASE,),
    ENDOF: (OF,),
    ENDCASE: (CASE,),
    LOOP: (DO,),
    PLUS_LOOP: (DO,),
    ENDEACH: (EACH,),
}
_CLOSERS = {
    IF: [THEN],
    ELSE: [THEN],
    WHILE: [THEN],
    BEGIN: [UNTIL, REPEAT, AGAIN],
    DO: [LOOP, PLUS_LOOP],
    CASE: [ENDCASE],
    OF: [ENDOF],
    EACH: [ENDEACH],
}


@dataclass(eq=False)
class _OpenStructure:
    """An entry of the control-flow stack: a structure whose closing word has not come yet."""

    word: Word
    opener: Token
    outer_locals: int  # how many locals were declared before it
    positions: list[int]  # of the resolved tokens that become placeholders if it is never closed
    words: list[Token]  # the structure's control words so far
    whiles: list["_OpenStructure"] = field(default_factory=list)
    reported: bool = False


class ControlStructures:
    """Tracks the open control structures during a parse, and the locals that are in scope in them."""

    def __init__(self, resolved: list[ResolvedToken]) -> None:
        self.locals: dict[str, Local] = {}  # the locals in scope
        self._declared: list[tuple[str, Local | None]] = []  # each name, and the local that it hid
        self.deepest = 0
        # The words of each structure, from its opener to its last closer.
        self.groups: list[list[Token]] = []
        self._resolved = resolved
        self._open: list[_OpenStructure] = []
        self._problems: list[Problem] = []
        self._outside_loops: list[Problem] = []
        # Opening words that were reported, each of which excuses one stray word that would have matched it.
        self._abandoned: Counter[Word] = Counter()
        self._too_deep = False

    @property
    def depth(self) -> int:
        return len(self._open)

    @property
    def counted_loops(self) -> list[Token]:
        return [each.opener for each in self._open if each.word is DO]

    def add(self, token: Token, word: Word) -> None:
        """Appends a control word to the resolved tokens, and opens, continues or closes its structure."""
        self._resolved.append(ResolvedToken(token, self._meaning(token, word)))
        self.deepest = max(self.deepest, self.depth)
        if self.depth > limits.NESTING:
            message = f"control structures nest more than {limits.NESTING} deep"
            self._problems.append(Problem("limit-exceeded", token, message))
            self._too_deep = True
            self._abandon_above(0, report=False)

    def declare(self, key: str, local: Local) -> None:
        """Brings a local into scope, until the innermost open structure closes."""
        self._declared.append((key, self.locals.get(key)))
        self.locals[key] = local

    def _forget_locals_after(self, kept: int) -> None:
        while len(self._declared) > kept:
            key, hidden = self._declared.pop()
            if hidden:
                self.locals[key] = hidden
            else:
                del self.locals[key]

    def auto_closed(self) -> list[ResolvedToken] | None:
        """Returns the tokens so far, with each open structure closed after an `EXIT`. None if none is open."""
        if not self._open:
            return None
        resolved = self._resolved.copy()
        for each in reversed(self._open):
            resolved += [ResolvedToken(replace(each.opener), word) for word in (control.EXIT, _CLOSERS[each.word][0])]
        return resolved

    def finish(self) -> list[Problem]:
        """Abandons the structures that are still open, and returns all the problems found."""
        self._abandon_above(0, report=not self._too_deep)
        lacks_a_do = any(self._is_loop_end(problem) for problem in self._problems)
        return self._problems + ([] if lacks_a_do else self._outside_loops)

    @staticmethod
    def _is_loop_end(problem: Problem) -> bool:
        return isinstance(problem.span, Token) and problem.span.key in ("loop", "+loop")

    def _meaning(self, token: Token, word: Word) -> Meaning:
        if self._too_deep:
            return Placeholder.EFFECT
        if word in (IF, BEGIN, CASE, EACH, *control.COUNTED):
            self._open_structure(token, DO if word in control.COUNTED else word)
        elif word in _FOLLOWS:
            return word if self._continue_or_close(token, word) else Placeholder.EFFECT
        elif word in (control.EXIT, control.LEAVE) and self._leaves_each(token, word):
            return Placeholder.EFFECT
        elif word is not control.EXIT:
            return self._use_loop(token, word)
        return word

    def _leaves_each(self, token: Token, word: Word) -> bool:
        """Reports an `EXIT` or a `LEAVE` that would jump out of an `EACH`. Returns whether this one would."""
        stops = (EACH,) if word is control.EXIT else (EACH, DO)
        innermost = next((each for each in reversed(self._open) if each.word in stops), None)
        if innermost is None or innermost.word is DO:
            return False
        related = [Label(innermost.opener, "this runs for every element")]
        message, note = f"{quoted(token.text)} cannot leave an `EACH`", "every element needs a result: use `IF .. ELSE`"
        self._problems.append(Problem("bad-control-flow", token, message, related=related, help=note))
        return True

    def _open_structure(self, token: Token, word: Word) -> None:
        self.groups.append([token])
        self._open.append(_OpenStructure(word, token, len(self._declared), [len(self._resolved)], self.groups[-1]))

    def _use_loop(self, token: Token, word: Word) -> Meaning:
        """Resolves a word that must be inside a `DO` loop: an index, `LEAVE` or `UNLOOP`."""
        is_index = word in control.INDICES
        needed = control.INDICES.index(word) + 1 if is_index else 1
        loops = [each for each in self._open if each.word is DO]
        if len(loops) < needed:
            where = ("a `DO` loop", "two nested `DO` loops", "three nested `DO` loops")[needed - 1]
            note = "a definition does not see its caller's loops: pass the index on the stack"
            in_word = is_index and token.chunk.is_definition
            message = f"`{word.name}` must be inside {where}"
            self._outside_loops.append(Problem("bad-control-flow", token, message, help=note if in_word else ""))
            return Placeholder.VALUE if is_index else Placeholder.EFFECT
        loops[-needed].positions.append(len(self._resolved))
        return LoopIndex(word, loops[-needed].opener) if is_index else word

    def _continue_or_close(self, token: Token, word: Word) -> bool:
        """Matches a word such as `ELSE` or `THEN` with an open structure. Returns whether one fits."""
        position = next((n for n in reversed(range(self.depth)) if self._can_continue(n, word)), None)
        if position is None:
            self._report_stray(token, word)
            return False
        self._abandon_above(position + 1, report=True, before=token)
        current = self._open[-1]
        if word is OF:
            self._open_structure(token, OF)
            return True
        current.words.append(token)
        if word is ENDOF:
            self._open[-2].positions += [*current.positions, len(self._resolved)]
        if word is WHILE:
            exit_ = _OpenStructure(WHILE, token, current.outer_locals, [len(self._resolved)], current.words)
            current.whiles.append(exit_)
            self._open.insert(-1, exit_)
            return True
        if word is REPEAT and not current.whiles:
            message = "this `REPEAT` has no `WHILE`"
            related = [Label(current.opener, "the loop starts here")]
            note = "write `BEGIN flag WHILE ... REPEAT`, or `BEGIN ... flag UNTIL`"
            self._problems.append(Problem("bad-control-flow", token, message, related=related, help=note))
            self._abandon_above(position, report=False)
            return False
        self._forget_locals_after(current.outer_locals)
        if word is ELSE:
            current.word = ELSE
            current.positions.append(len(self._resolved))
        else:
            del self._open[-2 if word is REPEAT else -1 :]
        return True

    def _can_continue(self, position: int, word: Word) -> bool:
        candidate = self._open[position]
        still_looping = candidate.word is WHILE and any(candidate in each.whiles for each in self._open)
        return candidate.word in _FOLLOWS[word] and not still_looping

    def _report_stray(self, token: Token, word: Word) -> None:
        """Reports a word that matches no open structure."""
        partner = next((each for each in _FOLLOWS[word] if self._abandoned[each]), None)
        if partner is not None:  # crossed structures, or a missing opener: already reported
            self._abandoned[partner] -= 1
        else:
            related = []
            if self._open:
                innermost = self._open[-1]
                innermost.reported = True
                related = [Label(innermost.opener, f"this needs {_closers(innermost.word)}")]
            message = f"this `{word.name}` has no `{_FOLLOWS[word][0].name}`"
            self._problems.append(Problem("bad-control-flow", token, message, related=related))
        if word is ELSE or word is WHILE:
            self._abandoned[_FOLLOWS[word][0]] += 1
        elif word is OF:
            self._abandoned.update([CASE, OF])

    def _abandon_above(self, depth: int, *, report: bool, before: Token | None = None) -> None:
        """Drops the open structures deeper than `depth`, and replaces their words by placeholders."""
        while self.depth > depth:
            unclosed = self._open.pop()
            for exit_ in unclosed.whiles:
                exit_.reported = True
            for position in unclosed.positions:
                self._resolved[position] = ResolvedToken(self._resolved[position].token, Placeholder.EFFECT)
            if report and not unclosed.reported:
                self._abandoned[unclosed.word] += 1
                related = [Label(before, "it must be closed before this")] if before else []
                message = f"this {quoted(unclosed.opener.text)} has no {_closers(unclosed.word)}"
                self._problems.append(Problem("bad-control-flow", unclosed.opener, message, related=related))


def _closers(word: Word) -> str:
    return one_of([f"`{closer.name}`" for closer in _CLOSERS[word]])

"""Resolves each token to what it means, and reads the words that take operands from the text, such as `TO`.

Control words are looked up like any other, so a file's own names always win over built-in ones.
"""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from warpforth import limits
from warpforth.diagnostics.source_files import has_undecoded_bytes
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.literals import OutOfRangeError, is_number, parse_number
from warpforth.frontend.syntax.local_lists import read_locals
from warpforth.frontend.syntax.problems import MAX_GUESSES, Label, Problem, Replacement
from warpforth.frontend.syntax.ptx_lines import misplaced_ptx
from warpforth.frontend.syntax.resolved_tokens import (
    Assignment,
    Binding,
    Constant,
    Local,
    LocalList,
    Meaning,
    NameDeclaration,
    NamedValue,
    Placeholder,
    ResolvedToken,
    ValueAssignment,
)
from warpforth.frontend.syntax.structure import ControlStructures
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind, end_of_line, is_unclosed_comment, lacks_its_bracket
from warpforth.ir.types import Array, Scalar
from warpforth.text import nearest, quoted
from warpforth.words import VOCABULARY, control, data, debugging, stack, unsupported

_RESERVED = {word.name for word in control.SYNTAX} | {"--", "|"}
_END_OF_LOCALS = "}$"
_LONGEST_OPERANDS = 200  # characters
_STRUCTURAL = frozenset(control.WORDS)
_CONTROL_NAMES = [word.name for word in control.WORDS if len(word.name) > 1]
_TESTS_OF_ZERO = (VOCABULARY["0="], VOCABULARY["0<>"])
# What starts a string, with the function that makes a word of it.
_QUOTING = {'s"': data.string, '."': debugging.text_printer, 'assert"': debugging.text_assertion}
_SYNONYMS = {control.ENDIF: control.THEN, control.BYE: control.EXIT}
_INDEX_DEPTHS = {word.name.casefold(): depth for depth, word in enumerate(control.INDICES, 1)}


@dataclass(frozen=True, slots=True, kw_only=True)
class UnknownWord(Problem):
    """A word that nothing defines. Its help and fixes need the whole file, and are worked out only when wanted."""

    span: Token
    key: str
    local_names: Sequence[str] = ()  # the latest in scope
    # For a word such as `DEFER`, the names that it was meant to declare. Their uses are not reported.
    intended_names: frozenset[str] = frozenset()


@dataclass(eq=False, slots=True)
class Parse:
    """The parser's result for one unit of code."""

    resolved: list[ResolvedToken] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unknown: list[UnknownWord] = field(default_factory=list)  # the whole file decides which of them are reported
    # The parse's dependencies: each name that it found in the scope, and each that it looked for in vain.
    found: dict[str, Binding] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    # Each use of a word that is not built in, with the number of structures around it.
    calls: list[tuple[Token, UserWord, int]] = field(default_factory=list)
    structures: list[list[Token]] = field(default_factory=list)  # the words of each control structure
    # If a structure is left open: the tokens with closing words added, so that an editor can show the stack inside it.
    auto_closed: list[ResolvedToken] | None = None
    is_balanced: bool = True  # whether every control word is matched
    nesting: int = 0  # the depth of the most deeply nested control structure
    has_exit: bool = False

    @property
    def has_placeholders(self) -> bool:
        return any(isinstance(meaning, Placeholder) for _, meaning in self.resolved)

    def is_valid_in(self, scope: Mapping[str, Binding]) -> bool:
        """Whether every name that the parser looked up would resolve the same way in `scope`."""
        return self.found.items() <= scope.items() and scope.keys().isdisjoint(self.missing)


def why_not_a_name(text: str) -> str | None:
    """Returns the reason why a text cannot be declared as a name, or None if it can."""
    if text in _RESERVED or text.startswith(":"):
        return "it is part of the language's syntax"
    if " " in text and text.partition(" ")[0].casefold() in _QUOTING:
        return "it is a string"
    if len(text) > limits.NAME_CHARACTERS:
        return f"it is longer than {limits.NAME_CHARACTERS} characters"
    if has_undecoded_bytes(text):
        return "it is not valid UTF-8"
    return "it is a number" if is_number(text) else None


def name_after(tokens: Sequence[Token], position: int) -> Token | None:
    """Returns the word straight after the token at `position`, if there is one in the same chunk."""
    name = tokens[position + 1] if position + 1 < len(tokens) else None
    return name if name and name.kind is TokenKind.WORD and name.chunk is tokens[position].chunk else None


def parse(tokens: Sequence[Token], scope: Mapping[str, Binding], own_name: Token | None = None) -> Parse:
    """Parses a unit of code. `own_name` names the definition or hook whose body it is, to detect recursion."""
    return _Parser(scope, own_name).parse(tokens)


class _Parser:
    def __init__(self, scope: Mapping[str, Binding], own_name: Token | None) -> None:
        self._scope = scope
        self._own_name = own_name
        self._result = Parse()
        self._structures = ControlStructures(self._result.resolved)
        self._missing: set[str] = set()
        self._shadowing: set[Local] = set()
        self._rebindings: list[tuple[Local, Local]] = []  # a local, and a later one that hides it

    def parse(self, tokens: Sequence[Token]) -> Parse:
        result, position = self._result, 0
        while position < len(tokens):
            token = tokens[position]
            position += 1
            if token.kind is not TokenKind.WORD:
                self._check_comment(token)
            elif token.text in control.LOCALS:
                position = self._read_locals(tokens, position)
            elif (key := token.key) in _READERS and not (key in self._structures.locals or self._look_up(key)):
                position = _READERS[key](self, tokens, position)
            else:
                unknown = len(result.unknown)
                self._read_word(token, key)
                if key in _QUOTING and result.resolved[-1].meaning is Placeholder.EFFECT:
                    position = _position_at(tokens, position, end_of_line(token))
                elif len(result.unknown) > unknown:
                    position = self._skip_operands(tokens, position)
        self._check_unrolling()
        result.auto_closed = self._structures.auto_closed()
        unpaired = self._structures.finish()
        result.structures, result.is_balanced = self._structures.groups, not unpaired
        # A misspelt control word, or a comment that swallowed one, explains why another is unmatched.
        if unpaired and (is_unclosed_comment(tokens[-1]) or self._has_misspelt_control_word()):
            unpaired = [problem for problem in unpaired if problem.code != "bad-control-flow"]
        result.problems += unpaired
        if "?dup" in self._missing:
            self._check_query_dups()
        if self._rebindings and not result.problems and not result.unknown:
            result.problems += _unread_locals(self._rebindings, result.resolved)
        result.nesting = self._structures.deepest
        # Every edit tests these for every definition. Interned, they stay in the processor's cache.
        result.missing = tuple(map(sys.intern, self._missing))
        return result

    def _skip_operands(self, tokens: Sequence[Token], position: int) -> int:
        """Skips the text that belongs to an unknown word, such as the string after `."`, to avoid more errors."""
        word = tokens[position - 1]
        if word.text[0] == "\\":  # most likely a comment that lacks its space, and so does nothing
            self._result.resolved.pop()
            return _position_at(tokens, position, end_of_line(word))
        ending = _END_OF_LOCALS if word.text[0] == "{" else unsupported.ENDINGS.get(word.key)
        if not ending and word.key not in unsupported.DEFINERS:
            return position
        line = tokens[position : _position_after_line(tokens, position, len(tokens))]
        if ending:
            ends = (n for n, token in enumerate(line, 1) if re.search(ending, token.text[-_LONGEST_OPERANDS:]))
            operands = [] if word.text.endswith("}") else line[: next(ends, 0)]
        else:
            operands = line[:1]
        intended = frozenset(token.key.strip("{}") for token in (word, *operands))
        self._result.unknown[-1] = replace(self._result.unknown[-1], intended_names=intended)
        return position + len(operands)

    def _check_unrolling(self) -> None:
        """Reports each `UNROLL` that is not straight before a counted loop."""
        resolved = self._result.resolved
        for position in [n for n, item in enumerate(resolved) if item.meaning is control.UNROLL]:
            following = [item.meaning for item in resolved[position + 1 : position + 2]]
            if not any(each is Placeholder.EFFECT or each in control.COUNTED for each in following):
                message = "`UNROLL` must stand straight before a `DO`, `?DO` or `+DO`"
                note = "it comes after the bounds: `limit start UNROLL DO`"
                self._result.problems.append(Problem("bad-control-flow", resolved[position].token, message, help=note))

    def _check_query_dups(self) -> None:
        """Reports each `?DUP` that no branch follows, since the depth would then depend on a value."""
        resolved = self._result.resolved
        for position in [n for n, item in enumerate(resolved) if item.meaning is stack.QUERY_DUP]:
            following = (item.meaning for item in resolved[position + 1 : position + 3])
            branch = next((each for each in following if each not in _TESTS_OF_ZERO), None)
            if branch in (control.IF, control.WHILE, control.UNTIL):
                continue
            token = resolved[position].token
            resolved[position] = ResolvedToken(token, Placeholder.EFFECT)
            if self._result.auto_closed:
                self._result.auto_closed[position] = resolved[position]
            if branch is not Placeholder.EFFECT:
                message = "`?DUP` must stand straight before an `IF`, `WHILE` or `UNTIL`, or a `0=` and one of those"
                note = "the stack's depth cannot depend on a value: write `DUP IF .. ELSE DROP THEN`"
                self._result.problems.append(Problem("bad-control-flow", token, message, help=note))

    def _has_misspelt_control_word(self) -> bool:
        keys = {word.key.replace("0", "o") for word in self._result.unknown[:20]}
        return any(key in ("-do", "u+do") or nearest(key, _CONTROL_NAMES) for key in keys)

    def _report(self, problem: Problem, placeholder: Placeholder, token: Token) -> None:
        """Records a problem, and puts a placeholder in the token's place."""
        self._result.problems.append(problem)
        self._result.resolved.append(ResolvedToken(token, placeholder))

    def _check_comment(self, token: Token) -> None:
        if token.kind is TokenKind.UNSPACED_COMMENT:
            word, spaced = token.text.split()[0], f"( {token.text[1:-1].rstrip()} )"
            self._result.problems.append(
                Problem(
                    "unknown-word",
                    Span(token.chunk, token.start, token.start + len(word)),
                    f"unknown word {quoted(word)}",
                    help="a comment starts with `(` and a space",
                    fixes=[Replacement("Put a space after `(`", token, spaced)],
                )
            )
        elif token.kind is TokenKind.PTX:
            self._result.problems.append(misplaced_ptx(token))
        elif lacks_its_bracket(token):
            opener = Span(token.chunk, token.start, token.start + 1)
            reach = "to the end of the file" if is_unclosed_comment(token) else "into the next kernel"
            message = f"this `(` has no `)`, so the comment runs {reach}"
            self._report(Problem("bad-control-flow", opener, message), Placeholder.EFFECT, token)

    def _look_up(self, key: str) -> Binding | None:
        """Looks a name up in the scope, and records that the parse depends on the answer."""
        binding = self._scope.get(key)
        if binding is None:
            self._missing.add(key)
        else:
            self._result.found[key] = binding
        return binding

    def _read_word(self, token: Token, key: str) -> None:
        meaning: Meaning | None
        if meaning := self._structures.locals.get(key):
            self._check_shadowing(token, meaning)
        elif meaning := self._look_up(key):
            if isinstance(meaning, UserWord):
                self._result.calls.append((token, meaning, self._structures.depth))
        elif meaning := VOCABULARY.get(key):
            if meaning is control.BYE and self._own_name:
                note = "a word can only return, with `EXIT`: move it to the top-level code"
                problem = Problem("bad-control-flow", token, "`BYE` cannot stand inside a definition", help=note)
                return self._report(problem, Placeholder.EFFECT, token)
            meaning = _SYNONYMS.get(meaning, meaning)
            if meaning in _STRUCTURAL:
                self._result.has_exit |= meaning is control.EXIT
                return self._structures.add(token, meaning)
            if key in _QUOTING:
                problem = Problem("bad-literal", token, f'this {quoted(token.text)} has no closing `"` on its line')
                return self._report(problem, Placeholder.EFFECT, token)
            if meaning in control.SYNTAX:
                opener = next((each for each, closer in control.LOCALS.items() if closer == token.text), ":")
                message = f"this `{token.text}` has no `{opener}`"
                if token.text == ":":
                    message = "a definition cannot start here"
                return self._report(Problem("bad-definition", token, message), Placeholder.EFFECT, token)
        elif " " in key and (opener := key.partition(" ")[0]) in _QUOTING:
            meaning = _QUOTING[opener](token.text[len(opener) + 1 : -1])
        else:
            return self._read_number(token)
        return self._result.resolved.append(ResolvedToken(token, meaning))

    def _read_number(self, token: Token) -> None:
        """Reads a token that no name matches: a number, or else a recursive call or an unknown word."""
        try:
            number = parse_number(token.text)
        except OutOfRangeError as reason:
            message = f"{quoted(token.text)} does not fit in a cell"
            return self._report(Problem("bad-literal", token, message, help=str(reason)), Placeholder.VALUE, token)
        if number is not None:
            return self._result.resolved.append(ResolvedToken(token, number))
        if self._own_name and token.key in (self._own_name.key, "recurse"):
            problem = Problem(
                "bad-definition",
                token,
                f"{quoted(self._own_name.text)} calls itself",
                related=[Label(self._own_name, "it is being defined here")],
                help="every word is inlined, so there is no recursion: use a loop",
            )
            return self._report(problem, Placeholder.EFFECT, token)
        latest = islice(reversed(self._structures.locals.values()), MAX_GUESSES)
        message, names = f"unknown word {quoted(token.text)}", [local.token.text for local in latest]
        self._result.unknown.append(UnknownWord("unknown-word", message, span=token, key=token.key, local_names=names))
        replacement = unsupported.REPLACEMENTS.get(token.key)
        substitute = (
            VOCABULARY.get(replacement[0].casefold(), Placeholder.EFFECT) if replacement else Placeholder.EFFECT
        )
        return self._result.resolved.append(
            ResolvedToken(token, Placeholder.EFFECT if substitute in _STRUCTURAL else substitute)
        )

    def _check_shadowing(self, token: Token, local: Local) -> None:
        """Warns, once for each local, of a use that seems to mean a name that the local hides."""
        if local in self._shadowing:
            return
        hidden, index_depth = self._look_up(token.key), _INDEX_DEPTHS.get(token.key)
        if isinstance(hidden, (Scalar, Array, Constant)):
            if token.text != hidden.name or token.text == local.token.text:
                return
            what = ("the constant " if isinstance(hidden, Constant) else "the header's ") + quoted(hidden.name)
        elif hidden is None and index_depth and len(self._structures.counted_loops) >= index_depth:
            what = f"the loop index `{token.text.upper()}`"
        else:
            return
        self._shadowing.add(local)
        self._result.problems.append(
            Problem(
                "shadowed-name",
                token,
                f"this is the local {quoted(local.token.text)}, not {what}",
                related=[Label(local.token, "declared here")],
                help="names ignore case: give the local another name",
            )
        )

    def _read_assignment(self, tokens: Sequence[Token], position: int) -> int:
        """Reads from just after a `TO` or a `+TO`, and returns the position after its name."""
        word, name = tokens[position - 1], name_after(tokens, position - 1)
        adds = VOCABULARY[word.key] is data.PLUS_TO
        what, target = f"`{word.text.upper()}`", "a `VALUE`" if adds else "a local or a `VALUE`"
        if name is None:
            problem = Problem("bad-definition", word, f"{what} needs the name of {target} after it")
            self._report(problem, Placeholder.EFFECT, word)
            return position
        local = self._structures.locals.get(name.key)
        binding = local or self._look_up(name.key)
        if local and not adds:
            local.is_assigned = True
            self._result.resolved.append(ResolvedToken(word, Assignment(local, name)))
        elif isinstance(binding, NamedValue) or binding is Placeholder.VALUE:
            value = binding if isinstance(binding, NamedValue) else None
            self._result.resolved.append(ResolvedToken(word, ValueAssignment(value, name, adds)))
        elif binding or name.key in VOCABULARY or is_number(name.text):
            note = "declare one first: `0 { name }`, or `0 VALUE name`"
            if local:
                note = f"write {quoted(f'{name.text} + TO {name.text}')}"
            elif isinstance(binding, Array) and binding.is_data:
                note = f"store to it: {quoted(name.text + (' +!' if adds else ' !'))}"
            message = f"{quoted(name.text)} is not {target}, so {what} cannot change it"
            self._report(Problem("bad-definition", name, message, help=note), Placeholder.EFFECT, word)
        else:
            self._read_number(name)  # which reports it as unknown
        return position + 1

    def _read_declaration(self, tokens: Sequence[Token], position: int) -> int:
        """Reads from just after a word such as `CONSTANT`, and returns the position after its name."""
        token, name = tokens[position - 1], name_after(tokens, position - 1)
        word = data.DEFINERS[token.key]
        if self._own_name and word is data.CREATE:  # it would read its name when the definition runs
            message = "a `CREATE` cannot stand inside a definition"
            self._report(
                Problem("bad-definition", token, message, help=unsupported.NO_DEFINERS), Placeholder.EFFECT, token
            )
            return position
        if name is None:
            problem = Problem("bad-definition", token, f"`{word.name}` needs a name after it")
            self._report(problem, Placeholder.EFFECT, token)
            return position
        if reason := why_not_a_name(name.text):
            what = "a constant" if word in data.CONSTANT_DEFINERS else "data"
            problem = Problem("bad-definition", name, f"{quoted(name.text)} cannot name {what}: {reason}")
            self._report(problem, Placeholder.EFFECT, token)
        elif self._own_name or self._structures.depth:
            note = "move it to the top level, or use a local: `{ name }`"
            message = f"a `{word.name}` cannot stand inside a {'definition' if self._own_name else 'control structure'}"
            self._result.problems.append(Problem("bad-definition", token, message, help=note))
            local = Local(name)
            self._structures.declare(name.key, local)
            if not word.inputs:
                self._result.resolved.append(ResolvedToken(token, Placeholder.VALUE))
            self._result.resolved.append(ResolvedToken(token, LocalList([local], 0, [])))
        else:
            binding = self._look_up(name.key) if word in (data.VALUE, data.FVALUE) else None
            value = binding if isinstance(binding, NamedValue) else None
            self._result.resolved.append(ResolvedToken(token, NameDeclaration(word, name, value)))
        return position + 1

    def _read_character(self, tokens: Sequence[Token], position: int) -> int:
        """Reads from just after a `CHAR`, and returns the position after its operand."""
        word, operand = tokens[position - 1], name_after(tokens, position - 1)
        if operand is None or (operand.text == ";" and word.chunk.is_definition):
            message, note = (
                f"{quoted(word.text)} needs a word after it",
                "write `'('`, `':'`, `';'` or `'\\'` for those",
            )
            self._report(Problem("bad-literal", word, message, help=note), Placeholder.VALUE, word)
            return position
        self._result.resolved += [
            ResolvedToken(word, VOCABULARY[word.key]),
            ResolvedToken(operand, ord(operand.text[0])),
        ]
        return position + 1

    def _read_size(self, tokens: Sequence[Token], position: int) -> int:
        """Reads from just after the `HERE` of `HERE name -`, and returns the position after the `-`."""
        word, rest = tokens[position - 1], tokens[position : position + 2]
        if self._own_name:  # it runs after all the data has been defined, and so means the memory beyond that
            self._read_word(word, word.key)
            return position
        is_idiom = len(rest) == 2 and rest[1].text == "-" and not self._look_up("-")
        named = self._look_up(rest[0].key) if is_idiom else None
        if named is Placeholder.VALUE or (isinstance(named, Array) and named.is_data):
            # No address is known when compiling, so the size takes the place of `HERE`, and `-` drops the other.
            size = named.size if isinstance(named, Array) else named
            self._result.resolved += map(ResolvedToken, (word, *rest), (size, named, VOCABULARY["drop"]))
            return position + 2
        message = "in top-level code, `HERE` serves only in `HERE name -`, which gives the size of data"
        note = "name the memory: `CREATE name bytes ALLOT`"
        self._report(Problem("bad-definition", word, message, help=note), Placeholder.EFFECT, word)
        return position

    def _read_locals(self, tokens: Sequence[Token], position: int) -> int:
        """Reads from just after a `{`, and returns the position after its `}`."""
        opener = tokens[position - 1]
        closer = control.LOCALS[opener.text]
        marks = (*control.LOCALS, *control.LOCALS.values())
        end = next((n for n in range(position, len(tokens)) if tokens[n].text in marks), len(tokens))
        closed = end < len(tokens) and tokens[end].text not in control.LOCALS
        if not closed:
            end = _position_after_line(tokens, position, end)
        words = [token for token in tokens[position:end] if token.kind is TokenKind.WORD]
        declared, problem = read_locals(words, why_not_a_name)
        if not closed or tokens[end].text != closer:
            problem = Problem("bad-definition", opener, f"this `{opener.text}` has no `{closer}`")
        for local in declared.names:
            key = local.token.key if closed else local.token.key.rstrip("}")
            if (earlier := self._structures.locals.get(key)) and not key.startswith("_"):
                self._rebindings.append((earlier, local))
            self._structures.declare(key, local)
        if problem:
            self._report(problem, Placeholder.EFFECT, opener)
        self._result.resolved.append(ResolvedToken(opener, declared))
        if problem:
            self._result.resolved.append(ResolvedToken(opener, Placeholder.EFFECT))
        return end + 1 if closed else end


# The words that read their operand from the text, unless the file gives their names another meaning.
_READERS: dict[str, Callable[[_Parser, Sequence[Token], int], int]] = {
    **dict.fromkeys(("to", "+to"), _Parser._read_assignment),
    **dict.fromkeys(data.DEFINERS, _Parser._read_declaration),
    **dict.fromkeys(("char", "[char]"), _Parser._read_character),
    "here": _Parser._read_size,
}


def _unread_locals(rebindings: Sequence[tuple[Local, Local]], resolved: Sequence[ResolvedToken]) -> Iterator[Problem]:
    """Warns where a name is bound twice, and one of the two locals is never read."""
    settled = {meaning for _, meaning in resolved if isinstance(meaning, Local)}
    for earlier, later in rebindings:
        name = quoted(later.token.text)
        if later not in settled:
            settled.add(later)
            note = f"braces make a new local: to change the first, write {quoted(f'TO {later.token.text}')}"
            related = [Label(earlier.token, "this one keeps its value")]
            yield Problem("unread-local", later.token, f"this new {name} is never read", related=related, help=note)
        elif earlier not in settled:
            settled.add(earlier)
            message, note = f"this {name} is bound again, and never read", "start its name with `_` if that is meant"
            yield Problem(
                "unread-local", earlier.token, message, related=[Label(later.token, "bound again here")], help=note
            )


def _position_after_line(tokens: Sequence[Token], position: int, last: int) -> int:
    """Returns the position, at most `last`, of the first token past the line of the one before `position`."""
    opener = tokens[position - 1]
    rest = opener.chunk.text[opener.start : opener.start + _LONGEST_OPERANDS].replace("\r", "\n").partition("\n")[0]
    return min(_position_at(tokens, position, opener.start + len(rest)), last)


def _position_at(tokens: Sequence[Token], position: int, offset: int) -> int:
    """Advances `position` to the first token that starts at or after `offset` in the previous token's chunk."""
    chunk = tokens[position - 1].chunk
    while position < len(tokens) and tokens[position].chunk is chunk and tokens[position].start < offset:
        position += 1
    return position

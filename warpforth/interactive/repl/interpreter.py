"""Runs the text of a line: its definitions, directives, commands and phrases."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from warpforth import limits
from warpforth.debugger.phrases.cells import Address
from warpforth.debugger.phrases.checking import check_phrase
from warpforth.debugger.phrases.code import Code
from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.diagnostics.source import Source
from warpforth.errors import ArgumentError, CompileError, KernelFault, WarpForthError
from warpforth.frontend.header.directives import split_directive
from warpforth.frontend.program import includes
from warpforth.frontend.program.includes import IncludeError, Search
from warpforth.frontend.syntax.lexer import ChunkLayout, TooManyWordsError
from warpforth.frontend.syntax.parser import parse, why_not_a_name
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Constant, LocalList, NamedAddress, NamedValue
from warpforth.frontend.syntax.tokens import Chunk, Span, Token, TokenKind
from warpforth.interactive.repl import descriptions, output
from warpforth.interactive.repl.descriptions import COMMANDS
from warpforth.interactive.repl.dictionary import Dictionary
from warpforth.interactive.repl.lines import Scanner
from warpforth.interactive.repl.memory import AllotmentError, Transfer, cell_contents, merged
from warpforth.interactive.repl.output import Lanes
from warpforth.interactive.repl.state import State
from warpforth.ir.types import Array
from warpforth.text import count, one_of, quoted
from warpforth.words import control, data

_DECLARATIONS = ("const", "type", "record", "shared", "private")
_TO_LEAVE = "`BYE` or Ctrl-D ends the session, and `HELP` lists the commands"
_Item = TypeVar("_Item")
_serial = itertools.count(1).__next__


@dataclass
class Reply:
    """What came of a line."""

    printed: list[str] = field(default_factory=list)
    redefined: list[str] = field(default_factory=list)  # the names that had another meaning
    warnings: list[Diagnostic] = field(default_factory=list)
    error: WarpForthError | None = None
    is_interrupted: bool = False
    is_unfinished: bool = False  # nothing has run yet, and the next line continues this one
    is_last: bool = False  # it ran `BYE`
    has_shown_stack: bool = False  # the last thing that it did was `.S`


class ByeError(Exception):
    """Ends a line at its `BYE`."""


def laid_out(text: str) -> ChunkLayout:
    try:
        return ChunkLayout().edited(text)
    except TooManyWordsError:
        raise ArgumentError(f"the text has more than {limits.SOURCE_WORDS:,} words") from None


class Interpreter:
    """Runs one text, and the files that it includes. It compiles the words between one command and the next."""

    def __init__(self, state: State, reply: Reply, search: Search, timeout: float | None) -> None:
        self._state, self._reply, self._search, self._timeout = state, reply, search, timeout
        self._open_files: list[str] = []

    @property
    def _dictionary(self) -> Dictionary:
        return self._state.dictionary

    def _error(self, code: str, span: Span, message: str, help: str = "") -> CompileError:
        return self._dictionary.error(Problem(code, span, message, help=help))

    def _print(self, text: str) -> None:
        self._reply.printed += [text] if text else []

    def run(self, layout: ChunkLayout, name: str) -> None:
        source = Source(layout.text, name)
        self._dictionary.places.update({chunk: (source, start) for chunk, start in layout.offsets.items()})
        for chunk in layout.chunks:
            if chunk.is_definition:
                self._define(chunk)
            else:
                self._run_code(chunk)

    def _define(self, chunk: Chunk) -> None:
        self._note_redefinition(chunk.tokens[1:2])
        self._reply.warnings += self._dictionary.define(chunk)[1]

    def _note_redefinition(self, names: Sequence[Token]) -> None:
        self._reply.redefined += [name.text for name in names if descriptions.look_up(self._dictionary, name.key)]

    def _run_code(self, chunk: Chunk) -> None:
        scanner, phrase, allots = Scanner(chunk.tokens, self._state), list[Token](), False
        for words in scanner:
            first, key = words[0], scanner.built_in(words[0])
            is_directive = first.kind is TokenKind.DIRECTIVE
            is_command = is_directive or key in COMMANDS or key in data.DEFINERS or key in control.LOCALS
            if key in ("quit", "exit") and len(chunk.tokens) == 1:
                raise self._error("bad-control-flow", first, f"{quoted(first.text)} has nothing to leave", _TO_LEAVE)
            if is_command and not scanner.is_nested:
                self._run_phrase(phrase)
                phrase.clear()
                self._reply.has_shown_stack = key == ".s"
                if is_directive:
                    self._run_directive(first)
                else:
                    self._run_command(key, words)
            elif is_directive or (key in COMMANDS and key != ".s"):
                what = "a directive" if is_directive else quoted(first.text)
                raise self._error("bad-control-flow", first, f"{what} cannot stand inside a structure, or after `>R`")
            else:
                phrase += words
                allots |= self._dictionary.allots(self._dictionary.scope.get(first.key))
                if allots and not scanner.is_nested:  # the words that follow must find the data at its new size
                    self._run_phrase(phrase)
                    phrase, allots = [], False
        self._run_phrase(phrase)

    def _run_phrase(self, tokens: Sequence[Token]) -> None:
        state, dictionary = self._state, self._dictionary
        dictionary.include_standard_words(tokens)
        parsed = parse(tokens, dictionary.scope)
        if not (parsed.resolved or parsed.problems or parsed.unknown):
            return
        for token, word, _ in parsed.calls:
            if word.summary and word.summary.allots:
                raise self._error("bad-definition", token, f"{quoted(token.text)} allots only within its own file")
        self._reply.has_shown_stack = False
        transfer = Transfer(state.memory, state.lanes)
        stack = [partial(transfer.value_of, cells=cells) for cells in state.stack]
        surroundings = dictionary.surroundings(dictionary.places[tokens[0].chunk][0])
        phrase = check_phrase(parsed, stack, surroundings, state.lanes)
        code = transfer.compile(phrase)
        try:
            state.stack[phrase.untouched :] = transfer.run(code, self._timeout)
        except KernelFault as fault:
            if fault.diagnostic and fault.thread:  # a session has no blocks or threads to name
                label = f"in lane {fault.thread[0]}" if state.lanes > 1 else ""
                fault.diagnostic = replace(fault.diagnostic, label=label)
            raise
        finally:
            printed = [list(code.printed(lane)) for lane in range(state.lanes)]
            self._print(output.printed_text(printed, dictionary.precision))
            self._print("\n... and more, which was dropped\n" if code.has_dropped_output else "")
        if allotting := next((token for token, meaning in parsed.resolved if dictionary.allots(meaning)), None):
            self._allot(allotting, code)

    def _allot(self, word: Token, code: Code) -> None:
        state = self._state
        actions = [
            [
                each
                for each in code.printed(lane)
                if isinstance(each.printout, output.Action) and each.printout.text in output.ALLOTTING
            ]
            for lane in range(state.lanes)
        ]
        if state.latest is None:
            if all(each.printout.text == "ALIGN" for own in actions for each in own):
                return
            note = "it must follow a `CREATE name` or a `VARIABLE name`"
            raise self._error("bad-definition", word, f"{quoted(word.text)} has no data to add to", note)
        try:
            if code.has_dropped_output:
                raise AllotmentError("runs too many times in one phrase")
            state.memory.allot(state.latest, actions)
        except AllotmentError as error:
            raise self._error("bad-definition", word, f"{quoted(word.text)} {error}") from None
        self._grow(state.latest)

    def _grow(self, array: Array) -> None:
        """Lets the words that follow know the latest data's new size."""
        self._state.latest = self._state.memory.current(array)
        if self._dictionary.scope.get(array.name.casefold()) is array:
            self._dictionary.bind(array.name, self._state.latest)

    def _run_command(self, key: str, words: Sequence[Token]) -> None:
        state, word = self._state, words[0]
        if key in control.LOCALS:
            return self._declare_locals(words)
        if key in (*data.DEFINERS, "see", "include") and (len(words) < 2 or words[1].kind is not TokenKind.WORD):
            raise self._error("bad-definition", word, f"{quoted(word.text)} needs a name after it")
        match key:
            case ".s":
                self._print(f"{output.stack_text(state.stack, self._dictionary.precision)} ")
            case "depth":
                state.stack.append([len(state.stack)])
            case "clearstack":
                state.stack.clear()
            case "words":
                self._print(f"{descriptions.listing(self._dictionary)}\n")
            case "help":
                self._print(f"{descriptions.help_text()}\n")
            case ".(":
                if not (text := word.to(words[-1]).source_text).endswith(")"):
                    raise self._error("bad-literal", word, "this `.(` has no `)`")
                self._print(text[len(".( ") : -1])
            case "see":
                self._see(words[1])
            case "include":
                self._include(words[1].to(words[-1]))
            case "lanes":
                self._set_lanes(word)
            case "bye":
                raise ByeError
            case _:
                self._declare(*words)
        return None

    def _pop(self, word: Token, number: int = 1) -> list[Lanes]:
        stack = self._state.stack
        if len(stack) < number:
            message = f"{quoted(word.text)} needs {count(number, 'value')}, but the stack has {len(stack) or 'none'}"
            raise self._error("stack-underflow", word, message)
        return [stack.pop() for _ in range(number)][::-1]

    def _pop_integer(self, word: Token, allowed: range) -> int:
        ((number, *others),) = self._pop(word)
        if others or not isinstance(number, int) or number not in allowed:
            message = (
                f"{quoted(word.text)} needs an integer from {allowed[0]} to {allowed[-1]:,}, the same in each lane"
            )
            raise self._error("type-mismatch", word, message)
        return number

    def _set_lanes(self, word: Token) -> None:
        """Fewer lanes keep what they have, and a new lane starts as a copy of the first."""
        state, lanes = self._state, self._pop_integer(word, range(1, limits.WARP + 1))

        def resized(items: Sequence[_Item]) -> Sequence[_Item]:
            return merged([*items, *[items[0]] * lanes][:lanes])

        state.stack[:], state.lanes = map(resized, state.stack), lanes
        state.memory.contents.update(
            {key: resized(each) for key, each in state.memory.contents.items() if len(each) > 1}
        )

    def _see(self, name: Token) -> None:
        self._dictionary.include_standard_words([name])
        if (meaning := descriptions.look_up(self._dictionary, name.key)) is None:
            if unknown := parse([name], self._dictionary.scope).unknown:
                raise self._dictionary.error(unknown[0])
            raise self._error("unknown-word", name, f"{quoted(name.text)} is not the name of a word")
        self._print(f"{descriptions.definition(self._dictionary, meaning)}\n")

    def _declare(self, word: Token, name: Token) -> None:
        """Runs a word such as `CONSTANT` or `VARIABLE`."""
        state, definer = self._state, data.DEFINERS[word.key]
        if reason := why_not_a_name(name.text):
            raise self._error("bad-definition", name, f"{quoted(name.text)} cannot be a name: {reason}")
        self._note_redefinition([name])
        if definer is data.BUFFER or definer in data.INITIAL_CELLS:
            size = data.INITIAL_CELLS.get(definer, 0) * 8
            size += self._pop_integer(word, range(limits.PRIVATE_BYTES + 1)) if definer is data.BUFFER else 0
            state.latest = _new_data(name, size)
            return self._dictionary.bind(name.text, state.latest)
        (cells,) = self._pop(word)
        if definer in (data.FVALUE, data.FCONSTANT):
            cells = self._as_floats(word, cells)
        if definer not in data.CONSTANT_DEFINERS:
            return self._declare_value(name, cells)
        value, *others = cells
        if others:
            note = "a `VALUE` has a cell for each lane"
            raise self._error("bad-definition", word, f"the value of {quoted(name.text)} differs between lanes", note)
        constant = NamedAddress(name.text, value.array.whole, value.offset) if isinstance(value, Address) else None
        return self._dictionary.bind(name.text, constant or Constant(name.text, repr(value)))

    def _as_floats(self, word: Token, cells: Lanes) -> Lanes:
        if cells != [0] and not isinstance(cells[0], float):
            raise self._error("type-mismatch", word, f"{quoted(word.text)} needs a float", "`S>F` converts an integer")
        return cells if isinstance(cells[0], float) else [0.0]

    def _declare_value(self, name: Token, cells: Lanes) -> None:
        array = _new_data(name, 8)
        self._state.memory[array] = cell_contents(cells)
        self._dictionary.bind(name.text, NamedValue(array, is_float=isinstance(cells[0], float)))

    def _declare_locals(self, words: Sequence[Token]) -> None:
        """Locals outside any structure last for the session, as values."""
        parsed = parse(words, self._dictionary.scope)
        if parsed.problems:
            raise self._dictionary.error(parsed.problems[0])
        declared = parsed.resolved[0].meaning
        assert isinstance(declared, LocalList)
        values = [*self._pop(words[0], len(declared.names) - declared.zeroed), *[[0]] * declared.zeroed]
        for local, cells in zip(declared.names, values, strict=True):
            self._declare_value(local.token, self._as_floats(local.token, cells) if local.is_float else cells)

    def _run_directive(self, line: Token) -> None:
        directive = split_directive(line)
        if directive.key == "include":
            self._dictionary.include(line, directive.rest.source_text)
        elif directive.key == "precision":
            self._state.dictionary = self._dictionary.at_precision(self._dictionary.precision_of(line))
        elif directive.key in _DECLARATIONS:
            self._dictionary.declare(line)
        else:
            allowed = one_of([f"`{key}`" for key in ("include", "precision", *_DECLARATIONS)])
            note = f"a directive here is {allowed}, and `INCLUDE path` brings in the words of a kernel's file"
            raise self._error("bad-header", line, "this is not a directive that the REPL has", note)

    def _include(self, operand: Span) -> None:
        dictionary, path = self._dictionary, operand.source_text.strip('"')
        if operand.source_text.casefold() in includes.standard_names():
            return dictionary.include(operand, path)
        try:
            source = self._search.read(dictionary.places[operand.chunk][0].name, path)
        except IncludeError as error:
            raise self._error(error.code, operand, str(error), error.help) from None
        layout = laid_out(source.text.removeprefix("\ufeff"))
        if layout.directives:
            file = dictionary.check(source)
            has_errors = any(each.has_errors for each in file.programs)
            if has_errors and (file.kernels or file.programs[0].header.hooks):
                raise CompileError(file.diagnostics)
            if file.kernels:
                return dictionary.include_kernels(source)
            if not has_errors:
                return dictionary.include(operand, f'"{path}"')
        # Anything else is run as if it were typed.
        if source.name in self._open_files:
            raise self._error("bad-header", operand, f"{quoted(path, 200)} includes itself")
        if len(self._open_files) >= limits.INCLUDE_DEPTH:
            raise self._error("limit-exceeded", operand, f"includes nest more than {limits.INCLUDE_DEPTH} deep")
        self._open_files.append(source.name)
        self.run(layout, source.name)
        self._open_files.pop()
        return None


def _new_data(name: Token, size: int) -> Array:
    """A library of its own keeps it apart from any other data of its name."""
    return Array.of_data(name.text, bytes(size), library=f"data {_serial()}")

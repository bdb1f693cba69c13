"""Works out the size and the initial contents of each variable, `VALUE` and table.

The words from `CREATE name` to the last `,` or `ALLOT` before the next declaration run here, when compiling.
"""

import struct
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from warpforth import limits
from warpforth.dtypes import CELL_BYTES, to_f32
from warpforth.frontend.program.constants import ConstantDefinition, Evaluation
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.parser import Parse, parse
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Meaning, NamedValue
from warpforth.frontend.syntax.tokens import Chunk, Token, TokenKind
from warpforth.frontend.walk.walker import walk_definition
from warpforth.ir.attributes import Allotment
from warpforth.ir.evaluate import EvaluationError, evaluate
from warpforth.ir.nodes import Number
from warpforth.ir.types import Array, Precision
from warpforth.text import quoted
from warpforth.words import data

_HELP = (
    "its size and contents may use numbers, `CONSTANT`s, and the words above it that only compute: "
    "store anything else with `!`"
)


class _TooLargeError(Exception):
    """Data has more bytes than any table may have. The argument is how many."""


class _Contents:
    """The bytes of the data that is being defined."""

    def __init__(self, precision: Precision, cells: int = 0) -> None:
        self._precision = precision
        self.bytes = bytearray(cells * CELL_BYTES)

    def cell(self, value: Number) -> bytes:
        if isinstance(value, float):
            return struct.pack("<d", to_f32(value) if self._precision.is_single else value)
        return struct.pack("<q", value)

    def add(self, what: Allotment, value: Number) -> None:
        if what is Allotment.CELL:
            self.bytes += self.cell(value)
        elif what is Allotment.PADDING:
            self.bytes += bytes(-len(self.bytes) % CELL_BYTES)
        elif isinstance(value, float):
            raise EvaluationError("takes a float for an integer")
        elif what is Allotment.BYTE:
            self.bytes.append(value & 0xFF)
        elif (size := len(self.bytes) + value) < 0:
            raise EvaluationError(f"would have {size:,} bytes")
        elif size > limits.TABLE_BYTES:
            raise _TooLargeError(size)
        else:
            self.bytes[size:] = bytes(max(value, 0))


def define(
    chunk: Chunk, position: int, end: int, names: Container[int], evaluation: Evaluation, origin: str
) -> ConstantDefinition:
    """Defines the data whose defining word is at a position in a chunk.

    `end` is the position of the next defining word, or the chunk's end. `names` are those of the declared names.
    """
    tokens = chunk.tokens
    token, name = tokens[position : position + 2]
    word = data.DEFINERS[token.key]
    contents, own = _Contents(evaluation.precision, data.INITIAL_CELLS.get(word, 0)), [token]
    if word in (data.VALUE, data.FVALUE):
        value: Number = 0
        start = position
        try:
            value, start = evaluation.value_before(tokens, position, names)
        except EvaluationError:  # each thread computes it, where the declaration stands
            evaluation.parse = replace(evaluation.parse, resolved=[])
        array = Array.of_data(name.text, contents.cell(value), origin)
        binding = NamedValue(array, is_float=word is data.FVALUE or isinstance(value, float))
        return evaluation.result(name, binding, tokens[start : position + 1])
    try:
        if word is data.BUFFER:
            size, start = evaluation.value_before(tokens, position, names)
            own = tokens[start : position + 1]
            contents.add(Allotment.BYTES, size)
        else:
            following = tokens[position + 2 : end]
            own += _allotting_phrase(following, evaluation)
            _run(evaluation, contents)
            if len(own) == 1 and contents.bytes:
                own += _initial_store(following, name, evaluation, contents)
        if len(contents.bytes) > limits.PRIVATE_BYTES and contents.bytes.count(0) == len(contents.bytes):
            raise _TooLargeError(len(contents.bytes))  # it would be of no use as a constant table
    except EvaluationError as error:
        problem = Problem("bad-definition", token, f"the data of {quoted(name.text)} {error}", help=_HELP)
        return evaluation.failure(name, problem, own)
    except _TooLargeError as error:
        message = f"{quoted(name.text)} has {error.args[0]:,} bytes, and a thread has {limits.PRIVATE_BYTES:,}"
        return evaluation.failure(name, Problem("limit-exceeded", name, message, help=data.FOR_LARGE_DATA), own)
    return evaluation.result(name, Array.of_data(name.text, bytes(contents.bytes), origin), own)


def _allots(meaning: Meaning) -> bool:
    if isinstance(meaning, UserWord):
        return bool(meaning.summary and meaning.summary.allots)
    return isinstance(meaning, data.AllottingWord) and meaning is not data.ALIGN


def _allotting_phrase(tokens: Sequence[Token], evaluation: Evaluation) -> list[Token]:
    """Returns the tokens up to the last that adds to the data, or to the end of its structure, and parses them."""
    parsed = parse(tokens, evaluation.scope)
    resolved = parsed.resolved
    last = next((token.start for token, meaning in reversed(resolved) if _allots(meaning)), -1)
    last = max([last, *(words[-1].start for words in parsed.structures if words[0].start < last)])
    for token, meaning in resolved:
        if token.start > last:
            if meaning is not data.ALIGN:
                break
            last = token.start
    # The rest stays among the dependencies, since a new meaning could make any word of it allot.
    evaluation.parse = replace(parsed, resolved=[item for item in resolved if item.token.start <= last])
    return [token for token in tokens if token.start <= last]


def _run(evaluation: Evaluation, contents: _Contents) -> None:
    parsed = evaluation.parse
    if not parsed.resolved:
        return
    graph = walk_definition(parsed.resolved, (), evaluation.precision, limits.STACK_CELLS)
    evaluation.steps.add(graph.cost.spent)
    if graph.inputs:
        raise EvaluationError("takes a value from before its name")
    if parsed.has_placeholders or graph.errors or not graph.effect_is_known:
        raise EvaluationError("is not known when compiling")
    evaluate(graph, evaluation.precision, graph_of=evaluation.callee_graph, steps=evaluation.steps, allot=contents.add)


def _initial_store(tokens: Sequence[Token], name: Token, evaluation: Evaluation, contents: _Contents) -> list[Token]:
    """Takes a constant `x name !` straight after a variable for its initial value, which a library needs.

    Returns those words, or none if the tokens do not start so.
    """
    keys = [token.key for token in tokens[: limits.CONSTANT_WORDS]]
    position = keys.index(name.key) if name.key in keys[:-1] else 0
    if not position or (store := keys[position + 1]) not in ("!", "f!") or store in evaluation.scope:
        return []
    whole = evaluation.parse
    with suppress(EvaluationError):
        value, start = evaluation.value_before(tokens, position, ())
        is_first = all(token.kind is not TokenKind.WORD for token in tokens[:start])
        if is_first and isinstance(value, float) == (store == "f!"):
            contents.bytes[:CELL_BYTES] = contents.cell(value)
            evaluation.parse = replace(whole, resolved=evaluation.parse.resolved)
            return list(tokens[: position + 2])
    evaluation.parse = whole
    return []


def stray_allotments(definitions: Sequence[ConstantDefinition], main: Parse) -> Iterator[Problem]:
    """Reports each word of the top-level code that allots, but belongs to no declaration."""
    declaring = {token for definition in definitions for token in definition.tokens}
    for token, meaning in main.resolved:
        if _allots(meaning) and token not in declaring:
            note = "it must follow a `CREATE name` or a `VARIABLE name`, with no other definition between"
            yield Problem("bad-definition", token, f"{quoted(token.text)} has no data to add to", help=note)

"""A header's expression evaluates alike before and after a trip through JSON."""

import json
import math

import pytest

from warpforth.frontend.program.checker import analyse
from warpforth.ir import portable
from warpforth.ir.evaluate import EvaluationError, evaluate
from warpforth.ir.types import Precision


def graph_of(expression):
    header = analyse(f"\\! kernel k\n\\! param N i64\n\\! param X f64\n\\! grid {expression}\n").header
    assert not header.problems
    return header.extents["grid"].unit.graph


def outcome(graph, block=(4, 2, 1)):
    try:
        return evaluate(graph, Precision(), {"N": 10, "X": 2.5}, block=block)
    except EvaluationError as error:
        return str(error)


def round_trip(graph):
    return portable.load(json.loads(json.dumps(portable.dump(graph), allow_nan=False)))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("7", [7]),
        ("N BDIM-X + 1- BDIM-X /  BDIM-Y  -1", [3, 2, -1]),
        ("N 5 > IF 1 2 ELSE 3 4 THEN", [1, 2]),
        ("0 N 0 DO I 0 ?DO 1+ LOOP LOOP", [45]),
        ("1 BEGIN DUP N < WHILE 2* REPEAT", [16]),
        ("X FEXP F>S", [int(math.exp(2.5))]),
        ("X 1e308 1e308 F* F<  X 0e 0e F/ F=", [-1, 0]),
        ("N N 10 - /", "divides by zero"),
        ("X FNEGATE FLOG F>S", "takes the log of a number out of range"),
        ("1 BEGIN N 0< UNTIL", "takes more than 100,000 steps"),
    ],
)
def test_values_and_errors_survive(expression, expected):
    graph = graph_of(expression)
    assert outcome(round_trip(graph)) == outcome(graph) == expected


def test_an_error_still_names_its_word():
    assert outcome(round_trip(graph_of("bdim-y")), None) == "uses `bdim-y`, which has no value when compiling"


def test_a_graph_that_calls_a_word_is_refused():
    with pytest.raises(ValueError, match="Call"):
        portable.dump(analyse("\\! kernel k\n: one 1 ;\none DROP").main.graph)

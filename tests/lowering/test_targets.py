"""`lower` keeps tiles whole, and `for_target` expands them or refuses them."""

from collections import Counter

import pytest

import warpforth as wf
from tests.support import directives
from warpforth import limits
from warpforth.backends.nvptx import architectures
from warpforth.frontend.program.checker import analyse
from warpforth.ir.analysis.assumptions import indexing_params
from warpforth.ir.nodes import Op, walk
from warpforth.ir.printer import format_function
from warpforth.lowering import for_target, lower

HEAD = directives(
    "kernel k",
    "precision f32",
    "include tiles",
    "param PITCH i64",
    "shared S f16[16,24]",
    "private SUMS f32.acc[1]",
)
PRODUCT = "0 SUMS[]@  S PITCH TILE-A@  S PITCH TILE-BT@  TILE-MMA  0 SUMS[]!"


def lowered(code, arch="sm_80"):
    """The typed graph, and the one for an architecture."""
    analysis = analyse(HEAD + code, "k.forth")
    typed = lower(analysis)
    return typed, for_target(typed, architectures.target(arch), analysis.source)


def effects(function):
    return Counter(node.opcode.name for node in walk(function.body) if isinstance(node, Op) and not node.opcode.pure)


def test_a_tile_is_one_value_until_the_target_is_known():
    typed, expanded = lowered(PRODUCT)
    assert effects(typed) == {"load": 1, "tile_load": 2, "tile_mma": 1, "store": 1}
    assert effects(expanded) == {"load": 2, "load_matrices": 2, "mma": 1, "store": 2}
    assert ": f16.b = tile_load b.transposed %" in format_function(typed)


def test_the_interface_is_the_same_before_and_after():
    for function in lowered(PRODUCT):
        assert {array.name: alignment for array, alignment in function.alignments.items()}["S"] == 16
        assert [array.name for array in function.written] == ["SUMS"]
        assert [param.name for param in indexing_params(function.body)] == ["PITCH"]
        assert function.first_position_read.text == "TILE-A@"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("S 24 TILE-A@ DROP", r"k.forth:7:6: `TILE-A@` makes a tile, and sm_75 has none: tiles need sm_80 or later"),
        ("\n  TILE-ZERO 0 SUMS[]!", r"k.forth:8:3: `FLOATS>TILE` \(tiles.forth:\d+:\d+, inside `TILE-ZERO`\) makes"),
    ],
)
def test_a_target_without_tiles_is_refused_at_the_word(code, message):
    with pytest.raises(wf.ArgumentError, match=message):
        lowered(code, "sm_75")


def test_tiles_in_code_that_cannot_run_need_no_feature():
    typed, expanded = lowered(f"FALSE IF {PRODUCT} THEN", "sm_75")
    assert effects(typed) == effects(expanded) == {}


def test_an_expansion_past_the_limit_is_an_error_at_its_word(monkeypatch):
    monkeypatch.setattr(limits, "NODES", 30)
    lower(analyse(HEAD + PRODUCT))
    with pytest.raises(wf.CompileError) as caught:
        lowered(PRODUCT)
    assert [(each.code, each.line) for each in caught.value.diagnostics] == [("limit-exceeded", 7)]

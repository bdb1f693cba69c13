"""What a warp or a block executes together stays where every thread reaches it."""

import re

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives
from warpforth.backends.nvptx import architectures
from warpforth.backends.nvptx.emitter import emit
from warpforth.frontend.program.checker import analyse
from warpforth.ir import opcodes
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS
from warpforth.ir.nodes import Op, walk
from warpforth.lowering import for_target, lower

HEAD = directives(
    "kernel k",
    "precision f32",
    "include tiles",
    "param Y f32[N]",
    "param N i32",
    "shared F f16[16,24]",
    "shared B bf16[16,24]",
    "block 32 fixed",
)
FILL = "384 LANE +DO  1.0 F I []+ []!  1.0 B I []+ []!  32 +LOOP  WARP-SYNC\n"
FILL += "F 24 TILE-A@  F 24 TILE-BT@  B 24 TILE-A@  B 24 TILE-B@  { fa fb ba bb }\n"
FIRST = "TILE>FLOATS 2DROP 2DROP 2DROP DROP"
# Each takes a float, which is 1 in the first five lanes and 0 in the rest. With it, what those five lanes get.
COLLECTIVES = {
    "f16 product": (f"TILE-FILL fa fb TILE-MMA {FIRST}", [17] * 5),
    "bf16 product": (f"TILE-FILL ba bb TILE-MMA {FIRST}", [17] * 5),
    "SHFL": ("9 SHFL", [0] * 5),
    "SHFL-UP": ("2.0 F* 1 SHFL-UP", [2] * 5),
    "SHFL-DOWN": ("2 SHFL-DOWN", [1, 1, 1, 0, 0]),
    "SHFL-XOR": ("F>S 4 SHFL-XOR S>F", [1, 0, 0, 0, 1]),
    "BALLOT": ("F0= BALLOT POPCOUNT S>F", [27] * 5),
    "MATCH-ANY": ("F>S MATCH-ANY POPCOUNT S>F", [5] * 5),
    "WARP-SYNC": ("FULL-WARP WARP-SYNC", [1] * 5),
    "BARRIER": ("BARRIER FULL-BARRIER", [1] * 5),
}


def between_guards(code):
    return f"{HEAD}{FILL}LANE N < IF LANE Y[]@ ELSE 0.0 THEN  {code} {{ result }}  LANE N < IF result LANE Y[]! THEN"


@pytest.mark.parametrize("name", COLLECTIVES)
def test_between_two_guards_every_lane_takes_part(launch, name):
    code, expected = COLLECTIVES[name]
    launch(between_guards(code), {"Y": (y := np.ones(5, np.float32))}, ignored=["unread-local"])
    assert y.tolist() == expected


def test_every_collective_call_is_convergent():
    source = between_guards("\n".join(code for code, _ in COLLECTIVES.values())) + " N 0= IF EXIT THEN BARRIER"
    analysis, target = analyse(source), architectures.target("sm_80")
    function = for_target(lower(analysis), target, analysis.source)
    used = {node.opcode for node in walk(function.body) if isinstance(node, Op)}
    assert opcodes.WARP_WIDE - used == {opcodes.TILE_LOAD, opcodes.TILE_MMA}  # which lowering takes apart
    text = str(emit(function, "k", target, NO_ASSUMPTIONS, fma=True).module)
    calls = re.findall(r"call [^@\n]*@llvm\.nvvm\.(?!read\.)([\w.]+)\((.*)", text)
    assert {name.partition(".")[0] for name, _ in calls} == {
        "mma",
        "ldmatrix",
        "shfl",
        "vote",
        "match",
        "bar",
        "barrier",
    }
    assert [name for name, rest in calls if "convergent" not in rest] == []
    assert re.search(r"define .*\) convergent", text)


@pytest.mark.parametrize("name", [name for name in COLLECTIVES if "product" in name or "SHFL" in name])
def test_the_code_generator_does_not_sink_one_to_its_only_use(name):
    code = f"{HEAD}{FILL}LANE S>F {COLLECTIVES[name][0]} {{ result }}  LANE N < IF result LANE Y[]! THEN"
    ptx = wf.compile(code).ptx()
    guarded = re.split(r"\bbra\b", ptx[: ptx.index("st.global")])[-1]
    assert re.search(r"\b(mma|shfl)\.sync", ptx)
    assert ".sync" not in guarded

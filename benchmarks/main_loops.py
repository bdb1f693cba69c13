"""The main loops of the library's matmul and attention on sm_90a, beside those of the same designs in CUDA C."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

import warpforth as wf
from benchmarks import nvrtc, sass
from benchmarks.results import Cell, Figure
from warpforth import ops
from warpforth.backends.nvptx import toolkit

ARCH = "sm_90a"
_MOST = 1.1
_PEERS = Path(__file__).parent / "kernels" / "hopper"
_LIBRARY = Path(ops.__file__).parent
_SIDE = 4096


class Design(NamedTuple):
    """One kernel, with the constants that give both sides the same tiles."""

    source: str
    defines: Mapping[str, int]
    arguments: Mapping[str, object]
    peer: str
    peer_defines: Mapping[str, int]
    products: int  # the `HGMMA`s in one iteration


def _halves(*shape: int) -> object:
    return np.empty(shape, np.float16)


def _matmul(cluster: int) -> Design:
    """An even grid runs in clusters of two."""
    arrays = {name: _halves(1, 1, 1, _SIDE, _SIDE) for name in "ABC"}
    defines = {"HEIGHT": 128, "WIDTH": 256, "DEPTH": 64, "STAGES": 4}
    peer = {"FEED": 2, "TMA_STORE": 1, "CLUSTER": cluster, "BN": 256, "STAGES": 4}
    return Design("gemm/matmul-tiles", defines, arrays | {"SEGMENT": 0, "BLOCKS": 130 + cluster}, "matmul", peer, 4)


def _attention(features: int, groups: int, *, is_causal: bool) -> Design:
    arguments = {name: _halves(1, 1, _SIDE, features) for name in ("QUERIES", "KEYS", "VALUES")}
    arguments |= {"OUT": _halves(1, 1, 1, _SIDE, features)}
    arguments |= {"TQ": _SIDE, "TK": _SIDE, "SCALE": 1 / math.sqrt(features)}
    shared = {"D": features, "CAUSAL": int(is_causal), "GROUPS": groups, "STAGES": 2}
    defines, peer = shared | {"TILE-KV": 128}, shared | {"PRODUCER": 1, "OVERLAP": 1, "TURNS": 1}
    return Design("flash_attention/attention-tiles", defines, arguments, "attention", peer, features // 16 + 8)


DESIGNS = {
    "matmul": lambda: _matmul(1),
    "matmul, in clusters": lambda: _matmul(2),
    "attention, D 128, causal": lambda: _attention(128, 2, is_causal=True),
    "attention, D 128": lambda: _attention(128, 2, is_causal=False),
    "attention, D 64": lambda: _attention(64, 3, is_causal=False),
}


def compare(name: str) -> dict[str, Cell]:
    design = DESIGNS[name]()
    kernel = wf.load(_LIBRARY / f"{design.source}.forth", defines=design.defines)
    ours, theirs = (toolkit.assemble(ptx, ARCH) for ptx in (kernel.ptx(ARCH, design.arguments), _peer_ptx(design)))
    own, peers = (
        sass.Listing.parse(toolkit.disassemble(each.cubin)).shortest_iteration("HGMMA", design.products)
        for each in (ours, theirs)
    )
    return {
        "kernel": name,
        "main loop": Figure(own / peers, at_most=_MOST, note=f"{own:.4g}/{peers:.4g}"),
        "local bytes": Figure(ours.local_bytes, "{:g}", at_most=0),
        "wgmma warnings": Figure(len(ours.wgmma_warnings), "{:g}", at_most=0),
    }


def _peer_ptx(design: Design) -> str:
    wgmmas = "".join(_wgmma(columns, is_held=is_held) for columns in (64, 128, 256) for is_held in (False, True))
    header = (_PEERS / "hopper.cuh").read_text(encoding="utf-8").replace('#include "wgmma.cuh"', wgmmas)
    source = (_PEERS / f"{design.peer}.cu").read_text(encoding="utf-8").replace('#include "hopper.cuh"', header)
    defines = "".join(f"#define {name} {value}\n" for name, value in design.peer_defines.items())
    return nvrtc.to_ptx(defines + source, ARCH)


def _wgmma(columns: int, *, is_held: bool) -> str:
    """The overload for so many columns, with the left operand in registers or behind a descriptor."""
    count = columns // 2
    left = [f'"r"(a[{n}])' for n in range(4)] if is_held else ['"l"(a)']
    *numbers, right, accumulate, transposed = (f"%{n}" for n in range(count + len(left) + 3))
    sums, a = ",".join(numbers[:count]), ",".join(numbers[count:])
    operands = f"{{{sums}}}, {{{a}}}, {right}, p, 1, 1" if is_held else f"{{{sums}}}, {a}, {right}, p, 1, 1, 0"
    outputs = ", ".join(f'"+f"(d[{n}])' for n in range(count))
    return (
        f"template <int TRANSPOSED> DEVICE void wgmma(float (&d)[{count}], "
        f"{'const uint32_t*' if is_held else 'uint64_t'} a, uint64_t b, bool accumulate) {{"
        f' asm volatile("{{ .reg .pred p;\\n setp.ne.u32 p, {accumulate}, 0;\\n'
        f' wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.f16.f16 {operands}, {transposed}; }}" : {outputs}'
        f' : {", ".join(left)}, "l"(b), "r"((int)accumulate), "n"(TRANSPOSED)); }}\n'
    )

"""Scaled dot-product attention: which of three kernels serves a call, and with what tiles."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.common.sizing import PLENTY_OF_BLOCKS, ceil_div, power_of_two, vector_width
from warpforth.ops.operation import INTEGERS, Operation, is_array, kernel, reshaped
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.launch import recording
from warpforth.runtime.results import DeviceName
from warpforth.runtime.untraced import untraced
from warpforth.target import LARGEST_LAUNCH

_MOST_FEATURES = 256
_TILE_STEP, _LARGEST_TILE = 16, 128
_MOST_DECODING_ROWS = 8
_MOST_SPLITS = 1024
_FEWEST_KEYS_IN_A_SPLIT = 256
# The most keys in a split whose sums are not carried. A GPU's tensor cores round once for sixteen.
_MOST_UNCARRIED, _MOST_UNCARRIED_IN_TILES = 8192, 131_072


class _Plan(NamedTuple):
    file: str
    height: int  # rows for a block
    defines: dict[str, int]


@untraced
def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    tile_q: int | None = None,
    tile_kv: int | None = None,
    tensor_cores: bool | None = None,
    kv_len: Any = None,
    kv_splits: int | None = None,
    out: Any = None,
    device: DeviceName = None,
) -> Any:
    """`softmax(scale * q @ k.T) @ v`, for `q` of `[B, Hq, Tq, D]`, and `k` and `v` of `[B, Hkv, Tk, D]`.

    Head `h` reads KV head `h // (Hq / Hkv)`. With `causal`, query `i` sees keys `j <= i + Tk - Tq`, and a
    row with none gives zeros. `kv_len` is the filled length of a longer cache, and then stands for `Tk`:
    an integer, or an array of `[B]` or of no dimensions that the kernel reads when it runs. One outside the cache is
    an `ArgumentError`, or, if it is on a GPU or a replay reads it, the fault `assertion`.
    """
    operation = Operation("attention", device, out)
    queries, keys, values = _inputs(operation, q, k, v)
    (batch, heads, length, features), (_, kv_heads, capacity, _) = queries.shape, keys.shape
    causal = operation.flag("causal", causal)
    tensor_cores = None if tensor_cores is None else operation.flag("tensor_cores", tensor_cores)
    lengths = _lengths(operation, kv_len, batch, capacity)
    filled = capacity if kv_len is None or lengths else operation.integer("kv_len", kv_len, 0, capacity)
    scale = 1 / math.sqrt(features or 1) if scale is None else operation.number("scale", scale)
    tile_q, tile_kv = (
        None if tile is None else operation.integer(name, tile, _TILE_STEP, _LARGEST_TILE) // _TILE_STEP * _TILE_STEP
        for name, tile in (("tile_q", tile_q), ("tile_kv", tile_kv))
    )
    splits = None if kv_splits is None else min(operation.integer("kv_splits", kv_splits, 1), _MOST_SPLITS)
    result = operation.output(queries.shape, queries.dtype)
    has_tiles = queries.dtype in dtypes.HALVES and operation.has_tensor_cores
    if tensor_cores and not has_tiles:
        raise operation.error("tensor_cores", "needs float16 or bfloat16, and on a GPU sm_80 or later")
    if not result.length:
        return operation.result

    served, rows = batch * kv_heads, heads // kv_heads * length
    width = vector_width(features, queries, keys, values, result)
    room = (operation.gpu.limits if operation.gpu else LARGEST_LAUNCH).shared_bytes
    if rows <= _MOST_DECODING_ROWS and not (tensor_cores or tile_q or tile_kv):
        plan = _decoding(rows, features, width if operation.gpu else 1)
    elif has_tiles and (tensor_cores is None or tensor_cores):
        plan = _on_tensor_cores(rows, served, filled, features, width, (tile_q, tile_kv), room)
    else:
        plan = _in_scalars(rows, features, width, (tile_q, tile_kv), room)
    if splits is None:
        wanted = PLENTY_OF_BLOCKS // (served * ceil_div(rows, plan.height)) if operation.gpu else 1
        splits = max(min(wanted, filled // _FEWEST_KEYS_IN_A_SPLIT), 1)

    sums_tiles = operation.gpu and plan.file == "attention-tensor"
    is_long = filled > splits * (_MOST_UNCARRIED_IN_TILES if sums_tiles else _MOST_UNCARRIED)
    parts = result if splits == 1 else operation.scratch((splits, served, rows, features), dtypes.F32)
    log_weights = operation.scratch((splits, served * rows if splits > 1 else 0), dtypes.F32)
    ragged = -(lengths is not None)
    lengths = lengths or reshaped(log_weights, 0, dtype=dtypes.I32)
    types = {"T": str(queries.dtype), "RESULT": str(parts.dtype), "LENGTH": str(lengths.dtype)}
    operation.launch(
        kernel(plan.file, **types, **plan.defines, D=features, CAUSAL=-causal, RAGGED=ragged, LONG=is_long),
        {
            "QUERIES": reshaped(queries, served, rows, features),
            "KEYS": reshaped(keys, served, capacity, features),
            "VALUES": reshaped(values, served, capacity, features),
            "OUT": reshaped(parts, splits, served, rows, features),
            "LOG-WEIGHTS": log_weights,
            "LENGTHS": lengths,
            "TQ": length,
            "TK": filled,
            "SCALE": scale,
        },
    )
    if splits > 1:
        merged = {"PARTS": reshaped(parts, splits, served * rows, features), "LOG-WEIGHTS": log_weights}
        merged["OUT"] = reshaped(result, served * rows, features)
        operation.launch(kernel("attention-combine", T=str(result.dtype)), merged)
    return operation.result


def _inputs(operation: Operation, q: object, k: object, v: object) -> tuple[ArrayRecord, ArrayRecord, ArrayRecord]:
    queries = operation.input("q", q, ranks=[4])
    keys, values = (operation.input(name, each, [queries.dtype], [4]) for name, each in (("k", k), ("v", v)))
    (batch, heads, _, features), (_, kv_heads, capacity, _) = queries.shape, keys.shape
    operation.require_shape("k", keys, (batch, kv_heads, capacity, features), "to match `q`")
    operation.require_shape("v", values, keys.shape, "to match `k`")
    if heads % kv_heads if kv_heads else heads:
        raise operation.error("k", f"has {kv_heads} heads, which do not divide the {heads} of `q`")
    if features > _MOST_FEATURES:
        raise operation.error("q", f"has heads of {features:,} features, and the most is {_MOST_FEATURES}")
    return queries, keys, values


def _lengths(operation: Operation, kv_len: object, batch: int, capacity: int) -> ArrayRecord | None:
    """The array for the kernel to read, or None for a length that is settled here."""
    if not is_array(kv_len):
        return None
    # One number on the host is read at once, which spares a GPU's launch the copy and the wait.
    if getattr(kv_len, "shape", None) == () and not recording.is_recording() and operation.is_on_host("kv_len", kv_len):
        return None
    lengths = operation.input("kv_len", kv_len, INTEGERS)
    if lengths.shape:
        operation.require_shape("kv_len", lengths, (batch,), "one length for each entry of the batch")
    operation.require_range("kv_len", lengths, capacity + 1, f"`k` has room for {capacity:,} keys")
    return reshaped(lengths, lengths.length)


def _decoding(rows: int, features: int, width: int) -> _Plan:
    team = min(max(power_of_two(features // width), 4), limits.WARP)
    height = ceil_div(rows, ceil_div(rows, 4))  # even shares of at most four
    return _Plan("attention-decode", height, {"HEIGHT": height, "TEAM": team, "WIDTH": width})


def _on_tensor_cores(
    rows: int, heads: int, keys: int, features: int, width: int, asked: tuple[int | None, int | None], room: int
) -> _Plan:
    """Two strips for each warp halve its reading of shared memory, if there are the registers and the rows."""
    is_tall = features <= 128 and rows >= _LARGEST_TILE and heads * rows >= PLENTY_OF_BLOCKS * _LARGEST_TILE // 2
    tile_q = asked[0] or (_LARGEST_TILE if is_tall else min(_round_up(rows), 64))
    tile_kv = asked[1] or (64 if features <= (64 if is_tall else 128) else 32)
    tile_q, tile_kv = _fitted(tile_q, tile_kv, room, lambda q, kv: (q + 2 * kv) * (_round_up(features) + 8) * 2)
    has_registers = _round_up(features) + tile_kv <= 160 and keys <= _MOST_UNCARRIED_IN_TILES
    strips = 2 if tile_q == _LARGEST_TILE and has_registers else 1
    defines = {"TILE-Q": tile_q, "TILE-KV": tile_kv, "STRIPS": strips, "WIDTH": 8 if width == 8 else 1}
    return _Plan("attention-tensor", tile_q, defines)


def _in_scalars(rows: int, features: int, width: int, asked: tuple[int | None, int | None], room: int) -> _Plan:
    def size(tile_q: int, tile_kv: int) -> int:
        return ((tile_q + 2 * tile_kv) * (_round_up(features) + 4) + tile_q * (tile_kv + 4)) * 4

    tile_q = asked[0] or min(_round_up(rows), 64 if features <= 64 else 32)
    tile_q, tile_kv = _fitted(tile_q, asked[1] or (64 if features <= 64 else 32), room, size)
    return _Plan("attention-scalar", tile_q, {"TILE-Q": tile_q, "TILE-KV": tile_kv, "WIDTH": min(width, 4)})


def _round_up(number: int) -> int:
    return ceil_div(number, _TILE_STEP) * _TILE_STEP


def _fitted(tile_q: int, tile_kv: int, room: int, size: Callable[[int, int], int]) -> tuple[int, int]:
    """Shrinks the larger until the tiles fit in shared memory, beside an i32 for each feature."""
    while size(tile_q, tile_kv) + 4 * _MOST_FEATURES > room and max(tile_q, tile_kv) > _TILE_STEP:
        tile_q, tile_kv = (tile_q - _TILE_STEP, tile_kv) if tile_q > tile_kv else (tile_q, tile_kv - _TILE_STEP)
    return tile_q, tile_kv

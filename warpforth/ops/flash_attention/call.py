"""Checks the arguments that every pass of attention shares, and gives them as one record."""

import math
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.ops.array_refs import broadcast_shape
from warpforth.ops.definition import Operands, Option, Options, any_integer, flag, number, require_integer
from warpforth.ops.plan import (
    FLOATS,
    INTEGERS,
    Argument,
    ArrayRef,
    BadArgumentError,
    Defines,
    PlanBuilder,
    ScalarRef,
    require_shape,
)

MOST_FEATURES = 256
LENGTH_STEP = 256  # every threshold that planning compares a number of keys with is a multiple of this
_MASK_TYPES = (dtypes.BOOL, *FLOATS, dtypes.F64)
_LEAST_CAP, _MOST_CAP = 1e-20, 1e20  # so that the kernels can multiply and divide by it in f32


class Call(NamedTuple):
    """A checked call. Its arrays may have any strides. A packed call is a batch of one, with all the tokens."""

    q: ArrayRef  # [B, Hq, Tq, D]
    k: ArrayRef  # [B, Hkv, Tk, D], or with a table [pages, Hkv, page size, D]
    v: ArrayRef  # as `k`, with any last axis
    capacity: int  # the most keys that an entry of the batch can have
    causal: bool
    window: int | None  # None also if it hides nothing
    scale: float | ScalarRef
    softcap: ScalarRef | None
    # The keys of every entry, or with `lengths` their limit. It comes with a number to plan by.
    length: int | ScalarRef
    keys: int
    lengths: ArrayRef | None = None  # [B]
    mask: ArrayRef | None = None  # [B, Hq, Tq, capacity]
    table: ArrayRef | None = None  # [B, pages of an entry]
    q_starts: ArrayRef | None = None  # [sequences + 1], contiguous
    k_starts: ArrayRef | None = None

    @property
    def result_shape(self) -> tuple[int, ...]:
        return *self.q.shape[:3], self.v.shape[3]

    @property
    def group(self) -> int:
        """The heads of `q` that read each KV head."""
        return self.q.shape[1] // max(self.k.shape[1], 1)

    @property
    def adds_mask(self) -> bool:
        return self.mask is not None and self.mask.dtype != dtypes.BOOL

    @property
    def defines(self) -> Defines:
        """What a kernel is compiled for: `T`, `D`, `DV`, `CAUSAL`, and for the arrays that the call has, their types.

        With a table there is `PAGE-SIZE`, and with a mask the hook `WITH-MASK` is `SHOWN` or `BIASED`.
        """
        typed = {"T": self.q, "LENGTH": self.lengths, "M": self.mask, "PAGE": self.table, "START": self.q_starts}
        defines: dict[str, int | str] = {name: str(array.dtype) for name, array in typed.items() if array}
        if self.table:
            defines["PAGE-SIZE"] = max(self.k.shape[2], 1)
        if self.mask:
            defines["WITH-MASK"] = "BIASED" if self.adds_mask else "SHOWN"
        return defines | {"D": self.q.shape[3], "DV": self.v.shape[3], "CAUSAL": self.causal}

    @property
    def arguments(self) -> dict[str, Argument]:
        """A kernel's arguments, apart from q, k, v and the results. Those that a call may lack are `optional`."""
        arguments: dict[str, Argument | None] = {
            "TQ": self.q.shape[2],
            "TK": self.length,
            "SCALE": self.scale,
            "WINDOW": self.window,
            "SOFTCAP": self.softcap,
            "LENGTHS": self.lengths,
            "MASK": self.mask,
            "TABLE": self.table,
            "Q-STARTS": self.q_starts,
            "K-STARTS": self.k_starts,
        }
        return {name: argument for name, argument in arguments.items() if argument is not None}


def checked_call(plan: PlanBuilder, operands: Operands, options: Options) -> Call:
    """Takes `q`, `k` and `v`, and any `mask`, `kv_len` and `block_table`. It declares no result."""
    q, k, v = _inputs(plan, rank=4)
    batch, table = q.shape[0], None
    if "block_table" in operands:
        table = _table(plan, batch, has_length="kv_len" in operands or options["kv_len"] is not None)
        capacity, holder = min(table.shape[1] * k.shape[2], limits.DIMENSION), "`block_table`"
    else:
        require_shape(k, (batch, *k.shape[1:]), "to match `q`")
        capacity, holder = k.shape[2], "`k`"
        k, v = plan.with_unit_stride(k), plan.with_unit_stride(v)
    lengths = _lengths(plan, batch) if "kv_len" in operands else None
    is_length_scalar = options["kv_len"] is not None
    mask = plan.strided_input("mask", _MASK_TYPES) if "mask" in operands else None
    if lengths or is_length_scalar:
        # `kv_len` stands for the number of keys, so a mask need not cover the rest of the cache.
        if mask and mask.shape and 1 != mask.shape[-1] < capacity:
            capacity, holder = mask.shape[-1], "`mask`"
        plan.require_below("kv_len", capacity + 1, f"{holder} has room for {capacity:,} keys")
    mask = mask and _broadcast(mask, (*q.shape[:3], capacity))
    call = _call(plan.with_unit_stride(q), k, v, capacity, options)
    if is_length_scalar:
        call = call._replace(length=ScalarRef("kv_len"), keys=min(options["kv_len"], capacity))
    return call._replace(lengths=lengths, mask=mask if capacity else None, table=table)


def checked_packed_call(plan: PlanBuilder, options: Options) -> Call:
    """Takes `q`, `k`, `v`, `q_starts` and `k_starts`. It declares no result."""
    q, k, v = (as_batch_of_one(plan.with_unit_stride(each)) for each in _inputs(plan, rank=3))
    q_starts = plan.input("q_starts", INTEGERS, [1])
    if not q_starts.length:
        raise BadArgumentError("q_starts", "is empty, but needs the start of each sequence and the end of the last")
    k_starts = plan.input("k_starts", [q_starts.dtype], [1])
    require_shape(k_starts, q_starts.shape, "to match `q_starts`")
    return _call(q, k, v, k.shape[2], options)._replace(q_starts=q_starts, k_starts=k_starts)


def as_batch_of_one(packed: ArrayRef) -> ArrayRef:
    """Views `[tokens, H, D]` as `[1, H, tokens, D]`."""
    return packed.broadcast_to((1, *packed.shape)).transposed(0, 2, 1, 3)


def _inputs(plan: PlanBuilder, rank: int) -> tuple[ArrayRef, ArrayRef, ArrayRef]:
    q = plan.strided_input("q", ranks=[rank])
    k, v = plan.strided_input("k", [q.dtype], [rank]), plan.strided_input("v", [q.dtype], [rank])
    require_shape(k, (*k.shape[:-1], q.shape[-1]), "to match `q`")
    require_shape(v, (*k.shape[:-1], v.shape[-1]), "to match `k`")
    heads, kv_heads = q.shape[1], k.shape[1]
    if heads % kv_heads if kv_heads else heads:
        raise BadArgumentError("k", f"has {kv_heads} heads, which do not divide the {heads} of `q`")
    for each in (q, v):
        if (features := each.shape[-1]) > MOST_FEATURES:
            raise BadArgumentError(each.name, f"has heads of {features:,} features, and the most is {MOST_FEATURES}")
    return q, k, v


def _call(q: ArrayRef, k: ArrayRef, v: ArrayRef, capacity: int, options: Options) -> Call:
    window = options["window"]
    if window and not options["causal"]:
        raise BadArgumentError("window", "needs `causal=True`")
    return Call(
        q,
        k,
        v,
        capacity=capacity,
        causal=options["causal"],
        window=window if window and window < capacity else None,
        scale=ScalarRef("scale") if options["scale"] else 1 / math.sqrt(max(q.shape[3], 1)),
        softcap=ScalarRef("softcap") if options["softcap"] else None,
        length=capacity,
        keys=capacity,
    )


def _table(plan: PlanBuilder, batch: int, *, has_length: bool) -> ArrayRef:
    table = plan.strided_input("block_table", INTEGERS, [2])
    require_shape(table, (batch, table.shape[1]), "one row for each entry of the batch")
    if not has_length:
        raise BadArgumentError("block_table", "needs `kv_len`, to say how much of each entry's pages is filled")
    return table


def _lengths(plan: PlanBuilder, batch: int) -> ArrayRef:
    """Takes `kv_len` as an array, of one length or of one for each entry of the batch."""
    lengths = plan.strided_input("kv_len", INTEGERS)
    if lengths.shape:
        require_shape(lengths, (batch,), "one length for each entry of the batch")
    return lengths.broadcast_to((batch,))


def _broadcast(mask: ArrayRef, shape: tuple[int, ...]) -> ArrayRef:
    if broadcast_shape(mask.shape, shape) != shape:
        raise BadArgumentError("mask", f"has the shape {mask.shape}, which does not broadcast to {shape}")
    return mask.broadcast_to(shape)


def representative_length(keys: object) -> int:
    """A number of keys that gets the same plan as `keys`, so that nearby lengths share one. A wrong length gives 0."""
    if not isinstance(keys, int) or keys < 0:
        return 0
    return keys - max(keys % LENGTH_STEP - 1, 0)


def _window(name: str, value: object) -> int:
    return require_integer(name, value, 1, dtypes.CELL_MAX)


def _cap(name: str, value: object) -> float:
    cap = number()(name, value)
    if not isinstance(cap, float) or not _LEAST_CAP <= cap <= _MOST_CAP:
        raise BadArgumentError.expecting(name, f"a number from {_LEAST_CAP:g} to {_MOST_CAP:g}", value)
    return cap


# The options that `checked_packed_call` reads, and the one more that `checked_call` does.
SCORE_OPTIONS = {
    "causal": Option(flag),
    "window": Option(_window, may_be_none=True, decides_no_shape=True),
    "softcap": Option(_cap, may_be_none=True, is_scalar=True),
    "scale": Option(number(), may_be_none=True, is_scalar=True),
}
LENGTH_OPTION = {"kv_len": Option(any_integer, may_be_none=True, is_scalar=True, classify=representative_length)}

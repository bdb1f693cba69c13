"""Checks the tables of a call, which are its pages and its starts: on the host if they are there, and by a kernel."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpforth.ops.flash_attention.call import Call
from warpforth.ops.plan import BadArgumentError, PlanBuilder


def check_tables(plan: PlanBuilder, call: Call) -> None:
    """Adds the host's checks, and a launch that makes the same. Later kernels need only stay within their arrays."""
    check_tables_on_host(plan, call)
    if call.table:
        arguments = {name: each for name, each in call.arguments.items() if name in _PARAMS_OF_PAGES}
        defines = {name: each for name, each in call.defines.items() if name in ("LENGTH", "PAGE")}
        sizes = {"POOL": call.k.shape[0], "PAGE-SIZE": max(call.k.shape[2], 1)}
        plan.launch("flash_attention/attention-check-pages", defines, arguments | sizes)
    if call.q_starts and call.k_starts:
        starts = {"Q-STARTS": call.q_starts, "K-STARTS": call.k_starts}
        tokens = {"Q-TOKENS": call.q.shape[2], "K-TOKENS": call.k.shape[2]}
        plan.launch("flash_attention/attention-check-starts", {"START": str(call.q_starts.dtype)}, {**starts, **tokens})


_PARAMS_OF_PAGES = ("TABLE", "LENGTHS", "TQ", "TK", "WINDOW")


def check_tables_on_host(plan: PlanBuilder, call: Call) -> None:
    """For a kernel that asserts the same by itself."""
    if call.table:
        plan.check_on_host(functools.partial(_check_pages, call), "block_table", "kv_len")
    if call.q_starts:
        plan.check_on_host(functools.partial(_check_starts, "q", call.q.shape[2]), "q_starts")
        plan.check_on_host(functools.partial(_check_starts, "k", call.k.shape[2]), "k_starts")


def _check_pages(call: Call, table: NDArray[Any], lengths: NDArray[Any] | int) -> None:
    """Only the pages that some query sees need be in the pool."""
    pool, _, page_size, _ = call.k.shape
    if not (is_wrong := (table < 0) | (table >= pool)).any():
        return
    ends, first_keys = np.asarray(lengths, np.int64).reshape(-1, 1), np.arange(table.shape[1]) * page_size
    is_wrong &= first_keys < ends
    if call.window:
        is_wrong &= first_keys + page_size > ends - call.q.shape[2] + 1 - call.window
    for position in np.argwhere(is_wrong)[:1]:
        complaint = f"has {table[*position]:,} at position {position.tolist()}, but `k` has {pool:,} pages"
        raise BadArgumentError("block_table", complaint)


def _check_starts(array: str, tokens: int, starts: NDArray[Any]) -> None:
    is_outside = (starts < 0) | (starts > tokens)
    is_wrong = is_outside | (starts < np.maximum.accumulate(starts))
    for position in is_wrong.nonzero()[0][:1]:
        reason = f"`{array}` has {tokens:,} tokens" if is_outside[position] else "the one before it is greater"
        raise BadArgumentError(f"{array}_starts", f"has {starts[position]:,} at position {position:,}, but {reason}")

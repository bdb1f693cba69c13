"""The CPU's largest kernels must stay small enough to optimise, or they would run tens of times slower."""

import numpy as np
import pytest

from warpforth import ops
from warpforth.backends.cpu.analysis import effort


def attention_with_every_option(queries):
    q, k = np.zeros((1, 1, queries, 64), np.float16), np.zeros((1, 1, 99, 64), np.float16)
    tables = {"block_table": np.zeros((1, 1), int), "kv_len": np.zeros(1, int), "mask": np.zeros((queries, 99))}
    ops.attention(q, k, k, causal=True, window=9, softcap=2.0, return_lse=True, device="cpu", **tables)


def packed_attention():
    q, starts = np.zeros((99, 1, 64), np.float32), np.zeros(2, int)
    ops.attention_packed(q, q, q, starts, starts, causal=True, window=9, softcap=2.0, return_lse=True, device="cpu")


def transform(dtype):
    ops.fft(np.zeros((3, 3, 3, 3, 64), dtype)[::2, ::2, ::2, ::2], device="cpu")


@pytest.mark.sweep
@pytest.mark.parametrize(
    "call",
    [
        lambda: attention_with_every_option(3),
        lambda: attention_with_every_option(99),
        packed_attention,
        lambda: transform(np.complex64),
        lambda: transform(np.float16),
    ],
)
def test_it_is_optimised(monkeypatch, call):
    chosen, choose = [], effort.choose

    def noting(body, block, attempt, **options):
        chosen.append((attempt, (result := choose(body, block, attempt, **options)).level))
        return result

    monkeypatch.setattr(effort, "choose", noting)
    call()
    assert set(chosen) == {(effort.Attempt.UNROLLED, 2)}

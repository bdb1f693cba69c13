"""Philox4x32-10 in NumPy, as an oracle for the `random` library."""

import numpy as np

_MULTIPLIERS = np.uint64([0xD2511F53, 0xCD9E8D57])
_KEY_STEPS = np.uint32([0x9E3779B9, 0xBB67AE85])


def philox(keys, counters):
    """Takes rows of two and of four 32-bit words, and gives rows of four."""
    state = np.array(counters, np.uint32)
    for _ in range(10):
        halves = (state[:, ::2] * _MULTIPLIERS).view(np.uint32)[:, ::-1]  # high and low of the second, and the first
        state = np.stack([halves[:, 0] ^ state[:, 1], halves[:, 1], halves[:, 2] ^ state[:, 3], halves[:, 3]], 1)
        state[:, ::2] ^= keys
        keys = keys + _KEY_STEPS
    return state


def draws(seeds, numbers):
    """What `PHILOX` gives for each seed and number."""
    seeds, numbers = np.broadcast_arrays(np.int64(seeds), np.int64(numbers))
    keys, counters = seeds[:, None].copy(), np.stack([numbers, np.zeros_like(numbers)], 1)
    return philox(keys.view(np.uint32), counters.view(np.uint32))


def uniforms(seeds, numbers, dtype):
    """What `RANDOM-UNIFORM` gives."""
    words, digits = draws(seeds, numbers).astype(np.uint64), np.finfo(dtype).nmant + 1
    return np.ldexp(((words[:, 0] << 32 | words[:, 1]) >> 64 - digits).astype(dtype), -digits)

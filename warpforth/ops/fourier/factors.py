"""Divides a transform's length among passes, and a pass among rounds."""

import itertools
import math

from warpforth.ops.common.sizing import ceil_div, power_of_two

LARGEST_PRIME = 127  # past this, Bluestein's algorithm takes less work than a butterfly's sums
LARGEST_RADIX = 1024  # of a pass


def small_primes(length: int) -> list[int]:
    """The prime factors up to `LARGEST_PRIME`, in rising order."""
    primes = []
    for divisor in range(2, LARGEST_PRIME + 1):
        while length % divisor == 0:
            primes.append(divisor)
            length //= divisor
    return primes


def is_smooth(length: int) -> bool:
    return math.prod(small_primes(length)) == length


def pass_radices(length: int) -> list[int]:
    """A smooth length as the product of few radices that are about equal, in falling order."""
    primes = small_primes(length)
    for count in itertools.count(1):
        radices = [1] * count
        for prime in reversed(primes):
            radices[radices.index(min(radices))] *= prime
        if max(radices) <= LARGEST_RADIX:
            break
    return sorted(radices, reverse=True)


def round_radices(radix: int) -> list[int]:
    """The factors of a pass's radix. The odd ones come last, where their points are close and so in different banks."""
    primes = small_primes(radix)
    eights, rest = divmod(primes.count(2), 3)
    evens = [8] * (eights - 1) + [4, 4] if eights and rest == 1 else [8] * eights + [2**rest] * (rest > 0)
    return evens + [prime for prime in primes if prime > 2]


def convolution_length(length: int) -> int:
    """A length that is quick to transform, and in which a convolution of two of `length` does not wrap around."""
    return min(odd * power_of_two(ceil_div(2 * length - 1, odd)) for odd in (1, 3, 5, 7, 9))

"""Random names for values that are known when compiling: `const` and `CONSTANT`."""

import random

from tests.oracle import samples

STEPS = ["", "", "1+", "2/", "3 *", "7 /", "255 AND", "33 LSHIFT", "NEGATE", "0 MAX", "$7FFFFFFF +", "5 MOD"]


def chain(rng: random.Random, stem: str, earlier: list[str]) -> dict[str, str]:
    """Two names with the Forth that computes each, which may use the names before it."""
    named: dict[str, str] = {}
    for number in range(2):
        start = rng.choice([samples.integer_literal(rng), str(samples.edge_i32(rng)), *earlier, *named])
        named[f"{stem}{number}"] = f"{start} {rng.choice(STEPS)}".strip()
    return named

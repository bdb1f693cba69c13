"""Random programs that end, never fault or race, draw no warning, and have one bit-exact result.

The result is the bytes of every array, provided that multiplies and adds are not fused. Compare bytes,
not values: float arrays hold NaNs. To read a program, run `python -m tests.oracle.generator SEED`.
"""

import random
import sys
from dataclasses import dataclass

import numpy as np

from tests.oracle.control import Writer
from tests.oracle.evaluator import Arguments, Shape
from tests.oracle.world import WIDTHS, Number, Region, Sharing, World, scaled

# The chance that a program may use each feature. Leaving some out lets the others meet more often.
FEATURES = {
    "threads": 1.0,
    "floats": 0.5,
    "branches": 0.75,
    "cases": 0.4,
    "do-loops": 0.65,
    "begin-loops": 0.5,
    "leaves": 0.6,
    "words": 0.55,
    "locals": 0.6,
    "word-exits": 0.7,
    "thread-exits": 0.35,
    "bare-exits": 0.5,
    "pointers": 0.4,
    "narrow": 0.75,
    "guards": 0.3,
    "scratch": 0.4,
    "shared": 0.25,
    "barriers": 0.4,
}


@dataclass
class Program:
    source: str
    args: Arguments
    grid: Shape
    block: Shape


def generate(seed: int, *, without: frozenset[str] = frozenset()) -> Program:
    """The program for a seed, using none of the `FEATURES` named in `without`."""
    rng = random.Random(seed)
    features = frozenset(name for name, chance in FEATURES.items() if rng.random() < chance) - without
    world = World(rng, features)
    writer = Writer(world, tokens=rng.randint(50, 240))
    for _ in range(rng.randint(1, 3)):
        writer.compute()
    if "locals" in features:
        writer.declare()
    while writer.has_room():
        writer.statement()
    writer.observe_locals()
    writer.reshape([], 0)
    writer.body.write("1 fold")  # tells a thread that got here from one that took an EXIT

    used = names_in(writer.definitions + writer.body.lines)
    shared = [(name, region) for region in world.regions for name in region.names if region.space]
    shared = [(name, region) for name, region in shared if name in used]
    top_level = initialise(world, shared) + writer.body.lines
    definitions = with_support_words(world, writer.definitions, top_level)
    args = world.arguments(names_in(definitions + top_level))
    lines = [*header(world, seed, args, shared), "", *definitions, "", *top_level, ""]
    return Program("\n".join(lines), args, world.grid, world.block)


def names_in(lines: list[str]) -> set[str]:
    return {token for line in lines for token in line.split()}


def initialise(world: World, shared: list[tuple[str, Region]]) -> list[str]:
    """Lines in which each thread fills its part of every shared array."""
    lines = []
    for number, (name, region) in enumerate(shared):
        owned = region.sharing is Sharing.OWNED
        size, start = (region.reach, region.own_offset) if owned else (8, f"{world.tid} {scaled(8)}")
        prefix = next(prefix for prefix, width in WIDTHS[region.element].items() if width == min(size, 8))
        value = f"{world.me} {number + 3} * 17 -" + " S>F" * (region.element is Number.FLOAT)
        for offset in range(0, size, 8):
            lines.append(" ".join(f"{value} {start} {name} + {'8 +' if offset else ''} S{prefix}!".split()))
    if any(region.sharing is Sharing.PUBLISHED for _, region in shared):
        lines.append("BARRIER")
    return lines


def with_support_words(world: World, definitions: list[str], top_level: list[str]) -> list[str]:
    for name, body in reversed(world.support_words().items()):
        if name in names_in(definitions + top_level):
            definitions = [f": {name} {body} ;", *definitions]
    return definitions


def header(world: World, seed: int, args: Arguments, shared: list[tuple[str, Region]]) -> list[str]:
    directives = [f"kernel seed{seed}"]
    for name, value in args.items():
        element = "f64" if np.asarray(value).dtype == np.float64 else "i64"
        length = f"[{value.size}]" if isinstance(value, np.ndarray) else f" -- {value}"
        directives.append(f"param {name} {element}{length}")
    directives += [f"shared {name} {region.element.value}[{region.cells}]" for name, region in shared]
    directives.append("grid {} {} {}".format(*world.grid))
    # The code always depends on the block, but a compiler may take another path when it is told so.
    directives.append("block {} {} {}".format(*world.block) + world.rng.choice(["", " fixed"]))
    return [f"\\! {directive}" for directive in directives]


if __name__ == "__main__":
    print(generate(int(sys.argv[1])).source)

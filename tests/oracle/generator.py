"""Random programs that end, never fault or race, draw no warning, and have one bit-exact result.

The result is the bytes of every array, provided that multiplies and adds are not fused. Compare bytes,
not values: float arrays hold NaNs. To read a program, run `python -m tests.oracle.generator SEED`.
"""

import random
import sys
from dataclasses import dataclass

from tests.oracle.control import Writer
from tests.oracle.directives import declarations, geometry, settings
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
BEYOND_THE_BASE = {
    "unroll": 0.4,
    "constants": 0.3,
    "hooks": 0.2,
    "single": 0.35,
    "numeric": 0.35,
    "typed": 0.4,
    "private": 0.3,
    "registers": 0.5,
    "wide": 0.5,
    "atomics": 0.25,
    "warps": 0.3,
    "reductions": 0.15,
    "edges": 0.35,
}
FEATURES |= BEYOND_THE_BASE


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
    if "reductions" in features:
        features -= {"thread-exits"}
    world = World(rng, features)
    writer = Writer(world, tokens=rng.randint(70, 300))
    for _ in range(rng.randint(1, 3)):
        writer.compute()
    if "locals" in features:
        writer.declare()
    while writer.has_room():
        writer.statement()
    writer.observe_locals()
    writer.reshape([], 0)
    for region in world.regions:
        hidden = region.layout and region.layout.storage != "param"
        if hidden and names_in(writer.definitions + writer.body.lines) & {*region.names}:
            writer.sweep(region)
    writer.body.write("1 fold")  # tells a thread that got here from one that took an EXIT

    hooks = [f"hook {name} {code}" for name, code in writer.hooks.items()]
    used = names_in(hooks + writer.definitions + writer.body.lines)
    shared = [(name, region) for region in world.regions for name in region.names if region.space]
    shared = [(name, region) for name, region in shared if name in used]
    top_level = initialise_pool(world, used) + initialise(world, shared) + writer.body.lines
    constants = [f"{code} CONSTANT {name}" for name, code in world.constants.items()]
    definitions = constants + with_support_words(world, writer.definitions, hooks + top_level)
    used = names_in(hooks + definitions + top_level)
    args = world.arguments(used)
    directives = [f"kernel seed{seed}", *settings(world), *hooks, *declarations(world, args, used), *geometry(world)]
    lines = [*(f"\\! {directive}" for directive in directives), "", *definitions, "", *top_level, ""]
    return Program("\n".join(lines), args, world.grid, world.block)


def names_in(lines: list[str]) -> set[str]:
    """`X[]@` counts as a use of `X`."""
    return {token.partition("[")[0] for line in lines for token in line.split()}


def initialise_pool(world: World, used: set[str]) -> list[str]:
    if "POOL" not in used:
        return []
    start = "2.0" if world.totals["POOL"][1].element.is_float else "2"
    return [f"4 {world.tid} +DO {start} I POOL[]! {world.block_size} +LOOP BARRIER"]


def initialise(world: World, shared: list[tuple[str, Region]]) -> list[str]:
    """Lines in which each thread fills its part of every shared array."""
    lines = []
    for number, (name, region) in enumerate(shared):
        value = f"{world.me} {number + 3} * 17 -" + " S>F" * (region.element is Number.FLOAT)
        if region.layout:
            count = region.reach // region.layout.element.width
            lines.append(f"{count} 0 DO {value} {region.own_start(name)} I []+ []! LOOP")
            continue
        owned = region.sharing is Sharing.OWNED
        size, start = (region.reach, region.own_offset) if owned else (8, f"{world.tid} {scaled(8)}")
        prefix = next(prefix for prefix, width in WIDTHS[region.element].items() if width == min(size, 8))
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


if __name__ == "__main__":
    print(generate(int(sys.argv[1])).source)

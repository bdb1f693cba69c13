"""The header of a generated program."""

import numpy as np

from tests.oracle.evaluator import Arguments
from tests.oracle.world import World


def settings(world: World) -> list[str]:
    directives = ["precision f32"] * world.is_single + ["include block"] * ("reductions" in world.features)
    return directives + [f"const {name} {code}" for name, code in world.consts.items()]


def declarations(world: World, args: Arguments, used: set[str]) -> list[str]:
    """Declares what the program uses, and adds to `args` what that needs in turn."""
    rng, layouts = world.rng, {name: layout for name, layout in world.layouts().items() if name in used}
    directives = [f"{layout.storage} {name} {layout}" for name, layout in layouts.items()]
    directives += [f"param {name} {plain_type(value)}" for name, value in args.items() if name not in layouts]
    for region in world.regions:
        if region.space and not region.layout:
            directives += [
                f"shared {name} {region.element.value}[{region.cells}]" for name in region.names if name in used
            ]

    inferable = {spelling for layout in layouts.values() for spelling, _ in layout.dimensions}
    dimensions = {name: extent for name, extent in world.dimensions.items() if name in used | inferable}
    for name in sorted(used & {"VAST0", "VAST1"}):
        # An array with no elements can have the greatest dimension.
        dimensions |= {name: rng.choice([2**31 - 1, 2**31 - 1, 2**31 - 2, 2**30 + 1]), "NONE": 0}
        directives.append(f"param HOLLOW-{name} u8[{name},NONE]")
        args[f"HOLLOW-{name}"] = np.zeros((dimensions[name], 0), np.uint8)
        inferable.add(name)
    for name, extent in dimensions.items():
        directives.append(f"param {name} {rng.choice(['i32', 'i64'])} -- {extent}")
        if name not in inferable or rng.random() < 0.5:
            args[name] = extent
    return directives


def plain_type(value: np.ndarray | float) -> str:
    dtype = np.asarray(value).dtype
    return f"{dtype.kind}{8 * dtype.itemsize}" + (f"[{value.size}]" if np.ndim(value) else f" -- {value}")


def geometry(world: World) -> list[str]:
    # The code always depends on the block, but a compiler may take another path when it is told so.
    fixed = world.rng.choice(["", " fixed"])
    return ["grid {} {} {}".format(*world.grid), "block {} {} {}".format(*world.block) + fixed]

"""Random programs that pass sums through locals, branches, loops and products, against the same steps in NumPy."""

import random

import numpy as np
import pytest

from tests.support import shaped_header

ROWS, COLUMNS, BLOCKS = 64, 16, 6
SUMS, TOTALS = "abc", "uv"  # the locals that hold sums, and columns
X = np.random.default_rng(0).integers(-3, 4, (ROWS, COLUMNS)).astype(np.float32)
SHIFT = np.roll(np.eye(COLUMNS, dtype=np.float32), 1, 1)


def statement(choices, depth, is_in_loop=False):
    """Its Forth, and its Python as lines. `n` is the block's number, and `i` the innermost loop's index."""
    x, y, z = (choices.choice(SUMS) for _ in range(3))
    u, v = (choices.choice(TOTALS) for _ in range(2))
    number, index = choices.randrange(2, 4), ("I BID-X +", "i + n") if is_in_loop else ("BID-X", "n")
    simple = [
        (f"{y} TO {x}", f"{x} = {y}"),
        (f"{x} {y} TO {x} TO {y}", f"{x}, {y} = {y}, {x}"),
        (f"{y} EACH  {z} ELEMENT F-  F>S 7 AND S>F  ENDEACH TO {x}", f"{x} = ({y} - {z}) % 8"),
        (f"{y} EACH  {u} ELEMENT F+  F>S 7 AND S>F  ENDEACH TO {x}", f"{x} = ({y} + {u}) % 8"),
        (f"{number}.0 {ROWS} {COLUMNS} SUM-FILL TO {x}", f"{x} = np.full_like(X, {number})"),
        (f"{y} ROW-SUM TO {u}", f"{u} = {y}.sum(1, keepdims=True)"),
        (f"{v} TO {u}", f"{u} = {v}"),
        (f"{y} shift MULTIPLY SETTLE TO {x}", f"{x} = {y} @ SHIFT"),
        (f"{y} {z} shift MULTIPLY-ADD SETTLE  EACH F>S 7 AND S>F ENDEACH TO {x}", f"{x} = ({y} + {z} @ SHIFT) % 8"),
    ]
    if is_in_loop:
        simple.append((f"{index[0]} 4 = IF LEAVE THEN", f"if {index[1]} == 4: break"))
    if not depth or choices.random() < 0.6:
        forth, python = choices.choice(simple)
        return forth, [python]
    if choices.random() < 0.5:
        (first, first_lines), (second, second_lines) = (sequence(choices, depth - 1, is_in_loop) for _ in range(2))
        lines = [f"if ({index[1]}) % {number}:", *indented(first_lines), "else:", *indented(second_lines)]
        return f"{index[0]} {number} MOD IF  {first}  ELSE  {second}  THEN", lines
    body, lines = sequence(choices, depth - 1, is_in_loop=True)
    outer = f"outer{depth}"
    return f"BID-X 0 +DO  {body}  LOOP", [f"{outer} = i", "for i in range(n):", *indented(lines), f"i = {outer}"]


def sequence(choices, depth, is_in_loop=False, length=3):
    statements = [statement(choices, depth, is_in_loop) for _ in range(length)]
    return "\n".join(forth for forth, _ in statements), [line for _, lines in statements for line in lines]


def indented(lines):
    return [f" {line}" for line in lines]


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(6))
def test_sums_keep_their_values(launch, seed):
    forth, lines = sequence(random.Random(seed), 2, length=6)
    args = {"X": X, "S": SHIFT, "Y": np.zeros((BLOCKS, 2, ROWS, COLUMNS + 1), np.float32)}
    header = "precision f32", "role WORKER 1", "pipe P 1 WORKER WORKER", f"panel BY f32[{COLUMNS},{COLUMNS}]"
    code = f"""P RESERVE {{ s }}  0 0 s BY S[]LOAD  s SEND  P RECEIVE {{ r }}  r BY {{ shift }}
        0 {ROWS} {COLUMNS} SUM-FILL EACH  DROP THIS-ROW THIS-COLUMN X[]@  ENDEACH  DUP DUP {{ a b c }}
        a ROW-MAX DUP {{ u v }}
        {forth}
        r RELEASE
        a BID-X 0 0 0 Y[]STORE  u BID-X 0 0 {COLUMNS} Y[]STORE  b BID-X 1 0 0 Y[]STORE"""
    launch(shaped_header(args, *header) + code, args, grid=BLOCKS, ignored=["unread-local"])
    for block, stored in enumerate(args["Y"]):
        names = {"np": np, "X": X, "SHIFT": SHIFT, "n": block, "i": 0}
        names |= dict.fromkeys(SUMS, X) | dict.fromkeys(TOTALS, X.max(1, keepdims=True))
        exec("\n".join(lines), names)
        np.testing.assert_array_equal(stored[0], np.hstack([names["a"], names["u"]]), forth)
        np.testing.assert_array_equal(stored[1, :, :COLUMNS], names["b"], forth)

"""Random orders of starting, settling, swapping and releasing, under branches and loops, against an interpreter."""

import itertools
import random

import numpy as np
import pytest

from tests.support import directives

STAGES, SLICES = 4, 40
# Each step's Forth. `a` and `b` are pending sums, `s` and `t` held stages, and `x` a settled sum.
STEPS = {
    "add": "a s LEFT t RIGHT MULTIPLY-ADD TO a",
    "add own": "b t LEFT t RIGHT MULTIPLY-ADD TO b",
    "add x": "a x s RIGHT MULTIPLY-ADD TO a",
    "read": "a SETTLE small TO x  s LEFT s RIGHT MULTIPLY TO a",
    "start and read": "t LEFT s RIGHT MULTIPLY  b SETTLE small TO x  TO b",
    "swap sums": "a b TO a TO b",
    "swap stages": "s t TO s TO t",
    "renew": "s RELEASE  P RECEIVE TO s",
    "renew late": "P RECEIVE  t RELEASE  TO t",
}


def program(choose, depth=2):
    steps = []
    for _ in range(choose.randint(1, 4)):
        kind = choose.choice(["step"] * 3 + ["if", "loop"] * bool(depth))
        inner = () if kind == "step" else (choose.randrange(4), program(choose, depth - 1), program(choose, depth - 1))
        steps.append((kind, *inner) if inner else choose.choice(list(STEPS)))
    return steps


def forth(steps):
    """ZERO hides each condition and count from the compiler."""
    texts = []
    for step in steps:
        if isinstance(step, str):
            texts.append(STEPS[step])
        elif step[0] == "if":
            texts.append(f"ZERO {step[1] % 2} + IF {forth(step[2])} ELSE {forth(step[3])} THEN")
        else:
            texts.append(f"ZERO {step[1]} + 0 +DO {forth(step[2])} I ZERO 1+ = IF LEAVE THEN {forth(step[3])} LOOP")
    return "\n".join(texts)


def trace(steps):
    for step in steps:
        if isinstance(step, str):
            yield step
        elif step[0] == "if":
            yield from trace(step[2] if step[1] % 2 else step[3])
        else:
            for body in [step[2], step[3], step[2]][: 2 * step[1]]:
                yield from trace(body)


def interpret(steps, left, right):
    """The three sums and the number of stages received, or None if the program would wait for a stage that it holds."""
    s, t, received = 0, 1, 2
    a, b, x = left[0] @ right[0], left[1] @ right[1], np.ones((128, 32))
    for step in trace(steps):
        if step in ("add", "add x"):
            a = a + (left[s] @ right[t] if step == "add" else x @ right[s])
        elif step == "add own":
            b = b + left[t] @ right[t]
        elif step == "read":
            x, a = a % 4, left[s] @ right[s]
        elif step == "start and read":
            x, b = b % 4, left[t] @ right[s]
        elif step.startswith("swap"):
            a, b, s, t = (b, a, s, t) if step == "swap sums" else (a, b, t, s)
        elif received >= min(SLICES, STAGES + (t if step == "renew" else min(s, t))):
            return None
        else:
            s, t, received = *((received, t) if step == "renew" else (s, received)), received + 1
    return [a, b, x], received


@pytest.mark.sampled(one_in=61)
@pytest.mark.parametrize("seed", range(60))
def test_every_order_gives_the_same_sums(launch, seed):
    choose, numbers = random.Random(seed), np.random.default_rng(seed)
    left, right = numbers.integers(-2, 3, (SLICES, 128, 32)), numbers.integers(-2, 3, (SLICES, 32, 32))
    programs = (program(choose) for _ in itertools.count())
    steps, (expected, slices) = next((each, found) for each in programs if (found := interpret(each, left, right)))
    lines = ["kernel test", "precision f32", "param A f16[N,128,32]", "param B f16[N,32,32]", "param C f32[3,128,32]"]
    lines += ["param N i32", "param ZERO i32", "role LOADER 1", f"role WORKER 2 {'turns' * (seed % 2)}"]
    lines += [f"pipe P {STAGES} LOADER WORKER", "panel LEFT f16[128,32]", "panel RIGHT f16[32,32]"]
    code = f"""
        : small ( sum -- sum )  EACH  F>S 3 AND S>F  ENDEACH ;
        : fetch  N 0 +DO  P RESERVE {{ s }}  I 0 0 s LEFT A[]LOAD  I 0 0 s RIGHT B[]LOAD  s SEND  LOOP ;
        : work
          P RECEIVE P RECEIVE {{ s t }}
          s LEFT s RIGHT MULTIPLY  t LEFT t RIGHT MULTIPLY  1.0 128 32 SUM-FILL {{ a b x }}
          {forth(steps)}
          s RELEASE  a SETTLE 0 0 0 C[]STORE  t RELEASE  b SETTLE 1 0 0 C[]STORE  x 2 0 0 C[]STORE ;
        LOADER IF  fetch  ELSE  work  THEN"""
    args = [left[:slices].astype(np.float16), right[:slices].astype(np.float16), np.zeros((3, 128, 32), "f"), slices, 0]
    excused = {"serialised wgmma"} if "swap sums" in str(steps) else set()  # ptxas may copy them where it likes
    launch(directives(*lines) + code, args, ignored=["unused-word", "unused-param"], excused=excused)
    np.testing.assert_array_equal(args[2], expected)

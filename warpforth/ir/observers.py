"""Lets the verifier see each graph at the end of its stage, without the compiler having to import it."""

from collections.abc import Callable, Iterable, Sequence

from warpforth.ir.nodes import Node, Value
from warpforth.ir.stages import Stage

# Each is called with a body, its stage, and a word's inputs and outputs. Only `verifier.enable` adds one.
observers: list[Callable[[Sequence[Node], Stage, Iterable[Value], Iterable[Value]], None]] = []


def notify(body: Sequence[Node], stage: Stage, inputs: Iterable[Value] = (), outputs: Iterable[Value] = ()) -> None:
    for observe in observers:
        observe(body, stage, inputs, outputs)

"""Prints a kernel's graph as text, for `compile --emit ir`."""

from collections.abc import Iterator, Sequence

from warpforth.ir.nodes import Block, Branch, Const, Function, Loop, Node, Op, Value
from warpforth.ir.types import Array, Basic, Scalar

_COMMENT_COLUMN = 60


def format_function(function: Function) -> str:
    lines = [f"kernel {function.name}({', '.join(map(_declaration, function.params))})"]
    lines += [f"  precision {function.precision}"]
    lines += [
        f"  {array.space} {_declaration(array)}" for array in (*function.shared, *function.private, *function.tables)
    ]
    lines += _Printer().lines(function.body, "  ")
    return "\n".join(lines) + "\n"


def _declaration(declared: Scalar | Array) -> str:
    return f"{declared.name}: {declared.written_type if isinstance(declared, Array) else declared.dtype}"


class _Printer:
    def __init__(self) -> None:
        self._values: dict[Value, str] = {}
        self._labels: dict[Block | Loop, str] = {}

    def lines(self, body: Sequence[Node], indent: str) -> Iterator[str]:
        for node in body:
            text = indent + self._heading(node)
            if isinstance(node, Block):
                yield text
            else:
                site = node.site.own
                yield f"{text:<{_COMMENT_COLUMN}} \\ {site.line}:{site.column} {site.text}"
            if isinstance(node, (Block, Loop)):
                yield from self.lines(node.body, indent + "  ")

    def _heading(self, node: Node) -> str:
        if isinstance(node, Op):
            parts = [node.opcode.name, "" if node.attribute is None else str(node.attribute), self._names(node.args)]
            text = " ".join(filter(None, parts))
            return text if node.type is Basic.VOID else f"{self._typed(node)} = {text}"
        if isinstance(node, Block):
            return f"block {self._label(node)} -> ({', '.join(map(self._typed, node.results))})"
        if isinstance(node, Loop):
            pairs = zip(node.params, node.inits, strict=True)
            params = ", ".join(f"{self._typed(param)} = {self._name(init)}" for param, init in pairs)
            heading = f"loop {self._label(node)} ({params})"
            return f"{heading} unroll" if node.unrolls else heading
        if isinstance(node, Branch):
            verb = "repeat" if isinstance(node.target, Loop) else "leave"
            condition = f" if {self._name(node.condition)}" if node.condition else ""
            return f"{verb} {self._label(node.target)} ({self._names(node.args)}){condition}"
        return "exit"

    def _label(self, scope: Block | Loop) -> str:
        return self._labels.setdefault(scope, f"^{len(self._labels)}")

    def _name(self, value: Value) -> str:
        if isinstance(value, Const):
            return repr(value.value)
        return self._values.setdefault(value, f"%{len(self._values)}")

    def _names(self, values: Sequence[Value]) -> str:
        return ", ".join(map(self._name, values))

    def _typed(self, value: Value) -> str:
        return f"{self._name(value)}: {value.type}"

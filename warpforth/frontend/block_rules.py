"""The rules on the kinds of block tiles' operands: which stages, shapes and types each word takes.

The checker applies them to what it knows while typing, and lowering to the whole kernel.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from warpforth import dtypes
from warpforth.frontend.base_kinds import BaseKind
from warpforth.frontend.block_kinds import BlockKind, PartOf, PendingSum, SumLike, product_of, sum_in
from warpforth.frontend.kinds import UNKNOWN_KIND, Alternative, Kind, is_float, is_generic, is_integral
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import (
    MOST_BANDS,
    MOST_COLUMNS,
    ROWS_OF_A_WARPGROUP,
    BlockRole,
    Panel,
    PanelView,
    Pipe,
    PipeEnd,
    WideSum,
)
from warpforth.ir.nodes import Op, Value
from warpforth.ir.opcodes import Opcode
from warpforth.ir.types import Array
from warpforth.text import count, quoted

_Wanted = TypeVar("_Wanted")
NOUNS: dict[type, str] = {
    Pipe: "a pipe",
    PipeEnd: "a stage",
    PanelView: "a panel",
    PartOf: "a stage or a panel",
    **dict.fromkeys((WideSum, PendingSum, SumLike), "a sum"),
}
_MIXED_PAIRS = ({*dtypes.F8_TYPES}, {*dtypes.BYTES})


class BrokenRuleError(Exception):
    """`complaint` follows the name of the word. `operands` are the values that it is about."""

    def __init__(self, complaint: str, *operands: Value, help: str = "", code: str = "tile-mismatch") -> None:
        self.complaint, self.operands, self.help, self.code = complaint, operands, help, code


class UnknownKindError(Exception):
    """A rule cannot be applied, since a kind depends on a caller or is hidden by an error."""


def described(kind: Alternative) -> str:
    """Says what a value is, as in "a received stage of `SLICES`"."""
    if isinstance(kind, PipeEnd):
        return f"a {_state(kind.is_sending)} stage of {quoted(kind.pipe.name)}"
    if isinstance(kind, PanelView):
        how = f"{_state(kind.is_reserved)}{', transposed' * kind.is_transposed}"
        return f"the {how} panel {quoted(kind.panel.name)} of {kind.panel.dtype}{_shape(kind)}"
    if isinstance(kind, Pipe):
        return f"the pipe {quoted(kind.name)}"
    if sum := sum_in(kind):
        return f"a {'pending ' * isinstance(kind, PendingSum)}{'column' if sum.columns == 1 else 'sum'} of {sum}"
    if isinstance(kind, (Array, dtypes.Tile)):
        return "an address" if isinstance(kind, Array) else "a warp's tile"
    return "a float" if kind is BaseKind.FLOAT else "a cell" if kind is BaseKind.BITS else "an integer"


def _state(is_reserved: bool) -> str:
    return "reserved" if is_reserved else "received"


def _shape(operand: PanelView | WideSum) -> str:
    return "[{},{}]".format(*operand.shape)


class BlockRules:
    """Checks the operations of one role's code, in the order of the source. The role is None if it is not known."""

    def __init__(self, kind_of: Callable[[Value], Kind], role: BlockRole | None) -> None:
        self._kind_of = kind_of
        self._role = role
        self._each: Op | None = None  # that is open

    def check(self, op: Op) -> None:
        """Raises `BrokenRuleError` or `UnknownKindError`."""
        if rule := _RULES.get(op.opcode):
            rule(self, op)

    def check_meeting(self, value: Value) -> None:
        """Checks a value that comes by several paths: a sum has its registers, and so one type on all."""
        kind = self._known(value)
        if len({sum_in(each) for each in kind}) > 1:
            raise BrokenRuleError(f"joins paths that bring {self._listed(kind, 'and')}", value)

    def _known(self, value: Value) -> Kind:
        kind = self._kind_of(value)
        if any(isinstance(each, BlockKind) for each in kind):
            kind -= UNKNOWN_KIND  # which a loop has brought round from an operation that breaks a rule
        if is_generic(kind) or BaseKind.UNKNOWN in kind:
            raise UnknownKindError
        return kind

    @staticmethod
    def _listed(kind: Kind, conjunction: str) -> str:
        return f" {conjunction} ".join(sorted(set(map(described, kind)))[:3])

    def _one(self, value: Value, wanted: type[_Wanted]) -> _Wanted:
        """The kind of an operand, which must be the same on every path. A pending sum counts as its sum."""
        kind = self._known(value)
        first, *others = {sum_in(each) or each for each in kind}
        if others:
            note = "which stage, panel or sum it gets must be known when compiling"
            raise BrokenRuleError(f"gets {self._listed(kind, 'or')}, depending on the path", value, help=note)
        if not isinstance(first, wanted):
            is_a_stage = wanted is PanelView and isinstance(first, PipeEnd) and first.pipe.panels
            note = f"name one of its panels, such as {quoted(is_a_stage[0].name)}" if is_a_stage else ""
            raise BrokenRuleError(f"needs {NOUNS[wanted]}, but gets {self._listed(kind, 'or')}", value, help=note)
        return first

    def _settled(self, value: Value) -> WideSum:
        sum = self._one(value, WideSum)
        if PendingSum(sum) in self._known(value):
            some = " on some paths" * (sum in self._known(value))
            note = "wait for it with `SETTLE`, and use the sum that `SETTLE` gives"
            raise BrokenRuleError(f"reads a sum that is still pending{some}", value, help=note, code="pending-sum")
        return sum

    def _panel(self, value: Value, *, is_reserved: bool) -> PanelView:
        view = self._one(value, PanelView)
        if view.is_reserved != is_reserved:
            complaint = f"needs a {_state(is_reserved)} panel, but gets {described(view)}"
            note = "a stage is filled between `RESERVE` and `SEND`, and read between `RECEIVE` and `RELEASE`"
            raise BrokenRuleError(complaint, value, help=note, code="bad-stage")
        return view

    def _number(self, value: Value) -> Kind:
        kind = self._known(value)
        if any(isinstance(each, BlockKind | dtypes.Tile) for each in kind):
            raise BrokenRuleError(f"needs a number, but gets {self._listed(kind, 'or')}", value)
        return kind

    def _require_rows(self, rows: int, *operands: Value) -> None:
        if self._role and rows != self._role.rows:
            role = f"the role {quoted(self._role.name)}"
            note = f"a sum has {ROWS_OF_A_WARPGROUP} rows for each warpgroup, and {role} has {self._role.groups}"
            note += ". Only a test of a role's name keeps the other roles out of some code"
            complaint = f"makes a sum of {rows} rows in {role}, whose sums have {self._role.rows}"
            raise BrokenRuleError(complaint, *operands, help=note, code="wrong-role")

    def _acquire(self, op: Op) -> None:
        pipe = self._one(op.args[0], Pipe)
        if self._role:
            require_role(PipeEnd(pipe, op.opcode is opcodes.RESERVE), self._role)

    def _arrive(self, op: Op) -> None:
        end, is_sending = self._one(op.args[0], PipeEnd), op.opcode is opcodes.SEND
        if end.is_sending != is_sending:
            complaint = f"needs a {_state(is_sending)} stage, but gets {described(end)}"
            note = f"write `{'SEND' if end.is_sending else 'RELEASE'}`"
            raise BrokenRuleError(complaint, op.args[0], help=note, code="bad-stage")

    def _panel_of(self, op: Op) -> None:
        end, panel = self._one(op.args[0], PipeEnd), op.attribute_as(Panel)
        if panel not in end.pipe.panels:
            raise BrokenRuleError(f"is a panel of {quoted(panel.pipe)}, but gets {described(end)}", op.args[0])

    def _transposed(self, op: Op) -> None:
        self._one(op.args[0], PanelView)

    def _panel_fill(self, op: Op) -> None:
        array, view = op.attribute_as(Array), self._panel(op.args[0], is_reserved=True)
        if view.is_transposed:
            note = "load it as it lies, and let the product read it `TRANSPOSED`"
            raise BrokenRuleError("cannot fill a transposed panel", op.args[0], help=note)
        is_widened = array.dtype in dtypes.HALVES and view.panel.dtype == dtypes.F32
        if array.dtype != view.panel.element and not is_widened:
            complaint = f"cannot fill a panel of {view.panel.dtype} from an array of {array.dtype}"
            note = "a load only widens halves to f32: for any other conversion, use `PANEL!`"
            raise BrokenRuleError(complaint, op.args[0], help=note)
        if op.opcode is opcodes.BAND_FILL and view.panel.bands > MOST_BANDS:
            complaint = f"cannot fill a panel of {view.panel.bands} bands, since the most is {MOST_BANDS}"
            raise BrokenRuleError(complaint, op.args[0])

    def _panel_load(self, op: Op) -> None:
        self._panel(op.args[-1], is_reserved=False)

    def _panel_store(self, op: Op) -> None:
        dtype, kind = self._panel(op.args[-1], is_reserved=True).panel.dtype, self._number(op.args[0])
        if BaseKind.INT in kind and is_integral(kind) if dtype.is_float else is_float(kind):
            complaint = f"stores {self._listed(kind, 'or')} in a panel of {dtype}"
            raise BrokenRuleError(
                complaint, op.args[-1], help=f"convert it with `{'S>F' if dtype.is_float else 'F>S'}`"
            )

    def _sum_store(self, op: Op) -> None:
        array, sum = op.attribute_as(Array), self._settled(op.args[0])
        if array.dtype.is_float != sum.dtype.is_float or array.dtype == dtypes.BOOL:
            note = f"convert it first: `EACH {'F>S' if sum.dtype.is_float else 'S>F'} ENDEACH`"
            complaint = f"cannot store a sum of {sum.dtype} in an array of {array.dtype}"
            raise BrokenRuleError(complaint, op.args[0], help="" if array.dtype == dtypes.BOOL else note)

    def _make_sum(self, op: Op) -> None:
        self._each = None
        element = self._number(op.args[0 if op.opcode is opcodes.SUM_FILL else 1])
        if not (is_float(element) or is_integral(element)):
            note = "load it with a word that has a type, such as `[]@`"
            raise BrokenRuleError("needs a value that is a float on every path, or an integer on every path", help=note)
        self._require_rows(self._one(op, WideSum).rows)

    def _multiply(self, op: Op) -> None:
        *added, left_value, right_value = op.args
        right = self._panel(right_value, is_reserved=False)
        is_a_sum = any(map(sum_in, self._known(left_value)))
        left = self._settled(left_value) if is_a_sum else self._panel(left_value, is_reserved=False)
        _check_product(left, right, [left_value, right_value])
        made = product_of(left, right)
        if added and made != (sum := self._one(added[0], WideSum)):
            raise BrokenRuleError(f"cannot add a product of {made} to a sum of {sum}", *op.args)
        self._require_rows(made.rows, left_value)

    def _settle(self, op: Op) -> None:
        self._one(op.args[0], WideSum)

    def _read(self, op: Op) -> None:
        self._each = op if op.opcode is opcodes.EACH else self._each
        self._settled(op.args[0])

    def _element(self, op: Op) -> None:
        sum = self._settled(op.args[0])
        if self._each and sum.shape not in ((whole := self._one(self._each, WideSum)).shape, (whole.rows, 1)):
            complaint = f"needs a column or a sum of {_shape(whole)}, as its `EACH` has, but gets {described(sum)}"
            raise BrokenRuleError(complaint, op.args[0], self._each)


def require_role(end: PipeEnd, role: BlockRole) -> None:
    """Checks that a role may reserve, or receive, at one end of a pipe."""
    if end.role != role:
        pipe, owner = quoted(end.pipe.name), end.role.name
        verb = "fills" if end.is_sending else "reads"
        complaint = f"belongs in the role {quoted(owner)}, which {verb} {pipe}, but {quoted(role.name)} may run it"
        raise BrokenRuleError(complaint, help=f"put it under {quoted(f'{owner} IF .. THEN')}", code="wrong-role")


def _check_product(left: PanelView | WideSum, right: PanelView, operands: Sequence[Value]) -> None:
    dtype = right.panel.dtype
    if isinstance(left, WideSum):
        if not (left.dtype.is_float and dtype.is_float):
            complaint = f"can round a sum only from f32 to a panel's floats, and not from {left.dtype} to {dtype}"
            raise BrokenRuleError(complaint, *operands)
    elif left.panel.dtype != dtype and {left.panel.dtype, dtype} not in _MIXED_PAIRS:
        raise BrokenRuleError(f"cannot multiply {left.panel.dtype} by {dtype}", *operands)
    if left.shape[1] != right.shape[0]:
        note = f"the left has {count(left.shape[1], 'column')}, so the right must have as many rows"
        if left.shape[1] == right.shape[1]:
            note += ": it would if it were `TRANSPOSED`"
        raise BrokenRuleError(f"cannot multiply {_shape(left)} by {_shape(right)}", *operands, help=note)
    if right.shape[1] > MOST_COLUMNS:
        complaint = f"would make a sum of {right.shape[1]} columns, and the most is {MOST_COLUMNS}"
        raise BrokenRuleError(complaint, operands[1])


_RULES: dict[Opcode, Callable[[BlockRules, Op], None]] = {
    **dict.fromkeys(opcodes.TAKING_A_STAGE, BlockRules._acquire),
    **dict.fromkeys((opcodes.SEND, opcodes.RELEASE), BlockRules._arrive),
    **dict.fromkeys((opcodes.SUM_FILL, opcodes.END_EACH), BlockRules._make_sum),
    **dict.fromkeys(opcodes.PRODUCTS, BlockRules._multiply),
    **dict.fromkeys((opcodes.ROW_MAX, opcodes.ROW_SUM, opcodes.EACH), BlockRules._read),
    opcodes.PANEL: BlockRules._panel_of,
    opcodes.TRANSPOSED: BlockRules._transposed,
    **dict.fromkeys((opcodes.PANEL_FILL, opcodes.BAND_FILL), BlockRules._panel_fill),
    opcodes.PANEL_LOAD: BlockRules._panel_load,
    opcodes.PANEL_STORE: BlockRules._panel_store,
    opcodes.SUM_STORE: BlockRules._sum_store,
    opcodes.SETTLE: BlockRules._settle,
    opcodes.ELEMENT: BlockRules._element,
}
# The operations that only a kernel with roles may have.
OPERATIONS = frozenset({*_RULES, opcodes.THIS_ROW, opcodes.THIS_COLUMN})

"""Vector clocks that cost only what they differ by: persistent tries from a key to a time, with counted references.

A clock is the address of its root, or 0 for the empty one. All have `State.trie_levels` levels below the root. Copying
a clock is copying a word, and joining two that share most of their history visits only the nodes that differ.
"""

from warpforth.backends.cpu.abi.sanitizer import TRIE_DIGIT_BITS, State, TrieNode
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef
from warpforth.backends.cpu.sanitizer.functions import function
from warpforth.backends.llvm.text import I64, PTR, VOID, Code, Module, Operand, constant

_WIDTH = TrieNode.children.count
_CHILDREN = I64.times(_WIDTH)
# Each of these that returns a node gives its caller a reference to that.
_NEW, _DROP, _JOINED, _RAISED = "new_node", "drop_node", "joined_nodes", "raised_node"


class Clocks:
    """Writes operations on clocks. A `place` is the address of a word that holds a reference to one."""

    def __init__(self, code: Code, state: TableRef) -> None:
        self._code = code
        self._state = state

    def time_of(self, clock: Operand, key: Operand) -> Operand:
        code, done, descend = self._code, self._code.label("found"), self._code.label("descend")
        word, level = code.variable(I64, clock), code.variable(I64, self._state[State.trie_levels])
        code.continue_at(descend)
        code.jump_if(code.compare("eq", code.get(word), 0), done)
        code.set(word, _children(code, code.get(word))[_digit(code, key, code.get(level))])
        code.set(level, code.binary("sub", code.get(level), 1))
        code.jump_if(code.compare("sge", code.get(level), 0), descend)
        code.continue_at(done)
        return code.get(word)

    def assign(self, place: Operand, clock: Operand) -> None:
        code = self._code
        with code.when(code.compare("ne", code.load(I64, place), clock)):
            _retain(code, clock)
            self._replace(place, clock)

    def join_into(self, place: Operand, clock: Operand) -> None:
        code, old = self._code, self._code.load(I64, place)
        with code.when(code.binary("and", code.compare("ne", clock, 0), code.compare("ne", clock, old))):
            self._replace(place, self._call(_JOINED, old, clock))

    def advance(self, place: Operand, key: Operand, time: Operand) -> None:
        """Makes a key's time at least `time`."""
        code, old = self._code, self._code.load(I64, place)
        with code.when(code.compare("ult", self.time_of(old, key), time)):
            self._replace(place, self._call(_RAISED, old, key, time))

    def _replace(self, place: Operand, clock: Operand) -> None:
        code, old = self._code, self._code.load(I64, place)
        code.store(clock, place)
        code.call(VOID, _DROP, self._state.address, self._state[State.trie_levels], old)

    def _call(self, name: str, *args: Operand) -> Operand:
        return self._code.call(I64, name, self._state.address, self._state[State.trie_levels], *args)


def define(module: Module) -> None:
    with function(module, _NEW, _CHILDREN, result=I64) as (code, state, (children,)):
        _define_new(code, state, children)
    with function(module, _DROP, I64, I64) as (code, state, (level, node)), code.when(code.compare("ne", node, 0)):
        _define_drop(code, state, level, node)
    with function(module, _JOINED, I64, I64, I64, result=I64) as (code, state, args):
        _define_joined(code, state, *args)
    with function(module, _RAISED, I64, I64, I64, I64, result=I64) as (code, state, args):
        _define_raised(code, state, *args)


def _define_new(code: Code, state: TableRef, children: Operand) -> None:
    """A free node has the next in place of its count."""
    node = code.variable(I64, state[State.free_node])
    with code.when(code.compare("ne", code.get(node), 0)):
        state[State.free_node] = _table(code, code.get(node))[TrieNode.references]
    with code.when(code.compare("eq", code.get(node), 0)):
        with code.when(code.compare("eq", state[State.unused_nodes], 0), expected=False):
            code.do(f"call void {state[State.on_no_nodes].name}()")
        with code.leaving_if(code.compare("eq", state[State.unused_nodes], 0), expected=False):
            code.do("ret i64 0")  # there is no memory, and the launch is being stopped
        position = code.binary("mul", state.add(State.unused_nodes, -1), TrieNode.SIZE)
        code.set(node, code.binary("add", state[State.nodes], position))
    _table(code, code.get(node))[TrieNode.references] = 1
    _children(code, code.get(node))[0] = children
    code.do(f"ret {code.get(node)}")


def _define_drop(code: Code, state: TableRef, level: Operand, node: Operand) -> None:
    with code.when(code.compare("eq", _table(code, node).add(TrieNode.references, -1), 0)):
        _drop_children(code, state, level, _children(code, node))
        _table(code, node)[TrieNode.references], state[State.free_node] = state[State.free_node], node


def _define_joined(code: Code, state: TableRef, level: Operand, first: Operand, second: Operand) -> None:
    """It returns one of the two if that has every time, so that equal clocks come to be one."""
    is_trivial = code.binary("or", code.compare("eq", first, second), code.compare("eq", first, 0))
    with code.leaving_if(code.binary("or", is_trivial, code.compare("eq", second, 0))):
        whole = code.select(is_trivial, second, first)
        _retain(code, whole)
        code.do(f"ret {whole}")
    pairs = [_children(code, each) for each in (first, second)]
    joined = code.variable(_CHILDREN, code.intrinsic("umax", *(each.load(0, _CHILDREN) for each in pairs)))
    with code.when(code.compare("ne", level, 0)), code.counting(0, _WIDTH, unrolls=False) as digit:
        below = (code.binary("sub", level, 1), *(each[digit] for each in pairs))
        ArrayRef(code, joined.address)[digit] = code.call(I64, _JOINED, state.address, *below)
    for node in (second, first):
        differs = code.any(code.compare("ne", code.get(joined), _children(code, node).load(0, _CHILDREN)))
        with code.leaving_if(code.binary("xor", differs, True)):
            _drop_children(code, state, level, ArrayRef(code, joined.address))
            _retain(code, node)
            code.do(f"ret {node}")
    code.do(f"ret {code.call(I64, _NEW, state.address, code.get(joined))}")


def _define_raised(code: Code, state: TableRef, level: Operand, node: Operand, key: Operand, time: Operand) -> None:
    copy, digit = code.variable(_CHILDREN, 0), _digit(code, key, level)
    children = ArrayRef(code, copy.address)
    with code.when(code.compare("ne", node, 0)):
        code.set(copy, _children(code, node).load(0, _CHILDREN))
    old, children[digit] = children[digit], time
    with code.when(code.compare("ne", level, 0)):
        children[digit] = 0
        with code.counting(0, _WIDTH) as each:
            _retain(code, children[each])
        children[digit] = code.call(I64, _RAISED, state.address, code.binary("sub", level, 1), old, key, time)
    code.do(f"ret {code.call(I64, _NEW, state.address, code.get(copy))}")


def _drop_children(code: Code, state: TableRef, level: Operand, children: ArrayRef) -> None:
    with code.when(code.compare("ne", level, 0)), code.counting(0, _WIDTH, unrolls=False) as digit:
        child = children[digit]
        with code.when(code.compare("ne", child, 0)):
            code.call(VOID, _DROP, state.address, code.binary("sub", level, 1), child)


def _retain(code: Code, node: Operand) -> None:
    with code.when(code.compare("ne", node, 0)):
        _table(code, node).add(TrieNode.references, 1)


def _digit(code: Code, key: Operand, level: Operand) -> Operand:
    shift = code.binary("mul", level, constant(I64, TRIE_DIGIT_BITS))
    return code.binary("and", code.binary("lshr", key, shift), _WIDTH - 1)


def _table(code: Code, node: Operand) -> TableRef:
    return TableRef(code, code.cast("inttoptr", node, PTR))


def _children(code: Code, node: Operand) -> ArrayRef:
    return _table(code, node).array(TrieNode.children)

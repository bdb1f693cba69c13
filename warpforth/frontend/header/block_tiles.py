"""Reads the `role`, `pipe` and `panel` directives, which declare a kernel's block tiles."""

from collections.abc import Callable, Sequence

from warpforth import dtypes
from warpforth.frontend.header import declarations
from warpforth.frontend.header.declarations import AlreadyReportedError
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.model import MAX_BYTES, Header
from warpforth.frontend.header.syntax import Form
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.problems import Label, nearest_header_name
from warpforth.frontend.syntax.resolved_tokens import Placeholder
from warpforth.frontend.syntax.tokens import Token
from warpforth.ir import block_tiles
from warpforth.ir.block_tiles import MOST_STAGES, MOST_WARPGROUPS, PANEL_TYPES, SIDE_STEP, BlockRole, Panel, Pipe
from warpforth.ir.types import Space
from warpforth.text import count, nearest, quoted
from warpforth.words import VOCABULARY
from warpforth.words.block_tiles import word_of

# Gives the value of some of a directive's words, which are a constant expression.
Evaluate = Callable[[Directive, Sequence[Token]], int | float]


class BlockTileReader:
    """Adds roles, pipes and panels to a header whose constants, types and arrays have been read."""

    def __init__(self, header: Header, evaluate: Evaluate) -> None:
        self._header = header
        self._evaluate = evaluate
        self._pipes: dict[int, Pipe] = {}  # by the id of each one's directive

    def role(self, directive: Directive) -> None:
        header, (name, *tokens) = self._header, directive.arguments
        self._require_groups(directive, tokens)
        groups = self._count(directive, tokens, MOST_WARPGROUPS, "a role has 1 to {} warpgroups")
        role = BlockRole(name.text, sum(each.groups for each in header.roles), groups, directive.has("turns"))
        if role.first + groups > MOST_WARPGROUPS:
            message = f"this brings the block to {role.first + groups} warpgroups, and it has at most {MOST_WARPGROUPS}"
            raise directive.error(message, help="", code="limit-exceeded")
        header.roles.append(role)
        header.scope[name.key] = word_of(role)
        if len(header.roles) == 1 and header.kernel and not header.precision.is_single:
            self._refuse_precision(directive)

    def pipe(self, directive: Directive) -> None:
        ends = directive.tokens_of(Form.ROLES)
        if len(ends) > 2 and not self._is_a_role(ends[0]) and all(map(self._is_a_role, ends[-2:])):
            stages_label = Label(directive.arguments[1].to(ends[-3]), "")
            raise directive.error("a pipe's stages are one word", stages_label, help="give this expression a `const`")
        if len(ends) != 2 or self._is_a_role(directive.arguments[1]):
            raise directive.error("`pipe` takes a name, a number of stages, and the roles that send and receive")
        tokens = directive.tokens_of(Form.CONSTANT_EXPRESSION)
        stages = self._count(directive, tokens, MOST_STAGES, "a pipe has 1 to {} stages")
        sender, receiver = (self._role_named(directive, each) for each in ends)
        if self._overflows(directive, Pipe(directive.arguments[0].text, stages, sender, receiver)):
            raise self._too_much_memory(directive, help="a pipe's barriers need room beside the shared arrays")

    def panel(self, directive: Directive) -> None:
        header, name = self._header, directive.arguments[0]
        above = header.directives[: next(n for n, each in enumerate(header.directives) if each is directive)]
        owner = next((each for each in reversed(above) if each.key == "pipe" or not each.syntax), None)
        if owner is None:
            raise directive.error("a panel belongs to the `pipe` above it, and there is none", help="")
        element, dimensions, merges_leading = header.written_types[name.key]
        if dimensions is None or len(dimensions) != 2 or merges_leading:
            raise directive.error("a panel is a matrix, with two dimensions")
        dtype = self._panel_type(directive, element)
        rows, columns = (self._side(directive, each, dtype) for each in dimensions)
        if (pipe := self._pipes.get(id(owner))) is None:
            raise AlreadyReportedError
        panel = Panel(name.text, dtype, rows, columns, pipe.name, directive.has("paired"))
        header.scope[name.key] = word_of(panel)
        if self._overflows(owner, pipe._replace(panels=(*pipe.panels, panel))):
            stages = Label(owner.span, f"it takes {panel.size:,} bytes in each of {count(pipe.stages, 'stage')}")
            raise self._too_much_memory(directive, stages, help="use fewer stages, or smaller panels")

    def finish(self) -> None:
        """Names the pipes, now that they have their panels."""
        header = self._header
        header.pipes += self._pipes.values()
        header.scope.update((pipe.name.casefold(), word_of(pipe)) for pipe in header.pipes)
        header.bytes[Space.SHARED] += block_tiles.shared_bytes(header.pipes)
        for key, directive in header.declarations.items():
            if directive.key == "panel" and header.scope.get(key) is Placeholder.VALUE:
                header.scope[key] = Placeholder.EFFECT  # a panel's name takes a stage

    def _require_groups(self, directive: Directive, tokens: Sequence[Token]) -> None:
        """Refuses a `role` with no number of warpgroups, or with a wrong modifier after it."""
        assert directive.syntax
        modifiers = directive.syntax.modifiers
        is_known = bool(tokens) and (tokens[-1].key in self._header.scope or tokens[-1].key in VOCABULARY)
        if is_known:
            return
        if all(each.key in modifiers for each in tokens):
            raise directive.error(f"{quoted(directive.arguments[0].text)} needs a number of warpgroups")
        last = tokens[-1]
        if last.key in modifiers:
            raise directive.error(f"{quoted(last.text)} is written twice", Label(last, ""))
        if len(tokens) > 1 and (meant := nearest(last.text, modifiers, 1)):
            raise directive.misspelt(f"{quoted(last.text)} cannot follow the number of warpgroups", last, meant)

    def _refuse_precision(self, directive: Directive) -> None:
        header, message = self._header, "a kernel with roles computes in f32, as its sums do"
        line = next((each for each in header.directives if each.key == "precision"), None)
        if line is None:
            raise directive.error(message, help="add `\\! precision f32`")
        if not any(problem.span is line.span for problem in header.problems):
            raise directive.error(message, Label(line.span, "this gives f64"), help="write `\\! precision f32`")

    def _shared_bytes(self) -> int:
        return self._header.bytes[Space.SHARED] + block_tiles.shared_bytes(self._pipes.values())

    def _overflows(self, line: Directive, pipe: Pipe) -> bool:
        """Records what a `pipe` line now declares. Returns whether that is what takes shared memory past its limit."""
        before = self._shared_bytes()
        self._pipes[id(line)] = pipe
        return before <= MAX_BYTES[Space.SHARED] < self._shared_bytes()

    def _too_much_memory(self, directive: Directive, *related: Label, help: str) -> HeaderError:
        total, most = self._shared_bytes(), MAX_BYTES[Space.SHARED]
        message = f"this brings shared memory to {total:,} bytes, and a block has at most {most:,}"
        return directive.error(message, *related, help=help, code="limit-exceeded")

    def _is_a_role(self, name: Token) -> bool:
        declaration = self._header.declarations.get(name.key)
        return declaration is not None and declaration.key == "role"

    def _count(self, directive: Directive, tokens: Sequence[Token], most: int, rule: str) -> int:
        number = self._evaluate(directive, tokens)
        if not isinstance(number, int) or not 1 <= number <= most:
            raise directive.error(f"{rule.format(most)}, not {number}", Label(tokens[0].to(tokens[-1]), ""), help="")
        return number

    def _role_named(self, directive: Directive, name: Token) -> BlockRole:
        header = self._header
        if role := next((each for each in header.roles if each.name.casefold() == name.key), None):
            return role
        if (other := header.declarations.get(name.key)) and other.key != "role":
            message = f"{quoted(name.text)} is a `{other.key}`, not a role"
            raise directive.error(message, Label(other.span, "declared here"))
        if header.scope.get(name.key) is Placeholder.VALUE:
            raise AlreadyReportedError
        meant = nearest_header_name(name.text, (each.name for each in header.roles))
        note = "declare it: `\\! role NAME GROUPS`"
        raise directive.misspelt(f"{quoted(name.text)} is not a role", name, meant, note)

    def _panel_type(self, directive: Directive, name: Token) -> dtypes.DType:
        types, note = self._header.named_types, f"a panel's types are {' '.join(map(str, PANEL_TYPES))}"
        if name.key not in types and name.key not in dtypes.NAMED:
            meant = [each.name for each in PANEL_TYPES if each.numpy_name == name.key and each != dtypes.TF32]
            raise directive.misspelt(f"a panel cannot hold {quoted(name.text)}", name, meant, note)
        dtype = declarations.named_type(directive, name, types)
        if dtype not in PANEL_TYPES:
            raise directive.error(f"a panel cannot hold {dtype}", Label(name, ""), help=note)
        return dtype

    def _side(self, directive: Directive, dimension: Token, dtype: dtypes.DType) -> int:
        scope = self._header.scope
        if not (declarations.is_expression(dimension) or is_number(dimension.text) or dimension.key in scope):
            raise declarations.unknown_dimension(directive, dimension, scope)
        side = self._evaluate(directive, declarations.words_in(dimension))
        step = SIDE_STEP * (2 if dtype.size == 1 else 1)
        if not isinstance(side, int) or side < step or side % step:
            message = f"the sides of a panel of {dtype} are multiples of {step}, not {side}"
            raise directive.error(message, Label(dimension, ""), help="loads past an array's edge give zeros")
        return side

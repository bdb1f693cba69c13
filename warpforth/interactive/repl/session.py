"""Runs typed lines, one after another. A line takes effect wholly or not at all."""

from warpforth.errors import WarpForthError
from warpforth.frontend.program.includes import PLAIN_SEARCH, Search
from warpforth.interactive.repl import output
from warpforth.interactive.repl.dictionary import Dictionary
from warpforth.interactive.repl.interpreter import ByeError, Interpreter, Reply, laid_out
from warpforth.interactive.repl.lines import is_unfinished
from warpforth.interactive.repl.memory import Memory
from warpforth.interactive.repl.state import State
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.types import Precision


class Session:
    """A stack, a dictionary and the data that it names."""

    def __init__(
        self,
        precision: Precision = Precision(),  # noqa: B008
        search: Search = PLAIN_SEARCH,
        *,
        lanes: int = 1,
        timeout: float | None = None,
    ) -> None:
        self._state = State(Dictionary(precision, search.read), Memory(), [], lanes)
        self._search, self._timeout = search, timeout
        self._pending = ""
        self._number = self._first_number = 0  # of the latest line, and of the first that is pending

    @property
    def dictionary(self) -> Dictionary:
        return self._state.dictionary

    @property
    def lanes(self) -> int:
        return self._state.lanes

    @property
    def is_continuing(self) -> bool:
        return bool(self._pending)

    @property
    def stack_text(self) -> str:
        """The stack as `.S` shows it, or nothing if it is empty."""
        return output.stack_text(self._state.stack, self.dictionary.precision) if self._state.stack else ""

    def abandon(self) -> None:
        """Forgets the lines that are waiting for another."""
        self._pending = ""

    def enter(self, line: str, *, is_last: bool = False) -> Reply:
        """Runs a line, with those that it continues. If it `is_last`, it is not left waiting for another."""
        self._number += 1
        if not self._pending:
            self._first_number = self._number
        text, self._pending, reply = self._pending + line, "", Reply()
        state = self._state.on_trial()
        try:
            layout = laid_out(text)
            if not is_last and is_unfinished(layout, state):
                self._pending, reply.is_unfinished = text + "\n", True
                return reply
            with default_float_mode():
                Interpreter(state, reply, self._search, self._timeout).run(layout, f"<line {self._first_number}>")
        except ByeError:
            reply.is_last = True
        except WarpForthError as error:
            reply.error = error
        except KeyboardInterrupt:
            reply.is_interrupted = True
        else:
            self._state = state.accepted()
        return reply

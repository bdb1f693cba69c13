"""Keeps `torch.compile` out of the runtime, whose Python it would trace slowly, and at times fail on."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

DYNAMO = "torch._dynamo"  # the module that traces

_Params = ParamSpec("_Params")
_Result = TypeVar("_Result")


def constant_in_compiler(function: Callable[_Params, _Result]) -> Callable[_Params, _Result]:
    """Has `torch.compile` run a function as it traces, and keep the result, which must be strings and numbers.

    It is `torch.compiler.assume_constant_result`, without the second that it takes to import the compiler.
    """
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def untraced(function: Callable[_Params, _Result]) -> Callable[_Params, _Result]:
    """Wraps a function so that `torch.compile` ends its graph at a call of it, and runs it as it is."""
    disabled: Callable[_Params, _Result] | None = None

    def call(*args: _Params.args, **named: _Params.kwargs) -> _Result:
        nonlocal disabled
        if DYNAMO not in sys.modules:
            return function(*args, **named)
        torch = sys.modules["torch"]
        # Outside a compiled function nothing watches new frames, and turning that off would cost microseconds.
        if not torch.compiler.is_dynamo_compiling() and torch._C._dynamo.eval_frame.get_eval_frame_callback() is None:
            return function(*args, **named)
        disabled = disabled or torch.compiler.disable(function)
        return disabled(*args, **named)

    # The compiler counts recompilations by code object, and would warn of one that all the functions shared.
    call.__code__ = call.__code__.replace()
    return functools.update_wrapper(call, function)

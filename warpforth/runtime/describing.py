"""Turns any library's arrays into views, without copying them."""

import sys
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from warpforth.errors import WarpForthError
from warpforth.runtime import devices, recording
from warpforth.runtime.views import dlpack, ndarrays, placements, streams, tensors
from warpforth.runtime.views.view import ArrayView, UnusableArrayError


class NotAnArrayError(UnusableArrayError):
    pass


class ViewSource(Protocol):
    def renew(self, view: ArrayView) -> ArrayView: ...


class HasView:
    """An array that keeps its view ready. If its memory is another library's, each use renews the view."""

    __slots__ = ("_shared", "_view")
    _view: ArrayView
    _shared: ViewSource | None


def describe(array: object) -> ArrayView:
    """The view of one array. Raises `UnusableArrayError`."""
    return describe_all([array])[0][0]


def describe_all(arrays: Sequence[Any], stream: int | None = None) -> tuple[list[ArrayView], int | None]:
    """The views of one launch's arrays, and the launch's stream: the given one, or else the arrays' own.

    Raises `UnusableArrayError`, with the array's position. A view stands for itself.
    """
    views: list[Any] = []
    torch: Any = sys.modules.get("torch")
    tensor_stream = own_stream = None
    position, is_checked_for_tracing = 0, False
    try:
        for position, array in enumerate(arrays):  # noqa: B007  (an error names it)
            if isinstance(array, HasView):
                view = array._view if array._shared is None else array._shared.renew(array._view)
                own_stream = own_stream or view.stream
            elif isinstance(array, np.ndarray):
                view = ndarrays.view_of(array)
            elif type(array) is ArrayView:
                view, own_stream = array, own_stream or array.stream
            elif isinstance(array, getattr(torch, "Tensor", ())):
                if not is_checked_for_tracing and tensors.is_tracing(torch):
                    raise UnusableArrayError(tensors.TRACING)
                view, is_checked_for_tracing = tensors.view_of(array, torch), True
                tensor_stream = tensor_stream or view.stream
            else:
                view = None
            views.append(view)
        chosen = stream or tensor_stream
        if None in views:  # a DLPack producer must be told the stream, so those that can name one go first
            others = [n for n, array in enumerate(arrays) if views[n] is None or isinstance(array, HasView | ArrayView)]
            for position in sorted(others, key=lambda n: _stream_precedence(arrays[n])):
                view = views[position] or _describe_foreign(arrays[position], chosen)
                # With a stream of the caller's, ordering the library's later work is the caller's job.
                views[position] = view.replace(ignores_stream=False) if stream and view.ignores_stream else view
                chosen = chosen or view.stream
    except UnusableArrayError as error:
        error.position = position
        raise
    except WarpForthError:
        raise
    except Exception as error:  # each library refuses in a way of its own
        name, reason = type(arrays[position]).__name__, f"{type(error).__name__}: {error}"
        refusal = UnusableArrayError(f"the {name} cannot be shared ({reason})")
        refusal.position = position
        raise refusal from error
    if recording.may_be_recording() and recording.is_recording():
        views = list(map(_with_placements, views, arrays))
    return views, chosen or own_stream


def _stream_precedence(array: object) -> int:
    """After PyTorch's tensors, the first array in this order that has a stream gives the launch its own."""
    if isinstance(array, HasView | ArrayView):
        return 2
    if streams.is_cupy_array(array):
        return 0
    return 1 if streams.declared_by(array) else 2


def _describe_foreign(array: Any, stream: int | None) -> ArrayView:
    has_dlpack = hasattr(array, "__dlpack__")
    if has_dlpack and dlpack.is_on_host(array):
        return dlpack.borrow(array, None)
    for platform in devices.platforms().values():
        if view := platform.view_of(array, stream, recording.is_recording()):
            return view
    if has_dlpack:
        raise dlpack.other_device_error(array.__dlpack_device__()[0])
    if view := ndarrays.view_of_buffer(array):
        return view
    raise NotAnArrayError


def _with_placements(view: ArrayView, array: object) -> ArrayView:
    """A recording must know if an array is given other memory."""
    return view.replace(placements=view.placements + placements.of_array(array))

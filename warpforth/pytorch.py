"""Kernels as PyTorch's custom operators. Only this module and `ops.pytorch` import PyTorch."""

import copy
import itertools
import keyword
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from warpforth.dtypes import BOOL, U64, DType
from warpforth.errors import ArgumentError
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.types import Array, Scalar
from warpforth.runtime import recording
from warpforth.runtime.describing import describe
from warpforth.runtime.interface import ArrayPattern, KernelInterface
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.launch import compound_elements
from warpforth.runtime.launch.inference import infer, shown_extents
from warpforth.runtime.launch.launcher import Launcher
from warpforth.runtime.launch.refusals import refusal
from warpforth.runtime.launch.strided_arrays import layout_of
from warpforth.runtime.views.overlap import StridedView
from warpforth.runtime.views.tensors import element_of, storage_of
from warpforth.runtime.views.view import COMPLEX_PARTS, UnusableArrayError
from warpforth.text import quoted

__all__ = ["custom_op"]

_QUALIFIED_NAME = re.compile(r"[A-Za-z_]\w*::[A-Za-z_]\w*", re.ASCII)
# Besides Python's keywords: what PyTorch's parser of schemas reserves, and its calls' own first argument.
_RESERVED = frozenset({"inf", "self"})
_COMPLEX_TYPES = {part: getattr(torch, str(name)) for name, part in COMPLEX_PARTS.items()}

_Given = Mapping[str, Any]  # an operator's arguments, by the names of their params


def custom_op(
    name: str, kernel: Kernel, *, outputs: str | Sequence[str] | Mapping[str, str | None] = (), zeroed: bool = True
) -> Any:
    """Registers `kernel` as the operator `name`, such as "mine::add", and gives what `torch.library.custom_op` does.

    `outputs` names the arrays that the operator makes and returns, in the header's shapes and types. As a dict, it
    may give each the shape of an input instead: `{"SUM": "A"}`, and one of pairs is then complex if that input is.
    They start as zeros, unless `zeroed` is False.

    The operator takes the other params in order, but for the dimensions that its tensors show. Those that the
    kernel writes are declared as mutated. Attach a backward with the result's `register_autograd`.
    """
    if not isinstance(name, str) or not _QUALIFIED_NAME.fullmatch(name):
        raise ArgumentError(f'an operator\'s name is two identifiers, as in "mine::add", not {quoted(repr(name))}')
    if not isinstance(kernel, Kernel):
        raise ArgumentError(f"{name} needs a Kernel, from `warpforth.load` or `compile`, not {type(kernel).__name__}")
    operator = _Operator(name, kernel, outputs, zeroed)
    mutated = [operator.identifiers[each] for each in operator.mutated]
    definition = torch.library.custom_op(name, operator.run, mutates_args=mutated, schema=operator.schema())
    definition.register_fake(operator.fake)
    # PyTorch would copy a conjugated or negated view unseen by a recording, and could not write one back.
    for key in ("Conjugate", "Negative"):
        definition._lib.impl(name.partition("::")[2], torch.library.fallthrough_kernel, key)
    return definition


class _Shaped(NamedTuple):
    dtype: DType | str
    shape: tuple[int, ...]


class _Elements(NamedTuple):
    """What a tensor makes of its memory."""

    dtype: Any
    itemsize: int
    is_conjugated: bool
    is_negated: bool


class _Operator:
    """The schema and the real and fake implementations of one custom operator."""

    def __init__(self, name: str, kernel: Kernel, outputs: object, zeroed: bool) -> None:
        self._name = name
        self._kernel = kernel
        self._is_zeroed = zeroed
        self._outputs = _outputs_of(kernel, outputs)
        self._signature = kernel._declared.interface.signature
        for param in self._signature.params:
            if param.dtype.is_record:
                raise ArgumentError(f"{name}: {quoted(param.name)} holds {param.dtype} records, and no tensor does")
        params = [each for each in self._signature.params if each.name not in self._outputs]
        self._tensors = [each for each in params if isinstance(each, Array)]
        self._launcher = kernel._launcher
        optional = self._signature.optional
        patterns = self._signature.patterns
        shown_by = {each.name: {name for name, _, _ in _shown_scalars(patterns[each.name])} for each in self._tensors}
        # An output's size cannot be left to a tensor that may be absent.
        needed = {name for output in self._outputs for name in _scalars_in(patterns[output])}
        shown = {name for array, names in shown_by.items() for name in (names - needed if array in optional else names)}
        self._inputs = [each for each in params if each.name not in shown]
        self._unsigned = [each for each in self._inputs if isinstance(each, Scalar) and each.dtype == U64]
        self.identifiers = _identifiers(each.name for each in self._inputs)
        cases = (kernel._launcher, self._launcher_without(set(optional) - self._outputs.keys()))
        written = {name for each in cases for name, use in each.interface.uses.items() if use.is_written}
        self.mutated = [each.name for each in self._tensors if each.name in written]
        if not self._outputs and not self.mutated:
            raise ArgumentError(f"{quoted(kernel.name)} writes no array, so PyTorch would drop its calls as dead code")
        self._takes_device = all(each.name in optional for each in self._tensors)

    def schema(self) -> str:
        def type_of(param: Scalar | Array) -> str:
            if isinstance(param, Scalar):
                return "float" if param.dtype.is_float else "bool" if param.dtype == BOOL else "SymInt"
            return f"Tensor(a{self.mutated.index(param.name)}!)" if param.name in self.mutated else "Tensor"

        arguments, default = list[str](), "=None"
        for param in reversed(self._inputs):
            mark = "?" if param.name in self._signature.optional else ""
            default = default if mark else ""  # only the last arguments can have one
            arguments.insert(0, f"{type_of(param)}{mark} {self.identifiers[param.name]}{default}")
        arguments += ["*", "Device? device=None"] * self._takes_device
        results = ", ".join(["Tensor"] * len(self._outputs))
        return f"({', '.join(arguments)}) -> {results if len(self._outputs) == 1 else f'({results})'}"

    def fake(self, *args: Any, device: Any = None) -> Any:
        case, given = self._bind(args)
        return case._fake(given, device)

    def run(self, *args: Any, device: Any = None) -> Any:
        case, given = self._bind(args)
        return case._run(given, device)

    def _bind(self, args: Sequence[Any]) -> tuple["_Operator", dict[str, Any]]:
        """The operator as it is without the optional params that a call lacks, and the arguments that it has."""
        given = {name: value for name, value in zip(self.identifiers, args, strict=False) if value is not None}
        if not (absent := self.identifiers.keys() - given.keys()) or not absent.issubset(self._signature.optional):
            return self, dict(zip(self.identifiers, args, strict=True))
        case = copy.copy(self)
        case._launcher = self._launcher_without(absent)
        case._signature = case._launcher.interface.signature
        case._tensors = [each for each in self._tensors if each.name not in absent]
        case.mutated = [name for name in self.mutated if name not in absent]
        return case, given

    def _launcher_without(self, absent: Container[str]) -> Launcher:
        return self._launcher.case_for([None if each.name in absent else each for each in self._signature.params])

    def _fake(self, given: dict[str, Any], device: Any) -> Any:
        device, interface = self._device(given, device), self._interface(given)
        self._check_writes(given, interface)  # a compiled graph passes `run` only detached tensors
        if device.type != "meta":
            self._check_traced_aliases(given)
        return _returned(self._make_outputs(given, interface, device))

    def _run(self, given: dict[str, Any], device: Any) -> Any:
        device, interface = self._device(given, device), self._interface(given)
        self._check_writes(given, interface)
        outputs = self._make_outputs(given, interface, device)
        if device.type == "meta":  # with no tensor to go by, PyTorch sends even this here
            return _returned(outputs)
        self._check_forward_mode(given)
        copies = self._copies(given, interface)
        if recording.is_recording():
            self._check_replayable(list(copies))
        # PyTorch's integers are signed, so the upper half of u64 comes as negative numbers.
        unsigned = {each.name: U64.bits_of(n) for each in self._unsigned if (n := given[each.name]) is not None}
        self._kernel.launch(given | copies | outputs | unsigned, device=device)
        for name in self.mutated:
            if name in copies:
                given[name].copy_(copies[name])
        return _returned(outputs)

    def _copies(self, given: _Given, interface: KernelInterface) -> dict[str, Any]:
        """Copies the tensors that the kernel cannot take as they are: the compiler is free to choose their strides."""
        copied = [each.name for each in self._tensors if not _is_taken(given[each.name], each.name, interface)]
        if not copied:
            return {}
        for param in self._tensors:
            try:
                storage_of(given[param.name], torch)
            except UnusableArrayError as error:
                raise refusal(param, str(error)) from None
        # Equal views share one copy, so that the kernel sees them overlap as they do.
        views = {each.name: _layout_of(given[each.name]) for each in self._tensors}
        copies = {views[name]: given[name] for name in copied}
        for name, other in itertools.product(self.mutated, views):
            one, another = views[name], views[other]
            if name == other and one in copies and one.overlaps_itself():
                raise ArgumentError(f"{self._name}: {quoted(name)} is written, but its elements share memory")
            if one != another and (one in copies or another in copies) and one.overlaps(another):
                reason = "one of them must be copied, as it is not contiguous or not aligned"
                raise ArgumentError(
                    f"{self._name}: {quoted(name)} is written and overlaps {quoted(other)}, but {reason}"
                )
        copies = {view: each.detach().clone(memory_format=torch.contiguous_format) for view, each in copies.items()}
        return {name: copies[view] for name, view in views.items() if view in copies}

    def _check_traced_aliases(self, given: _Given) -> None:
        """Refuses a read param that overlaps a written one. A compiled graph may have the kernel write a copy."""
        read = [each.name for each in self._tensors if each.name not in self.mutated]
        for name, other in itertools.product(self.mutated, read):
            pair = given[name], given[other]
            if pair[0].untyped_storage() is pair[1].untyped_storage():
                one, another = (StridedView.of(each, int(each.storage_offset()) * each.itemsize) for each in pair)
                if one.overlaps(another):
                    advice = f"if the kernel needs only the old values of {quoted(other)}, pass a clone"
                    overlap = f"{quoted(name)} is written and overlaps {quoted(other)}"
                    raise ArgumentError(f"{self._name}: {overlap}, which a traced graph may not keep so: {advice}")

    def _check_forward_mode(self, given: _Given) -> None:
        """Refuses forward-mode autograd, which would drop the tangents and take the results' to be zero."""
        is_followed = torch.autograd.forward_ad._current_level >= 0 and torch._C._is_fwd_grad_enabled()
        tensors = (given[each.name] for each in self._tensors)
        if is_followed and any(each.is_floating_point() or each.is_complex() for each in tensors):
            advice = "call it inside a `torch.autograd.Function` that has a `jvp`"
            raise ArgumentError(f"{self._name}: an operator has no forward-mode derivative: {advice}")

    def _check_replayable(self, copied: Sequence[str]) -> None:
        for name in copied:
            rule = f"{quoted(name)} must be contiguous and aligned inside `record`"
            raise ArgumentError(f"{self._name}: {rule}: a replay would not copy it again")
        if self._outputs and self._is_zeroed:
            advice = "register it with `zeroed=False`, if the kernel writes every element"
            raise ArgumentError(f"{self._name}: inside `record`, a replay would not zero its outputs: {advice}")

    def _device(self, given: _Given, asked: Any) -> Any:
        if not self._tensors:
            return torch.empty(0, device=asked).device  # with PyTorch's defaults filled in
        first, *others = (each.name for each in self._tensors)
        for name in others:
            if given[name].device != given[first].device:
                places = f"{quoted(first)} is on {given[first].device}, but {quoted(name)} is on {given[name].device}"
                raise ArgumentError(f"{self._name}: {places}")
        return given[first].device

    def _interface(self, given: _Given) -> KernelInterface:
        """The kernel as the tensors' types and `const` dimensions have it. The other sizes may stay symbolic."""
        described = {}
        for param in self._tensors:
            tensor = given[param.name]
            dtype = element_of(tensor.dtype)
            if tensor.is_complex():
                pattern = self._signature.patterns[param.name]
                dtype = compound_elements.part_for(self._signature, pattern, str(dtype), {})
            pairs = zip(param.shape, _sizes(param, tensor), strict=True)
            shape = tuple(int(size) if isinstance(extent, int) else 0 for extent, size in pairs)
            described[param.name] = _Shaped(dtype, shape)
        return self._launcher.specialization_for(infer(self._signature, described)).interface

    def _check_writes(self, given: _Given, interface: KernelInterface) -> None:
        for name in (name for name, use in interface.uses.items() if use.is_written and name in self.identifiers):
            if name not in self.mutated:
                reason = "only for these types or sizes, so the schema does not say so: settle them in `defines`"
                raise ArgumentError(f"{self._name}: the kernel writes {quoted(name)} {reason}")
            if given[name].requires_grad:  # autograd would go on as if it had not changed
                advice = "make it one of the `outputs`, or pass `tensor.detach()`"
                raise ArgumentError(f"{self._name}: {quoted(name)} is written in place, but requires grad: {advice}")

    def _make_outputs(self, given: _Given, interface: KernelInterface, device: Any) -> dict[str, Any]:
        sizes = dict(given)
        for param in self._tensors:
            extents = _sizes(param, given[param.name])
            for name, axis, (constant, factor) in _shown_scalars(interface.signature.patterns[param.name]):
                size = extents[axis]
                sizes.setdefault(name, size if (constant, factor) == (0, 1) else (size - constant) // factor)
        params = {name: pattern.array for name, pattern in interface.signature.patterns.items()}
        allocate = torch.zeros if self._is_zeroed else torch.empty
        outputs = {}
        for name, like in self._outputs.items():
            shape = given[like].shape if like else self._output_shape(name, given, sizes, interface)
            if any(isinstance(size, int) and size < 0 for size in shape):
                raise refusal(params[name], f"its shape would be {shape}")
            dtype = getattr(torch, params[name].dtype.numpy_name)
            if like and given[like].is_complex() and compound_elements.has_pairs(params[name]):
                if params[name].dtype in _COMPLEX_TYPES:
                    dtype = _COMPLEX_TYPES[params[name].dtype]
                else:
                    shape = (*shape, 2)
            outputs[name] = allocate(shape, dtype=dtype, device=device)
        return outputs

    def _output_shape(self, name: str, given: _Given, sizes: _Given, interface: KernelInterface) -> tuple[Any, ...]:
        """An output's shape in the header. Its `*M` stands for the leading axes of the first input that has one."""
        signature, shape = interface.signature, []
        param, _, names, formulas = signature.patterns[name]
        for extent, formula in zip(param.shape, formulas, strict=True):
            try:
                if formula:
                    shape.append(formula.value(signature.precision, sizes))
                else:
                    shape.append(sizes[extent.name] if isinstance(extent, Scalar) else extent)
            except EvaluationError as error:
                raise refusal(param, f"{quoted(str(extent))} {error}") from None
        for model in self._tensors if param.merges_leading and names[0] else ():
            if model.merges_leading and signature.patterns[model.name].dimension_names[0] == names[0]:
                tensor = given[model.name]
                return *tensor.shape[: tensor.ndim + tensor.is_complex() - len(model.shape) + 1], *shape[1:]
        return tuple(shape)


def _shown_scalars(pattern: ArrayPattern) -> Iterator[tuple[str, int, tuple[int, int]]]:
    """Each scalar that a tensor shows, with its axis, and the constant and the factor that make it that extent."""
    for axis, (extent, formula) in enumerate(zip(pattern.array.shape, pattern.formulas, strict=False)):
        if isinstance(extent, Scalar) and not formula:
            yield extent.name, axis, (0, 1)
        elif formula and formula.linear_form and len(formula.expression.scalars) == 1:
            (name,), (constant, factors) = formula.expression.scalars, formula.linear_form
            constant += sum(factors.get(each, 0) * int(value) for each, value in formula.expression.constants.items())
            if name in factors:
                yield name, axis, (constant, factors[name])


def _outputs_of(kernel: Kernel, outputs: object) -> dict[str, str | None]:
    """Each output, with the input whose shape it takes, by the names that the header has for them."""
    names = kernel._launcher.binder
    if isinstance(outputs, (str, list, tuple)):
        pairs = [(each, None) for each in ([outputs] if isinstance(outputs, str) else outputs)]
    elif isinstance(outputs, Mapping):
        pairs = list(outputs.items())
    else:
        raise ArgumentError(f"`outputs` is a name, a list of names or a dict, not {type(outputs).__name__}")
    params = [kernel.params[names.position(name)] for name, _ in pairs]
    found: dict[str, str | None] = {}
    for param, (_, like) in zip(params, pairs, strict=True):
        subject = f"the output {quoted(param.name)}"
        model = None if like is None else kernel.params[names.position(like)]
        if param.name in found:
            raise ArgumentError(f"{subject} is named twice")
        if not param.is_written:
            raise ArgumentError(f"{subject} is {'never written by the kernel' if param.shape else 'a scalar'}")
        if model is None and param.shape == (None,):
            advice = "name the input that has its shape, as in `outputs={OUTPUT: INPUT}`"
            raise ArgumentError(f"{subject} has no length in the header: {advice}")
        if model is not None and (model.shape is None or model in params):
            raise ArgumentError(f"{subject} cannot take the shape of {quoted(model.name)}, which is no input tensor")
        found[param.name] = model.name if model else None
    return found


def _scalars_in(pattern: ArrayPattern) -> Iterator[str]:
    for name, formula in zip(pattern.dimension_names, pattern.formulas, strict=True):
        yield from formula.expression.scalars if formula else filter(None, [name])


def _identifiers(names: Iterable[str]) -> dict[str, str]:
    """A Forth name may hold any character, and a schema's may not."""
    identifiers: dict[str, str] = {}
    for name in names:
        identifier = re.sub(r"[^a-z0-9]", "_", name.lower())
        identifier = identifier if identifier[0].isalpha() else f"arg_{identifier}"
        while keyword.iskeyword(identifier) or identifier in (*_RESERVED, "device", *identifiers.values()):
            identifier += "_"
        identifiers[name] = identifier
    return identifiers


def _sizes(param: Array, tensor: Any) -> Sequence[Any]:
    """What the tensor shows for each of the param's dimensions."""
    shape = compound_elements.shape_of_pairs(param, tensor.shape) if tensor.is_complex() else tensor.shape
    if (sizes := shown_extents(param, shape)) is None:
        raise refusal(param, f"the tensor has the shape {tuple(tensor.shape)}")
    return sizes


def _layout_of(tensor: Any) -> StridedView:
    """It is equal for two tensors only if they show the same values."""
    elements = _Elements(tensor.dtype, tensor.itemsize, tensor.is_conj(), tensor.is_neg())
    return StridedView.of(tensor, tensor.data_ptr())._replace(dtype=elements)


def _is_taken(tensor: Any, name: str, interface: KernelInterface) -> bool:
    """Whether the kernel takes a tensor as it is."""
    param, use = interface.signature.patterns[name].array, interface.uses[name]
    if tensor.data_ptr() % use.alignment or tensor.is_conj() or tensor.is_neg():
        return False
    if not param.is_strided:
        return bool(tensor.is_contiguous())
    try:
        view = compound_elements.as_declared(interface.signature, {name: describe(tensor)}, {})[name]
        layout_of(param, use, view, tuple(_sizes(param, tensor)))
    except (ArgumentError, UnusableArrayError):
        return False
    return True


def _returned(outputs: Mapping[str, Any]) -> Any:
    tensors = tuple(outputs.values())
    return tensors[0] if len(tensors) == 1 else tensors or None

"""Casts an op's inputs under `torch.autocast`, as PyTorch casts those of its own counterpart."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from warpforth.errors import ArgumentError
from warpforth.ops.pytorch.element_types import FLOATS
from warpforth.runtime import recording

DISPATCH_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA"}


class _Policy(NamedTuple):
    cast_to: str  # "lower", which is autocast's own type, "float32" or "widest"
    inputs: tuple[str, ...]
    counterpart: str | None = None  # if given, it applies only on the devices where PyTorch casts for this operator
    options: Mapping[str, object] = {}  # and only to calls with these


_POLICIES = {
    "matmul": _Policy("lower", ("a", "b")),
    "linear": _Policy("lower", ("x", "weight", "bias")),
    "quantized_matvec": _Policy("lower", ("x",)),
    "conv2d": _Policy("lower", ("x", "weight", "bias")),
    "attention": _Policy("lower", ("q", "k", "v", "mask")),
    "attention_packed": _Policy("lower", ("q", "k", "v")),
    "rmsnorm": _Policy("float32", ("x", "weight"), "aten::rms_norm"),
    "layer_norm": _Policy("float32", ("x", "weight", "bias"), "aten::layer_norm"),
    "softmax": _Policy("float32", ("x",), "aten::softmax.int"),
    "reduce": _Policy("float32", ("x",), "aten::sum", {"op": "sum"}),
    # PyTorch's `+` and `*` promote, and autocast relies on that where a branch in bf16 meets a stream in f32.
    "residual_add": _Policy("widest", ("a", "b")),
    "swiglu": _Policy("widest", ("gate", "up")),
    # `cross_entropy` needs no cast to compute in f32 and give f32, as PyTorch's does after one.
}


@functools.cache
def applies(op_name: str, device_type: str) -> bool:
    if (policy := _POLICIES.get(op_name)) is None:
        return False
    key = DISPATCH_KEYS[device_type]
    return not policy.counterpart or bool(torch._C._dispatch_has_kernel_for_dispatch_key(policy.counterpart, key))


def cast(op_name: str, inputs: Mapping[str, Any], options: Mapping[str, Any], device_type: str) -> Mapping[str, Any]:
    """The inputs, with the floats on a type of device cast, if autocast is on there and the op has a policy."""
    if not (torch.is_autocast_enabled(device_type) and applies(op_name, device_type)):
        return inputs
    policy = _POLICIES[op_name]
    floats = {
        name: tensor
        for name in policy.inputs
        if isinstance(tensor := inputs.get(name), torch.Tensor)
        and tensor.dtype in FLOATS
        and tensor.device.type == device_type
    }
    if not floats or any(options[name] != value for name, value in policy.options.items()):
        return inputs
    if policy.cast_to == "widest":
        dtype = functools.reduce(torch.promote_types, (each.dtype for each in floats.values()))
    else:
        dtype = torch.get_autocast_dtype(device_type) if policy.cast_to == "lower" else torch.float32
    casts = {name: tensor.to(dtype) for name, tensor in floats.items() if tensor.dtype != dtype}
    if casts and recording.is_recording():
        raise ArgumentError(f"{op_name}: autocast casts `{next(iter(casts))}`, which a replay of `record` would not do")
    return {**inputs, **casts}

"""The backward pass of each op that has one, and what it needs saved."""

from typing import Any

import torch

from warpforth.ops.flash_attention.backward import attention_backward, attention_packed_backward
from warpforth.ops.flash_attention.call import SCORE_OPTIONS
from warpforth.ops.flash_attention.tiling import TUNING_OPTIONS
from warpforth.ops.gather.embedding_backward import embedding_backward
from warpforth.ops.losses.cross_entropy import cross_entropy_backward
from warpforth.ops.normalization.last_axis_backward import layer_norm_backward, rmsnorm_backward, softmax_backward
from warpforth.ops.pointwise.binary import swiglu_backward
from warpforth.ops.pytorch import products
from warpforth.ops.pytorch.saved_call import Derivative, SavedCall
from warpforth.ops.rotary.rope import rope_backward
from warpforth.ops.scans.cumsum import cumsum_backward
from warpforth.runtime.views.view import type_name

_Gradients = dict[str, Any]
_ATTENTION_OPTIONS = (*SCORE_OPTIONS, *TUNING_OPTIONS)


def _residual_add(call: SavedCall, gradient: Any) -> _Gradients:
    return {"a": gradient, "b": gradient}


def _swiglu(call: SavedCall, gradient: Any) -> _Gradients:
    return _named(["gate", "up"], swiglu_backward(gradient, *call.get("gate", "up"), device=call.device))


def _rope(call: SavedCall, gradient: Any) -> _Gradients:
    return {"x": rope_backward(gradient, **call.named("positions", "layout", "theta"))}


def _cumsum(call: SavedCall, gradient: Any) -> _Gradients:
    return {"x": cumsum_backward(gradient, device=call.device)}


def _embedding(call: SavedCall, gradient: Any) -> _Gradients:
    table = call.wanted["table"]
    found = embedding_backward(gradient, **call.named("indices"), rows=table.shape[0], dtype=type_name(table.dtype))
    return {"table": found}


def _softmax(call: SavedCall, gradient: Any) -> _Gradients:
    return {"x": softmax_backward(gradient, call.values["result"], device=call.device)}


def _rmsnorm(call: SavedCall, gradient: Any) -> _Gradients:
    found = rmsnorm_backward(gradient, **call.named("x", "weight", "eps"), wants_weight="weight" in call.wanted)
    return _named(["x", "weight"], found)


def _layer_norm(call: SavedCall, gradient: Any) -> _Gradients:
    if call.wanted.keys() == {"bias"}:
        return {"bias": products.bias_gradient(call, gradient)}
    bias = call.wanted.get("bias")
    wants: dict[str, Any] = {
        "wants_weight": "weight" in call.wanted,
        "bias_type": type_name(bias.dtype) if bias else None,
    }
    found = layer_norm_backward(gradient, **call.named("x", "weight", "eps"), **wants)
    return _named(["x", *(name for name in ("weight", "bias") if name in call.wanted)], found)


def _cross_entropy(call: SavedCall, gradient: Any, _: None) -> _Gradients:
    return {"logits": cross_entropy_backward(gradient, **call.named("logits", "targets", "lse", "ignore_index"))}


def _attention(call: SavedCall, gradient: Any, lse_gradient: Any = None) -> _Gradients:
    saved = call.named("q", "k", "v", "result", "lse", "mask", "kv_len", *_ATTENTION_OPTIONS)
    return _named(["q", "k", "v"], attention_backward(_or_zeros(call, gradient), lse_gradient=lse_gradient, **saved))


def _attention_packed(call: SavedCall, gradient: Any, lse_gradient: Any = None) -> _Gradients:
    saved = call.named("q", "k", "v", "q_starts", "k_starts", "result", "lse", *_ATTENTION_OPTIONS)
    found = attention_packed_backward(_or_zeros(call, gradient), lse_gradient=lse_gradient, **saved)
    return _named(["q", "k", "v"], found)


def _or_zeros(call: SavedCall, gradient: Any) -> Any:
    """The result has no gradient if only its log-sum-exp was used."""
    return torch.zeros_like(call.values["result"]) if gradient is None else gradient


def _named(names: list[str], gradients: Any) -> _Gradients:
    return dict(zip(names, gradients if isinstance(gradients, tuple) else [gradients], strict=False))


def _attention_derivative(backward: Any, *tables: str, refuses: tuple[str, ...] = ()) -> Derivative:
    needs = dict.fromkeys(["q", "k", "v"], ("q", "k", "v", "result", "lse", *tables))
    return Derivative(backward, needs, ("result", "lse"), saving_option="return_lse", refuses=refuses)


DERIVATIVES = {
    "residual_add": Derivative(_residual_add, {"a": (), "b": ()}),
    "swiglu": Derivative(_swiglu, dict.fromkeys(["gate", "up"], ("gate", "up"))),
    "rope": Derivative(_rope, {"x": ("positions",)}),
    "cumsum": Derivative(_cumsum, {"x": ()}),
    "embedding": Derivative(_embedding, {"table": ("indices",)}),
    "softmax": Derivative(_softmax, {"x": ("result",)}),
    "rmsnorm": Derivative(_rmsnorm, dict.fromkeys(["x", "weight"], ("x", "weight"))),
    "layer_norm": Derivative(_layer_norm, {"x": ("x", "weight"), "weight": ("x", "weight"), "bias": ()}),
    "cross_entropy": Derivative(_cross_entropy, {"logits": ("logits", "targets", "lse")}, ("loss", "lse")),
    "matmul": Derivative(products.matmul_gradients, {"a": ("b",), "b": ("a",)}, refuses=("epilogue",)),
    "linear": Derivative(products.linear_gradients, {"x": ("weight",), "weight": ("x",), "bias": ()}),
    "attention": _attention_derivative(_attention, "mask", "kv_len", refuses=("block_table",)),
    "attention_packed": _attention_derivative(_attention_packed, "q_starts", "k_starts"),
}

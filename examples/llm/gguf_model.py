"""Loads a model as llama.cpp saves it: one GGUF file."""

import numpy as np
from numpy.typing import NDArray

from checkpoint import Checkpoint, Config, Tensor, TensorNames, assemble, check_heads
from errors import UserError
from gguf_file import GgufFile
from settings import Settings

_ROPE_DIVISORS = "rope_freqs.weight"
_TENSOR_NAMES = TensorNames(
    embedding="token_embd.weight",
    layer={
        "attention_norm": "blk.{}.attn_norm.weight",
        "query": "blk.{}.attn_q.weight",
        "key": "blk.{}.attn_k.weight",
        "value": "blk.{}.attn_v.weight",
        "output": "blk.{}.attn_output.weight",
        "feed_forward_norm": "blk.{}.ffn_norm.weight",
        "gate": "blk.{}.ffn_gate.weight",
        "up": "blk.{}.ffn_up.weight",
        "down": "blk.{}.ffn_down.weight",
    },
    norm="output_norm.weight",
    head="output.weight",
)
# Unsupported settings, each with the values that leave the arithmetic unchanged.
_NEUTRAL: dict[str, tuple[object, ...]] = {
    "llama.expert_count": (0,),
    "llama.attention.causal": (True,),
    "llama.attention.clamp_kqv": (0,),
    "llama.attention.max_alibi_bias": (0,),
    "llama.attention.scale": (0,),
    "llama.attention.sliding_window": (0,),
    "llama.attn_logit_softcapping": (0,),
    "llama.final_logit_softcapping": (0,),
    "llama.embedding_scale": (0, 1),
    "llama.logit_scale": (0, 1),
    "llama.residual_scale": (0, 1),
    "llama.rope.scaling.attn_factor": (1,),
}


def load(file: GgufFile) -> Checkpoint:
    metadata = file.metadata
    if metadata.get("general.architecture", str) != "llama":
        raise metadata.error_about("general.architecture", "only 'llama' is supported")
    if metadata.get("split.count", int, 1) > 1:
        raise metadata.error_about("split.count", "a split model is not supported: run `llama-gguf-split --merge`")
    for key, values in _NEUTRAL.items():
        metadata.allow_only(key, *values)
    tensors = file.tensors()
    if _TENSOR_NAMES.embedding not in tensors:
        raise UserError(f"{file.path} lacks the tensor {_TENSOR_NAMES.embedding}")
    config = _configuration(metadata, vocabulary=tensors[_TENSOR_NAMES.embedding].shape[0])
    divisors = _rope_divisors(metadata, config, tensors.pop(_ROPE_DIVISORS, None))
    return assemble(file.path, config, tensors, _TENSOR_NAMES, may_tie=True, rope_divisors=divisors, files=[file.path])


def _configuration(metadata: Settings, vocabulary: int) -> Config:
    hidden, heads = metadata.count("llama.embedding_length"), metadata.count("llama.attention.head_count")
    config = Config(
        layers=metadata.count("llama.block_count"),
        hidden=hidden,
        feed_forward=metadata.count("llama.feed_forward_length"),
        heads=heads,
        kv_heads=metadata.count("llama.attention.head_count_kv", heads),
        head_size=metadata.count("llama.attention.key_length", hidden // heads),
        vocabulary=vocabulary,
        context=metadata.count("llama.context_length"),
        eps=metadata.number("llama.attention.layer_norm_rms_epsilon"),
        theta=metadata.number("llama.rope.freq_base", 10_000, least=1),
        layout="adjacent",  # llama.cpp's converter reorders the rows of the queries and keys
    )
    check_heads(metadata.path, config)
    for key in ("llama.attention.value_length", "llama.rope.dimension_count"):
        metadata.allow_only(key, config.head_size)
    return config


def _rope_divisors(metadata: Settings, config: Config, stored: Tensor | None) -> NDArray[np.float64] | None:
    """The number that divides each pair's RoPE frequency, or None if the model does not scale them."""
    metadata.allow_only("llama.rope.scaling.type", "none", "linear")
    factor = 1.0
    if metadata.get("llama.rope.scaling.type", str, "linear") == "linear":
        factor = metadata.number("llama.rope.scaling.factor", metadata.number("llama.rope.scale_linear", 0)) or 1.0
    pairs = config.head_size // 2
    if stored is None:
        return None if factor == 1 else np.full(pairs, factor)
    if stored.shape != (pairs,) or stored.format or not (stored.data > 0).all():
        raise UserError(f"{metadata.path}: {_ROPE_DIVISORS} must hold {pairs} positive floats")
    return stored.data.astype(np.float64) * factor

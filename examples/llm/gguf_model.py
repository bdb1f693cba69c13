"""Loads a model as llama.cpp saves it: a GGUF file, or its parts."""

import numpy as np
from numpy.typing import NDArray

import gguf_splits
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
    "expert_count": (0,),
    "attention.causal": (True,),
    "attention.clamp_kqv": (0,),
    "attention.max_alibi_bias": (0,),
    "attention.scale": (0,),
    "attention.sliding_window": (0,),
    "attn_logit_softcapping": (0,),
    "final_logit_softcapping": (0,),
    "embedding_scale": (0, 1),
    "logit_scale": (0, 1),
    "residual_scale": (0, 1),
    "rope.scaling.attn_factor": (1,),
}


def load(parts: list[GgufFile]) -> Checkpoint:
    first = parts[0]
    first.metadata.allow_only("general.architecture", "llama", "qwen2")
    architecture = first.metadata.get("general.architecture", str)
    metadata = first.metadata.starting_with(f"{architecture}.")
    for key, values in _NEUTRAL.items():
        metadata.allow_only(key, *values)
    tensors = gguf_splits.tensors(parts)
    if _TENSOR_NAMES.embedding not in tensors:
        raise UserError(f"{first.path} lacks the tensor {_TENSOR_NAMES.embedding}")
    config = _configuration(metadata, architecture, vocabulary=tensors[_TENSOR_NAMES.embedding].shape[0])
    divisors = _rope_divisors(metadata, config, tensors.pop(_ROPE_DIVISORS, None))
    files = [part.path for part in parts]
    return assemble(first.path, config, tensors, _TENSOR_NAMES, may_tie=True, rope_divisors=divisors, files=files)


def _configuration(metadata: Settings, architecture: str, vocabulary: int) -> Config:
    hidden, heads = metadata.count("embedding_length"), metadata.count("attention.head_count")
    config = Config(
        layers=metadata.count("block_count"),
        hidden=hidden,
        feed_forward=metadata.count("feed_forward_length"),
        heads=heads,
        kv_heads=metadata.count("attention.head_count_kv", heads),
        head_size=metadata.count("attention.key_length", hidden // heads),
        vocabulary=vocabulary,
        context=metadata.count("context_length"),
        eps=metadata.number("attention.layer_norm_rms_epsilon"),
        theta=metadata.number("rope.freq_base", 10_000, least=1),
        # llama.cpp's converter reorders the rows of a Llama's queries and keys.
        layout="adjacent" if architecture == "llama" else "half",
        has_biases=architecture == "qwen2",
    )
    check_heads(metadata.path, config)
    for key in ("attention.value_length", "rope.dimension_count"):
        metadata.allow_only(key, config.head_size)
    return config


def _rope_divisors(metadata: Settings, config: Config, stored: Tensor | None) -> NDArray[np.float64] | None:
    """The number that divides each pair's RoPE frequency, or None if the model does not scale them."""
    metadata.allow_only("rope.scaling.type", "none", "linear")
    factor = 1.0
    if metadata.get("rope.scaling.type", str, "linear") == "linear":
        factor = metadata.number("rope.scaling.factor", metadata.number("rope.scale_linear", 0)) or 1.0
    pairs = config.head_size // 2
    if stored is None:
        return None if factor == 1 else np.full(pairs, factor)
    if stored.shape != (pairs,) or stored.format or not (stored.data > 0).all():
        raise UserError(f"{metadata.path}: {_ROPE_DIVISORS} must hold {pairs} positive floats")
    return stored.data.astype(np.float64) * factor

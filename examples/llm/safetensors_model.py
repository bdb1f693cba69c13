"""Loads a model as Transformers saves it: config.json, and the weights in one safetensors file or several."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from checkpoint import FLOATS, Checkpoint, Config, MappedFile, Tensor, TensorNames, add_tensors, assemble, check_heads
from errors import UserError
from settings import Settings

INDEX = "model.safetensors.index.json"
_TENSOR_NAMES = TensorNames(
    embedding="model.embed_tokens.weight",
    layer={
        "attention_norm": "model.layers.{}.input_layernorm.weight",
        "query": "model.layers.{}.self_attn.q_proj.weight",
        "key": "model.layers.{}.self_attn.k_proj.weight",
        "value": "model.layers.{}.self_attn.v_proj.weight",
        "output": "model.layers.{}.self_attn.o_proj.weight",
        "feed_forward_norm": "model.layers.{}.post_attention_layernorm.weight",
        "gate": "model.layers.{}.mlp.gate_proj.weight",
        "up": "model.layers.{}.mlp.up_proj.weight",
        "down": "model.layers.{}.mlp.down_proj.weight",
    },
    norm="model.norm.weight",
    head="lm_head.weight",
)


class _Architecture(NamedTuple):
    """One of Transformers' model types, with its defaults."""

    classes: tuple[str, ...]
    context: int
    kv_heads: int | None  # where the setting is left out; with None, or a null, heads are not grouped
    has_biases: bool = False


_ARCHITECTURES = {
    "llama": _Architecture(("LlamaForCausalLM", "LLaMAForCausalLM"), 2048, None),
    "mistral": _Architecture(("MistralForCausalLM",), 131_072, 8),
    "qwen2": _Architecture(("Qwen2ForCausalLM",), 32_768, 32, has_biases=True),
}


def load(path: Path) -> Checkpoint:
    """Loads the model whose safetensors file, or index of such files, is `path`."""
    settings = Settings.read(path.with_name("config.json"))
    config, divisors = _configuration(settings)
    files = shards(path) if path.suffix == ".json" else [path]
    tensors: dict[str, Tensor] = {}
    for file in files:
        add_tensors(tensors, file, _tensors(file))
    may_tie = settings.get("tie_word_embeddings", bool, False)
    if may_tie and _TENSOR_NAMES.embedding not in tensors and _TENSOR_NAMES.head in tensors:
        tensors[_TENSOR_NAMES.embedding] = tensors.pop(
            _TENSOR_NAMES.head
        )  # the name that safetensors' `save_model` keeps
    return assemble(path, config, tensors, _TENSOR_NAMES, may_tie=may_tie, rope_divisors=divisors, files=files)


def shards(index: Path) -> list[Path]:
    """The safetensors files that an index names."""
    settings = Settings.read(index)
    if "weight_map" not in settings:
        raise UserError(f"{index} is not an index of safetensors files: name the weights, or their folder")
    names = settings.get("weight_map", dict).values()
    if not all(isinstance(name, str) and name.isprintable() and Path(name).name == name for name in names):
        raise settings.error_about("weight_map", "must name files beside the index")
    return [index.parent / name for name in sorted(set(names))]


def _tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    if not path.exists():
        raise UserError(f"{path} is missing")
    file = MappedFile(path)
    # The library vets the header, but would hand out copies of the tensors, and does not say where they lie.
    try:
        safe_open(path, "numpy")
    except SafetensorError as error:
        raise UserError(f"{path} is truncated, or is not a safetensors or GGUF file: {error}") from None
    start = 8 + int.from_bytes(file.bytes[:8], "little")
    for name, entry in json.loads(file.bytes[8:start]).items():
        # Old files hold RoPE's frequencies, which follow from the configuration.
        if name == "__metadata__" or name.endswith(".rotary_emb.inv_freq"):
            continue
        if entry["dtype"] not in FLOATS:
            raise UserError(f"{path}: {name!r} is {entry['dtype']}, but only {', '.join(FLOATS)} are supported")
        shape = tuple(entry["shape"])
        yield name, Tensor(shape, file.array(start + entry["data_offsets"][0], shape, FLOATS[entry["dtype"]]))


def _model_type(settings: Settings) -> str:
    types = {name: model_type for model_type, each in _ARCHITECTURES.items() for name in each.classes}
    settings.allow_only("model_type", *_ARCHITECTURES)
    settings.allow_only("architectures", *([name] for name in types))
    return settings.get("model_type", str, types[settings.get("architectures", list, ["LlamaForCausalLM"])[0]])


def _refuse_windows(settings: Settings, model_type: str) -> None:
    if "layer_types" in settings and set(settings.items("layer_types", str)) != {"full_attention"}:
        raise settings.error_about("layer_types", "only 'full_attention' is supported")
    if model_type == "qwen2":  # whose files give a window's size even when they use none
        settings.allow_only("use_sliding_window", False)
    elif model_type == "mistral" and "sliding_window" not in settings.values:
        raise settings.error_about("sliding_window", "must be null, as Mistral's default is a window")
    else:
        settings.allow_only("sliding_window")


def _configuration(settings: Settings) -> tuple[Config, NDArray[np.float64] | None]:
    """Reads config.json, with Transformers' defaults for the architecture. It also returns RoPE's divisors."""
    architecture = _ARCHITECTURES[model_type := _model_type(settings)]
    _refuse_windows(settings, model_type)
    settings.allow_only("hidden_act", "silu", "swish")
    if not architecture.has_biases:  # Qwen2 has its biases whatever this says
        settings.allow_only("attention_bias", False)
    for key in ("mlp_bias", "rope_interleaved", "use_mrope"):
        settings.allow_only(key, False)
    for key in ("quantization_config", "dual_chunk_attention_config"):
        settings.allow_only(key)
    rope = settings.section("rope_scaling" if settings.values.get("rope_scaling") else "rope_parameters")
    for each in (settings, rope):
        each.allow_only("partial_rotary_factor", 1)
    hidden, heads = settings.count("hidden_size"), settings.count("num_attention_heads")
    usual_kv_heads = None if "num_key_value_heads" in settings.values else architecture.kv_heads
    config = Config(
        layers=settings.count("num_hidden_layers"),
        hidden=hidden,
        feed_forward=settings.count("intermediate_size"),
        heads=heads,
        kv_heads=settings.count("num_key_value_heads", usual_kv_heads or heads),
        head_size=settings.count("head_dim", hidden // heads),
        vocabulary=settings.count("vocab_size"),
        context=settings.count("max_position_embeddings", architecture.context),
        eps=settings.number("rms_norm_eps", 1e-6),
        theta=(rope if "rope_theta" in rope else settings).number("rope_theta", 10_000, least=1),
        layout="half",
        has_biases=architecture.has_biases,
    )
    check_heads(settings.path, config)
    return config, _rope_divisors(rope, config)


def _rope_divisors(rope: Settings, config: Config) -> NDArray[np.float64] | None:
    """The number that divides each pair's RoPE frequency, or None if the model does not scale them."""
    key = "type" if "type" in rope and "rope_type" not in rope else "rope_type"
    rope.allow_only(key, "default", "dynamic", "linear", "llama3")
    kind = rope.get(key, str, None if "factor" in rope else "default")
    if kind in ("default", "dynamic"):  # dynamic scaling changes nothing until a text outgrows the context
        return None
    factor = rope.number("factor", least=1)
    if kind == "linear":
        return np.full(config.head_size // 2, factor)
    # Pairs that turned often within the original context keep their frequency, and the slowest take the whole factor.
    few, many = rope.number("low_freq_factor"), rope.number("high_freq_factor")
    if many < few:
        raise rope.error_about("high_freq_factor", "must be at least low_freq_factor")
    turns = config.frequencies * rope.count("original_max_position_embeddings", config.context) / math.tau
    return 1 / np.interp(turns, [few, many], [1 / factor, 1])

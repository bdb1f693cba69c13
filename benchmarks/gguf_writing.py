"""Writes a model of Transformers' as a GGUF file, as llama.cpp's converter does."""

import json
from collections.abc import Mapping
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer


def add_sizes(writer: gguf.GGUFWriter, config: Mapping[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Tokenizer, cuts: str) -> None:
    tokens = [tokenizer.id_to_token(token) or "" for token in range(tokenizer.get_vocab_size())]
    added = tokenizer.get_added_tokens_decoder()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(cuts)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if n in added else gguf.TokenType.NORMAL for n in range(len(tokens))]
    )
    writer.add_token_merges([" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]])


def add_tensors(
    writer: gguf.GGUFWriter,
    tensors: Mapping[str, NDArray[Any]],
    kinds: Mapping[str, gguf.GGMLQuantizationType],
    layers: int,
    head_size: int | None,
) -> None:
    """Given a `head_size`, it makes neighbours of the rows that RoPE turns together, as a Llama's converter does."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in tensors.items():
        kind = kinds.get(name)
        if head_size and ("q_proj" in name or "k_proj" in name):
            tensor = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        if tensor.dtype == ml_dtypes.bfloat16:
            tensor, kind = tensor.view(np.uint8), gguf.GGMLQuantizationType.BF16
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight", ".bias"]) or name, tensor, raw_dtype=kind)


def write(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

"""Qwen2's architecture with random weights, and its tokenizer, against Transformers."""

import itertools
import json
import shutil

import gguf
import numpy as np
import pytest

import gguf_vocabulary
import loading
from gguf_file import GgufFile
from llama import Llama
from tests.llm import models

pytestmark = pytest.mark.torch
STEPS, PROMPT = 12, list(range(40, 77))
SIZES = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "vocab_size")
SHAPES = {"tiny": (2, 192, 96, 6, 300), "0.5B": (24, 896, 4864, 14, 151_936)}
# The settings that Qwen2.5's files have, apart from the sizes.
CONFIG = {
    "architectures": ["Qwen2ForCausalLM"],
    "model_type": "qwen2",
    "num_key_value_heads": 2,
    "max_position_embeddings": 32_768,
    "max_window_layers": 24,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "sliding_window": 32_768,
    "use_sliding_window": False,
    "use_mrope": False,
    "tie_word_embeddings": True,
}


def random_model(shape):
    """It computes in f32, and each weight is exact in bf16."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    config = CONFIG | dict(zip(SIZES, SHAPES[shape], strict=True))
    torch.manual_seed(0)
    model = transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**config)).requires_grad_(False)
    for name, weight in model.named_parameters():
        if "proj" in name:  # large enough that the text does not settle on one token
            weight.normal_(0, 0.3 if "bias" in name else 1.5 * weight.shape[1] ** -0.5)
        weight.copy_(weight.bfloat16())
    return model, config


def continuation(model):
    """The logits after the prompt, and the greedy tokens."""
    import torch

    ids = torch.tensor([PROMPT])
    tokens = model.generate(ids, max_new_tokens=STEPS, do_sample=False)[0, len(PROMPT) :].tolist()
    assert len(set(tokens)) > STEPS // 2
    return model(ids, logits_to_keep=1).logits[0, -1].numpy(), tokens


def save_gguf(path, config, tensors, kinds):
    writer = gguf.GGUFWriter(path, "qwen2", split_max_tensors=len(tensors) // 2 - 1)
    models.add_sizes(writer, config)
    models.add_tokenizer(writer, models.tokenizer(), "qwen2")
    models.add_tensors(writer, tensors, kinds, config["num_hidden_layers"], head_size=None)
    models.write(writer)


def check(folder, logits, tokens, device="cpu"):
    checkpoint = loading.load(str(folder))[0]
    assert len(checkpoint.files) == 3
    llama = Llama(checkpoint, len(PROMPT) + STEPS, device)
    llama.prefill(PROMPT)
    np.testing.assert_allclose(llama.logits(), logits, atol=2e-4 * np.abs(logits).max())
    assert list(itertools.islice(llama.continuation(), STEPS)) == tokens
    shutil.rmtree(folder)


@pytest.mark.parametrize("shape", SHAPES)
def test_greedy_tokens_from_shards_and_from_a_split_gguf(shape, tmp_path_factory):
    model, config = random_model(shape)
    expected = continuation(model)
    tensors = {name: weight.numpy().astype("bfloat16") for name, weight in model.named_parameters()}
    del model
    folder = models.Tiny(tensors, {}).save_safetensors(tmp_path_factory.mktemp("shards"), shards=3)
    (folder / "config.json").write_text(json.dumps(config))
    check(folder, *expected)
    save_gguf((folder := tmp_path_factory.mktemp("gguf")) / "qwen.gguf", config, tensors, {})
    check(folder, *expected)


def test_biases_on_quantised_matrices(tmp_path, device):
    model, config = random_model("tiny")
    tensors = {name: weight.numpy() for name, weight in model.named_parameters()}
    kinds = {name: gguf.GGMLQuantizationType.Q8_0 for name, tensor in tensors.items() if tensor.ndim == 2}
    blocks = {name: gguf.quants.quantize(tensors[name], kind) for name, kind in kinds.items()}
    for name, kind in kinds.items():
        tensors[name][...] = gguf.quants.dequantize(blocks[name], kind)
    save_gguf(tmp_path / "qwen.gguf", config, tensors | blocks, kinds)
    check(tmp_path, *continuation(model), device)


def test_a_gguf_files_tokenizer(tmp_path):
    transformers = pytest.importorskip("transformers")
    texts = ["In 2024 IT'S nai\N{COMBINING DIAERESIS}ve,\r\n\n  (said) 日本語's  12345 ", "the\tcat?!\n"]
    theirs = transformers.Qwen2Tokenizer().train_new_from_iterator(texts, 320, show_progress=False)
    writer, size = gguf.GGUFWriter(tmp_path / "tokens.gguf", "qwen2"), len(theirs)
    models.add_tokenizer(writer, theirs.backend_tokenizer, "qwen2")
    writer.kv_data[0]["tokenizer.ggml.tokens"].value.append(f"[PAD{size}]")
    writer.kv_data[0]["tokenizer.ggml.token_type"].value.append(gguf.TokenType.UNUSED)
    models.write(writer)
    ours = gguf_vocabulary.load(GgufFile(tmp_path / "tokens.gguf").metadata)
    for text in texts:
        assert ours.encode(text) == (tokens := theirs.encode(text))
        assert "".join(ours.stream([*tokens, size])) == theirs.decode([*tokens, size])

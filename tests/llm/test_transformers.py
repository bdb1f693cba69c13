"""Transformers is the judge of the real model, and of the NumPy pass that judges the tiny one."""

import itertools

import numpy as np
import pytest

import loading
from generate import DEFAULT_MODEL
from llama import CHUNK, Llama
from tests.llm import models

pytestmark = pytest.mark.torch
STEPS = 24
PROMPTS = {
    "plain": ("The capital of France is", False),
    "typed": ("<|im_start|>user\nCount to 10.<|im_end|>\n<|im_start|>assistant\n", False),
    "chat": ("Translate 日本語 and naïve 🦙, please.", True),
    "long": ("".join(f"Item {n} costs {n * 7} euros.\n" for n in range(CHUNK // 8)), False),
}
LLAMA_3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
VARIANTS = {
    "llama3": {"rope_scaling": LLAMA_3 | {"original_max_position_embeddings": 32}},
    "dynamic": {"rope_scaling": {"rope_type": "dynamic", "factor": 4.0}, "max_position_embeddings": 30},
    "mistral": {"model_type": "mistral", "architectures": ["MistralForCausalLM"], "sliding_window": None},
}


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch")
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def real(transformers):
    """Our checkpoint and vocabulary, and Transformers' model and tokenizer."""
    ours = loading.load(DEFAULT_MODEL)
    folder = ours[0].files[0].parent
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    return *ours, model, transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def real_gguf(real, tmp_path_factory):
    """The same weights, to the bit."""
    _, _, model, tokenizer = real
    config, path = model.config, tmp_path_factory.mktemp("real") / "model.gguf"
    writer = models.gguf.GGUFWriter(path, "llama")
    models.add_sizes(writer, config.to_dict() | config.rope_parameters)
    models.add_tokenizer(writer, tokenizer.backend_tokenizer, "smollm")
    writer.add_chat_template(tokenizer.chat_template)
    tensors = {name: tensor.detach().numpy().astype("bfloat16") for name, tensor in model.named_parameters()}
    models.add_tensors(writer, tensors, {}, config.num_hidden_layers, config.head_dim)
    models.write(writer)
    yield loading.load(str(path))
    path.unlink()


# The stand-in would take many minutes.
@pytest.mark.hub
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("prompt", "chat"), PROMPTS.values(), ids=PROMPTS)
def test_the_real_models_greedy_tokens(real, real_gguf, prompt, chat, device):
    *from_safetensors, model, tokenizer = real
    if chat:
        messages = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    else:
        inputs = tokenizer(prompt, return_tensors="pt")
    tokens = inputs["input_ids"][0].tolist()
    expected = model.generate(**inputs, max_new_tokens=STEPS, do_sample=False)[0, len(tokens) :].tolist()
    for (checkpoint, vocabulary), page_size in (from_safetensors, None), (real_gguf, 16):
        assert vocabulary.encode(prompt, chat=chat) == tokens
        llama = Llama(checkpoint, len(tokens) + STEPS, device, page_size)
        llama.prefill(tokens)
        assert list(itertools.islice(llama.continuation(), len(expected))) == expected
        assert "".join(vocabulary.stream(expected)) == tokenizer.decode(expected, skip_special_tokens=True)


def test_the_numpy_pass(transformers, tiny, saved):
    import torch

    model, tokens = transformers.AutoModelForCausalLM.from_pretrained(saved, dtype="float32"), list(range(50, 80))
    expected = model(torch.tensor([tokens])).logits[0].detach().numpy()
    reference = tiny.reference()
    np.testing.assert_allclose(reference.logits(tokens[:-1]), expected[-2], atol=1e-4)
    np.testing.assert_allclose(reference.logits(tokens[-1:], len(tokens) - 1), expected[-1], atol=1e-4)


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_as_transformers_saves_them(transformers, tiny, tmp_path, variant):
    import torch

    tiny.save_safetensors(tmp_path, **VARIANTS[variant])
    model, tokens = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype="float32"), list(range(50, 80))
    model.save_pretrained(tmp_path / "again", max_shard_size="1MB")
    llama = Llama(loading.load(str(tmp_path / "again"), str(tmp_path))[0], len(tokens), "cpu")
    llama.prefill(tokens)
    np.testing.assert_allclose(llama.logits(), model(torch.tensor([tokens])).logits[0, -1].detach(), atol=1e-4)

"""A tiny random Llama, its files as the formats' own libraries write them, and its forward pass in f64."""

import functools
import json
from dataclasses import dataclass

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from benchmarks.gguf_writing import add_sizes, add_tensors, add_tokenizer, write
from tests.llm.numpy_llama import Layer, NumpyLlama

LAYERS, HIDDEN, FEED_FORWARD, HEADS, KV_HEADS, HEAD_SIZE, VOCABULARY, CONTEXT = 2, 256, 96, 4, 2, 16, 300, 48
EPS, THETA = 1e-3, 500.0
FREQUENCIES = THETA ** -(np.arange(HEAD_SIZE // 2) / (HEAD_SIZE // 2))
START, END = 0, 1
TEMPLATE = "{% for m in messages %}{{ bos_token }}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}" + (
    "{% if add_generation_prompt %}{{ bos_token }}assistant:{% endif %}"
)
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "num_hidden_layers": LAYERS,
    "hidden_size": HIDDEN,
    "intermediate_size": FEED_FORWARD,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "head_dim": HEAD_SIZE,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": CONTEXT,
    "rms_norm_eps": EPS,
    "rope_theta": THETA,
    "eos_token_id": END,
}
# Each of a layer's tensors: its name in Transformers, its shape, and its type in a quantised file.
ROLES = {
    "attention_norm": ("input_layernorm", (HIDDEN,), "F32"),
    "query": ("self_attn.q_proj", (HEADS * HEAD_SIZE, HIDDEN), "Q4_K"),
    "key": ("self_attn.k_proj", (KV_HEADS * HEAD_SIZE, HIDDEN), "Q5_K"),
    "value": ("self_attn.v_proj", (KV_HEADS * HEAD_SIZE, HIDDEN), "Q6_K"),
    "output": ("self_attn.o_proj", (HIDDEN, HEADS * HEAD_SIZE), "Q5_0"),
    "feed_forward_norm": ("post_attention_layernorm", (HIDDEN,), "F32"),
    "gate": ("mlp.gate_proj", (FEED_FORWARD, HIDDEN), "Q4_0"),
    "up": ("mlp.up_proj", (FEED_FORWARD, HIDDEN), "Q8_0"),
    "down": ("mlp.down_proj", (HIDDEN, FEED_FORWARD), "Q8_0"),
}
EMBEDDING, NORM, HEAD = "model.embed_tokens.weight", "model.norm.weight", "lm_head.weight"
# Where a block has its halves, and a size for them that keeps the weights near 0.1.
_HALVES = {
    "Q4_K": (np.s_[0:4], 2e-4),
    "Q5_K": (np.s_[0:4], 1e-4),
    "Q6_K": (np.s_[208:210], 5e-5),
    "Q4_0": (np.s_[:2], 2e-2),
    "Q5_0": (np.s_[:2], 1e-2),
    "Q8_0": (np.s_[:2], 1e-3),
}


def name_of(layer, role):
    return f"model.layers.{layer}.{ROLES[role][0]}.weight"


@functools.cache
def tokenizer():
    """Bytes, a few merges, and two special tokens."""
    result = Tokenizer(models.BPE())
    result.pre_tokenizer, result.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<|start|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    text = "the cat sat on the mat, and in 2024 it's naïve to think that 日本語 is another thing altogether"
    result.train_from_iterator([text], trainer)
    assert result.get_vocab_size() == VOCABULARY
    return result


@dataclass(frozen=True)
class Tiny:
    tensors: dict  # by Transformers' names, and in its order of rows
    kinds: dict  # the ggml type of those that are raw blocks

    @classmethod
    def random(cls, dtype=ml_dtypes.bfloat16, *, is_quantised=False, is_tied=False):
        random = np.random.default_rng(0)
        layout = {name_of(layer, role): ROLES[role][1:] for layer in range(LAYERS) for role in ROLES}
        layout |= {EMBEDDING: ((VOCABULARY, HIDDEN), "Q6_K"), NORM: ((HIDDEN,), "F32")}
        layout |= {} if is_tied else {HEAD: ((VOCABULARY, HIDDEN), "Q8_0")}
        tensors, kinds = {}, {}
        for name, (shape, kind) in layout.items():
            if len(shape) == 1:
                tensors[name] = random.uniform(0.5, 1.5, shape).astype(np.float32 if is_quantised else dtype)
            elif is_quantised:
                tensors[name], kinds[name] = _blocks(random, shape, kind), gguf.GGMLQuantizationType[kind]
            else:
                tensors[name] = random.normal(0, 0.1, shape).astype(dtype)
        return cls(tensors, kinds)

    def reference(self, frequencies=FREQUENCIES):
        def exact(name):
            tensor = self.tensors[name]
            return (gguf.quants.dequantize(tensor, self.kinds[name]) if name in self.kinds else tensor).astype(float)

        layers = [Layer.of({role: exact(name_of(layer, role)) for role in ROLES}) for layer in range(LAYERS)]
        head = exact(HEAD if HEAD in self.tensors else EMBEDDING)
        sizes = {"kv_heads": KV_HEADS, "eps": EPS, "capacity": CONTEXT}
        return NumpyLlama(
            exact(EMBEDDING), layers, exact(NORM), head, frequencies=frequencies, adjacent_pairs=False, **sizes
        )

    def save_safetensors(self, folder, shards=1, **config):
        config = CONFIG | {"tie_word_embeddings": HEAD not in self.tensors} | config
        (folder / "config.json").write_text(json.dumps(config))
        tokenizer().save(str(folder / "tokenizer.json"))
        named = {"bos_token": "<|start|>", "eos_token": {"content": "<|end|>"}}
        (folder / "tokenizer_config.json").write_text(json.dumps(named | {"chat_template": TEMPLATE}))
        files = (
            [f"model-{n + 1}-of-{shards}.safetensors" for n in range(shards)] if shards > 1 else ["model.safetensors"]
        )
        places = {name: files[n % shards] for n, name in enumerate(self.tensors)}
        for file in files:
            save_file({name: self.tensors[name] for name in places if places[name] == file}, folder / file)
        if shards > 1:
            (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
        return folder

    def save_gguf(self, path, change=lambda writer: None, **splitting):
        """`change` may add to the writer, or replace its settings."""
        writer = gguf.GGUFWriter(path, "llama", **splitting)
        add_sizes(writer, CONFIG)
        writer.add_key_length(HEAD_SIZE)
        writer.add_value_length(HEAD_SIZE)
        add_tokenizer(writer, tokenizer(), "gpt-2")
        writer.add_bos_token_id(START)
        writer.add_eos_token_id(END)
        writer.add_chat_template(TEMPLATE)
        add_tensors(writer, self.tensors, self.kinds, LAYERS, HEAD_SIZE)
        change(writer)
        write(writer)
        return path


def _blocks(random, shape, kind):
    """Random bits, since the gguf package cannot quantise to every type. The halves must be finite."""
    weights, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
    blocks = random.integers(0, 256, (shape[0], shape[1] // weights, size), np.uint8)
    place, scale = _HALVES[kind]
    halves = blocks[..., place]
    halves[...] = random.normal(0, scale, (*halves.shape[:2], halves.shape[2] // 2)).astype(np.float16).view(np.uint8)
    return blocks.reshape(shape[0], -1)

"""Whatever is wrong with a model or a prompt, one line names the cause and the place."""

import json
import struct
from pathlib import Path

import gguf
import numpy as np
import pytest

import safetensors_model
from settings import Settings
from tests.llm.models import CONTEXT, EMBEDDING, HEAD, HIDDEN, NORM, Tiny, name_of, tokenizer


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize("name", ["absent", "absent.gguf", "models/absent.gguf", "./some/where", "/no/such/model"])
def test_a_missing_model(error_message, name):
    assert f"{name}: no such file or folder" in error_message(name)


def test_a_name_that_the_hub_cannot_give(error_message, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert "some/model is not a file or folder, and cannot be fetched from the hub" in error_message("some/model")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json"])
def test_a_missing_file(error_message, folder, name):
    (folder / name).unlink()
    assert f"{folder / name} is missing" in error_message(folder)


def test_a_missing_shard(error_message, tiny, tmp_path):
    shard = tiny.save_safetensors(tmp_path, shards=2) / "model-2-of-2.safetensors"
    shard.unlink()
    assert f"{shard} is missing" in error_message(tmp_path)


def test_a_folder_with_no_weights_or_too_many(error_message, tmp_path):
    assert f"{tmp_path} has no .safetensors or .gguf file" in error_message(tmp_path)
    for name in "ab":
        (tmp_path / f"{name}.gguf").touch()
    assert f"name one, as {tmp_path / 'a.gguf'}" in error_message(tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "tiny.gguf", "config.json", "tokenizer.json"])
def test_truncation_anywhere(error_message, tiny, folder, name):
    path = tiny.save_gguf(folder / name) if name == "tiny.gguf" else folder / name
    data = path.read_bytes()
    for size in {*np.geomspace(1, len(data) - 1, 30).astype(int), len(data) - 1}:
        path.write_bytes(data[:size])
        assert f"{path} is truncated" in error_message(folder if name.endswith(".json") else path)


@pytest.mark.parametrize("name", ["model.safetensors", "model.gguf"])
@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (b"<!DOCTYPE html><title>Sign in</title>", "is not a"),
        (b"GGUF\1\0\0\0", "is version 1 GGUF"),
        (b"GGUF\0\0\0\3", "is big-endian GGUF"),
    ],
)
def test_what_is_not_a_model(error_message, folder, name, data, complaint):
    (folder / name).write_bytes(data)
    assert str(folder / name) in (message := error_message(folder / name))
    assert complaint in message


def test_another_format_with_nothing_beside_it(error_message, tmp_path):
    (path := tmp_path / "pytorch_model.bin").write_bytes(b"PK\3\4" + bytes(100))
    assert f"{path} is not a safetensors or GGUF file" in error_message(path)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"model_type": "qwen3"}, "model_type is 'qwen3', but only 'llama' or 'mistral' or 'qwen2' is supported"),
        ({"architectures": ["Qwen2MoeForCausalLM"]}, "architectures is ['Qwen2MoeForCausalLM'], but only"),
        ({"model_type": "qwen2", "attention_bias": True}, "lacks the tensor model.layers.0.self_attn.q_proj.bias"),
        ({"model_type": "qwen2", "use_sliding_window": True}, "use_sliding_window is True, but only False"),
        ({"model_type": "qwen2", "layer_types": ["full_attention", "sliding_attention"]}, "layer_types is ["),
        ({"model_type": "qwen2", "use_mrope": True}, "use_mrope is True"),
        ({"model_type": "qwen2", "dual_chunk_attention_config": {}}, "dual_chunk_attention_config is {}"),
        ({"model_type": "mistral"}, "sliding_window is missing, but must be null"),
        ({"model_type": None, "architectures": ["MistralForCausalLM"]}, "sliding_window is missing"),
        ({"model_type": "mistral", "sliding_window": 4}, "sliding_window is 4, but is not supported"),
        ({"hidden_act": "gelu"}, "hidden_act is 'gelu'"),
        ({"attention_bias": True}, "attention_bias is True"),
        ({"quantization_config": {"bits": 4}}, "quantization_config is {'bits': 4}, but is not supported"),
        ({"rope_scaling": {"rope_type": "yarn", "factor": 2}}, "rope_scaling.rope_type is 'yarn'"),
        ({"hidden_size": None}, "hidden_size is missing"),
        ({"hidden_size": "256"}, "hidden_size is '256', but must be an integer"),
        ({"num_hidden_layers": 0}, "num_hidden_layers is 0, but must be positive"),
        ({"rms_norm_eps": float("nan")}, "rms_norm_eps is nan"),
        ({"rope_theta": 10**400}, "must be a finite number"),
        ({"num_key_value_heads": 3}, "3 key-value heads do not divide 4"),
        ({"head_dim": 15}, "a head's size is 15"),
        ({"num_hidden_layers": 3}, "lacks the tensor model.layers.2.input_layernorm.weight"),
        ({"num_hidden_layers": 1}, "has the tensor 'model.layers.1.input_layernorm.weight'"),
        ({"vocab_size": 7}, f"{EMBEDDING} has the shape (300, 256), but the configuration needs (7, 256)"),
    ],
)
def test_configurations(error_message, folder, changes, complaint):
    edit(folder / "config.json", **changes)
    assert complaint in (message := error_message(folder))
    assert str(folder) in message


@pytest.mark.parametrize(
    ("name", "tensor", "complaint"),
    [
        (NORM, np.ones(HIDDEN, np.int8), f"'{NORM}' is I8, but only F32, F16, BF16 are supported"),
        ("model.layers.0.self_attn.q_proj.bias", np.ones(64, np.float32), "biases are not supported"),
        (NORM, np.full(HIDDEN, np.nan, "bfloat16"), "its weights are damaged"),
    ],
)
def test_tensors(error_message, tiny, tmp_path, name, tensor, complaint):
    assert complaint in error_message(Tiny(tiny.tensors | {name: tensor}, {}).save_safetensors(tmp_path))


def test_damage_that_only_a_generated_token_meets(command, tiny, tmp_path):
    prompt = tokenizer().encode("the cat").ids
    embedding = np.full_like(tiny.tensors[EMBEDDING], np.nan)
    embedding[prompt] = tiny.tensors[EMBEDDING][prompt]
    result = command(Tiny(tiny.tensors | {EMBEDDING: embedding}, {}).save_safetensors(tmp_path), "--max-tokens", 5)
    assert result.exit_code == 2
    assert "prompt: " in result.stderr and result.stderr.endswith("its weights are damaged\n")


def test_the_configuration_in_place_of_the_model(error_message, saved):
    assert "config.json is not an index of safetensors files: name the weights" in error_message(saved / "config.json")


def test_a_missing_head_is_not_taken_for_a_tied_one(error_message, tmp_path):
    Tiny.random(is_tied=True).save_safetensors(tmp_path, tie_word_embeddings=False)
    assert f"lacks the tensor {HEAD}" in error_message(tmp_path)


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("general.architecture", "gemma", "only 'llama' or 'qwen2' is supported"),
        ("llama.expert_count", 8, "only 0 is supported"),
        ("llama.rope.scaling.type", "yarn", "only 'none' or 'linear' is supported"),
        ("llama.rope.dimension_count", 8, "only 16 is supported"),
        ("split.count", 2, "its name is not as in NAME-00001-of-00002.gguf"),
        ("tokenizer.ggml.model", "bert", "--tokenizer"),
        ("tokenizer.ggml.pre", "tekken", "--tokenizer"),
        ("tokenizer.ggml.bos_token_id", 300, "there are 300 tokens"),
    ],
)
def test_gguf_settings(error_message, tiny, tmp_path, key, value, complaint):
    kind = gguf.GGUFValueType.get_type(value)
    path = tiny.save_gguf(tmp_path / "tiny.gguf", lambda writer: writer.add_key_value(key, value, kind))
    assert f"{path}: {key} is {value!r}, but" in (message := error_message(path))
    assert complaint in message


def test_another_quantisation(error_message, tiny, tmp_path):
    name, kind = name_of(1, "up"), gguf.GGMLQuantizationType.Q4_1
    blocks = gguf.quants.quantize(tiny.tensors[name].astype(np.float32), kind)
    path = Tiny(tiny.tensors | {name: blocks}, {name: kind}).save_gguf(tmp_path / "tiny.gguf")
    supported = "F32, F16, BF16, Q4_K, Q5_K, Q6_K, Q4_0, Q5_0, Q8_0"
    assert f"'blk.1.ffn_up.weight' is Q4_1, but only {supported} are" in error_message(path)


def test_a_damaged_gguf_header_never_gives_a_traceback(command, tiny, tmp_path):
    path = tiny.save_gguf(tmp_path / "tiny.gguf")
    data, size, random = path.read_bytes(), gguf.GGUFReader(path).data_offset, np.random.default_rng(0)
    statuses = set()
    for place, byte in random.integers(0, [size, 256], (200, 2)).tolist():
        path.write_bytes(data[:place] + bytes([byte]) + data[place + 1 :])
        statuses.add(command(path, "--max-tokens", 0).exit_code)
    assert statuses == {0, 2}


def test_a_gguf_header_that_nests_without_end(error_message, tmp_path):
    array = gguf.GGUFValueType.ARRAY
    start = struct.pack("<4sIQQQ1sI", b"GGUF", 3, 0, 1, 1, b"k", array)
    (path := tmp_path / "deep.gguf").write_bytes(start + struct.pack("<IQ", array, 1) * 10_000)
    assert f"{path} is damaged: its header's arrays nest too deeply" in error_message(path)


def test_a_prompt_longer_than_the_context(error_message, saved):
    message = error_message(saved, prompt="<|start|>" * (CONTEXT + 1))
    assert message == f"error: the prompt has {CONTEXT + 1} tokens, but the model's context holds {CONTEXT}"


@pytest.mark.parametrize(("prompt", "complaint"), [("", "is empty"), ("caf\udce9", "is not valid UTF-8")])
def test_other_prompts(error_message, saved, prompt, complaint):
    assert f"the prompt {complaint}" in error_message(saved, prompt=prompt)


def test_a_tokenizer_with_more_tokens_than_the_model(error_message, folder):
    larger = tokenizer().from_str(tokenizer().to_str())
    larger.add_tokens(["<|extra|>"])
    larger.save(str(folder / "tokenizer.json"))
    assert "the tokenizer gave token 300, but the model has only 300" in error_message(folder, prompt="<|extra|>")


@pytest.mark.parametrize(
    ("template", "complaint"),
    [
        (None, "this tokenizer has none"),
        ("{% if", "chat template failed"),
        ("{{ raise_exception('needs a system message') }}", "needs a system message"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_chat_templates(error_message, folder, template, complaint):
    edit(folder / "tokenizer_config.json", chat_template=template)
    assert complaint in error_message(folder, "--chat")


@pytest.mark.parametrize(
    ("option", "value", "complaint"),
    [("--device", "tpu", "tpu"), ("--temperature", "inf", "finite"), ("--top-p", "nan", "finite")],
)
def test_options(error_message, saved, option, value, complaint):
    assert complaint in error_message(saved, option, value)


@pytest.mark.parametrize(
    ("naming", "context", "keys"),
    [
        ({"model_type": "llama"}, 2048, 16 * 16),
        ({"model_type": "mistral"}, 131_072, 8 * 16),
        ({"architectures": ["MistralForCausalLM"]}, 131_072, 8 * 16),
        ({"model_type": "mistral", "num_key_value_heads": None}, 131_072, 16 * 16),
    ],
)
def test_each_architecture_has_its_own_defaults(naming, context, keys):
    sizes = {"hidden_size": 256, "num_attention_heads": 16, "intermediate_size": 8, "num_hidden_layers": 1}
    settings = Settings(Path("config.json"), naming | sizes | {"vocab_size": 9, "sliding_window": None})
    config, _ = safetensors_model._configuration(settings)
    assert (config.context, config.kv_heads * config.head_size) == (context, keys)

"""The tiny model's logits, from each kind of file, against NumPy's in f64."""

import itertools

import numpy as np
import pytest

import llama
import loading
import warpforth as wf
from errors import UserError
from gguf_file import GgufFile
from llama import Llama
from tests import standin
from tests.llm.models import EMBEDDING, FREQUENCIES, HEAD, VOCABULARY, Tiny
from tests.support import ROOT
from warpforth.harness import samples

TEXT = [VOCABULARY - 1, 0, *np.random.default_rng(1).integers(0, VOCABULARY, 40).tolist()]


def assert_logits(model, expected):
    np.testing.assert_allclose(model.logits(), expected, atol=1e-4 * np.abs(expected).max())
    assert model.likeliest() == expected.argmax()


def check(path, reference, device="cpu", prompt=6, steps=3, page_size=None):
    model = Llama(loading.load(str(path))[0], prompt + steps, device, page_size)
    model.prefill(TEXT[:prompt])
    assert_logits(model, reference.logits(TEXT[:prompt]))
    for length in range(prompt + 1, prompt + steps + 1):
        model.decode(TEXT[length - 1])
        assert_logits(model, reference.logits(TEXT[:length]))


def test_safetensors(tiny, saved, device):
    check(saved, tiny.reference(), device)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("page_size", [4, 16])
def test_a_recorded_step_follows_the_pages_that_the_text_gains(tiny, saved, device, page_size):
    check(saved, tiny.reference(), device, prompt=14, steps=5, page_size=page_size)


@pytest.mark.sampled(one_in=2)
def test_quantised_gguf(tmp_path, device):
    tiny = Tiny.random(is_quantised=True)
    assert {kind.name for kind in tiny.kinds.values()} == {"Q4_K", "Q5_K", "Q6_K", "Q4_0", "Q5_0", "Q8_0"}
    check(tiny.save_gguf(tmp_path / "tiny.gguf"), tiny.reference(), device)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_float_types_with_tied_embeddings(tmp_path, dtype):
    tiny = Tiny.random(np.dtype(dtype), is_tied=True)
    check(tiny.save_gguf(tmp_path / "tiny.gguf"), tiny.reference(), prompt=1)
    check(tiny.save_safetensors(tmp_path), tiny.reference(), prompt=1)


def test_tied_embeddings_under_the_heads_name(tmp_path):
    tiny = Tiny.random(is_tied=True)
    renamed = Tiny({HEAD if name == EMBEDDING else name: tensor for name, tensor in tiny.tensors.items()}, {})
    check(renamed.save_safetensors(tmp_path, tie_word_embeddings=True), tiny.reference(), prompt=1)


def test_gguf_metadata_with_arrays_in_an_array(tiny, tmp_path):
    path = tiny.save_gguf(tmp_path / "tiny.gguf", lambda writer: writer.add_array("notes", [[1, 2], ["three"]]))
    assert GgufFile(path).metadata.values["notes"] == [[1, 2], ["three"]]
    check(path, tiny.reference(), prompt=1)


@pytest.mark.parametrize("name", ["", "model.safetensors.index.json", "model-2-of-3.safetensors"])
def test_shards(tiny, tmp_path, name):
    check(tiny.save_safetensors(tmp_path, shards=3) / name, tiny.reference())


def test_tensors_that_a_file_does_not_align(tiny, folder):
    data = (folder / "model.safetensors").read_bytes()
    size = int.from_bytes(data[:8], "little")
    padded = (size + 1).to_bytes(8, "little") + data[8 : 8 + size] + b" " + data[8 + size :]
    (folder / "model.safetensors").write_bytes(padded)
    check(folder, tiny.reference())


def test_a_prompt_of_several_chunks(tiny, saved, monkeypatch):
    monkeypatch.setattr(llama, "CHUNK", 16)
    check(saved, tiny.reference(), prompt=38)


@pytest.mark.parametrize("page_size", [None, 4])
def test_a_restart_forgets_the_text(tiny, saved, page_size):
    model = Llama(loading.load(str(saved))[0], 9, "cpu", page_size)
    model.prefill(TEXT[20:29])
    model.restart()
    model.prefill(TEXT[:6])
    assert_logits(model, tiny.reference().logits(TEXT[:6]))


def test_linear_scaling(tiny, tmp_path, device):
    def scale(writer):
        writer.add_string("llama.rope.scaling.type", "linear")
        writer.add_rope_scaling_factor(4)

    reference = tiny.reference(FREQUENCIES / 4)
    check(tiny.save_gguf(tmp_path / "tiny.gguf", scale), reference, device, steps=1)
    check(tiny.save_safetensors(tmp_path, rope_scaling={"type": "linear", "factor": 4}), reference, device, steps=1)


def test_llama_3s_scaling(tiny, tmp_path):
    turns = 64 * FREQUENCIES / (2 * np.pi)
    kept = np.clip((turns - 1) / (6 - 1), 0, 1)
    assert 0 == kept[-1] < kept[2] < kept[0] == 1
    scaled = FREQUENCIES * (kept + (1 - kept) / 8)
    rope = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 6}
    tiny.save_safetensors(tmp_path, rope_scaling=rope | {"original_max_position_embeddings": 64})
    check(tmp_path, tiny.reference(scaled))
    divisors = np.float32(FREQUENCIES / scaled)
    path = tiny.save_gguf(tmp_path / "tiny.gguf", lambda writer: writer.add_tensor("rope_freqs.weight", divisors))
    check(path, tiny.reference(scaled))


def test_greedy_tokens_until_the_cache_is_full(tiny, saved, device):
    model = Llama(loading.load(str(saved))[0], 9, device)
    model.prefill(TEXT[:6])
    assert list(model.continuation()) == list(itertools.islice(tiny.reference().greedy(TEXT[:6]), 4))
    with pytest.raises(UserError, match="room for 0 more"):
        model.decode()


def test_a_token_is_one_replay(saved, monkeypatch):
    model = Llama(loading.load(str(saved))[0], 9, "cpu")
    model.prefill(TEXT[:1])
    monkeypatch.delattr(wf.Kernel, "launch")
    assert len(list(model.continuation())) == 9


@pytest.mark.standin
def test_only_the_token_leaves_a_gpu(saved):
    model = Llama(loading.load(str(saved))[0], 3, "cuda")
    model.prefill(TEXT[:1])
    with standin.activity() as counts:
        list(model.continuation())
    assert [counts[each] for each in ("copies_to_host", "copies_to_device", "allocations")] == [3, 0, 0]


@pytest.mark.standin
def test_a_token_is_one_graph_launch(saved):
    model = Llama(loading.load(str(saved))[0], 3, "cuda")
    model.prefill(TEXT[:1])
    with standin.driver_calls() as calls:
        list(model.continuation())
    assert {name: count for name, count in calls.items() if "Launch" in name} == {"cuGraphLaunch": 2}


@pytest.mark.parametrize("path", sorted((ROOT / "examples/llm").glob("*.forth")), ids=lambda path: path.stem)
def test_its_own_kernels_meet_their_expectations(launch, path):
    header = wf.load(path)._declared.analysis.header
    args = samples.arguments(header)
    launch(path.read_text(), args)
    assert header.expects
    assert list(samples.mismatches(header, args)) == []

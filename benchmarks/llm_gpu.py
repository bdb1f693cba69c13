"""examples/llm decoding a Llama of 1.2 billion random weights on a GPU, beside the memory's bandwidth."""

import functools
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
import transformers

import warpforth as wf
from benchmarks.harness import EXAMPLES, Settings, interleaved, seconds_of
from benchmarks.results import Cell, Figure, Table
from benchmarks.workloads import WrongResult

sys.path.insert(0, str(EXAMPLES / "llm"))

import safetensors_model
from llama import Llama

_NAMES = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads vocab_size"
LLAMA_1B = dict(zip(_NAMES.split(), (2048, 8192, 16, 32, 8, 128_256), strict=True))
TINY = dict(zip(_NAMES.split(), (128, 256, 1, 2, 1, 256), strict=True))
_LEAST_SHARE = 0.5
_PROMPT, _TOKENS = 128, 32  # the second in each round


def run(settings: Settings) -> Iterator[Table]:
    title = "Decoding a Llama in bf16, as one graph launch for each token"
    if torch.cuda.is_available():
        yield Table(f"{title}, on {torch.cuda.get_device_name()}", [measure(settings, "cuda")])
    else:
        yield Table(title, [{"weights, GB": "", "of copy bandwidth": "unmeasured: PyTorch sees no GPU"}])


def measure(settings: Settings, device: str) -> dict[str, Cell]:
    """A token reads each weight once. The bandwidth is that of a copy of as many bytes, reading and writing."""
    prompt, tokens = (list(range(5)), 2) if settings.is_small else (list(range(_PROMPT)), _TOKENS)
    with tempfile.TemporaryDirectory() as folder:
        expected = _save_random_model(TINY if settings.is_small else LLAMA_1B, Path(folder), prompt)
        size = (file := Path(folder, "model.safetensors")).stat().st_size
        model = Llama(safetensors_model.load(file), len(prompt) + tokens * (settings.rounds + 1), device)
        model.prefill(prompt[:-1])
        model.decode(prompt[-1])  # a replay, as those that are timed are
        if not np.abs(model.logits() - expected).max() <= 1e-3 * np.abs(expected).max():
            raise WrongResult("the logits differ from Transformers'")
        text = itertools.islice(model.continuation(), 1, None)
        source, target = (wf.zeros(size, np.uint8, device) for _ in range(2))
        sides = {
            "token": functools.partial(seconds_of, lambda: next(text), tokens),
            "copy": functools.partial(_until_done, lambda: target.copy_from(source), device),
        }
        times = interleaved(sides, settings.rounds)
    return {
        "weights, GB": Figure(size / 1e9, "{:.2f}"),
        "tokens/s": Figure(1 / times["token"], "{:.0f}"),
        "of copy bandwidth": Figure(times["copy"] / 2 / times["token"], "{:.0%}", at_least=_LEAST_SHARE),
    }


def _save_random_model(sizes: Mapping[str, int], folder: Path, prompt: list[int]) -> np.ndarray:
    """Saves it in bf16, and gives the logits that follow the prompt, as Transformers computes them in f32."""
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"), torch.no_grad():
        peer = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, tie_word_embeddings=True))
        for weight in peer.parameters():
            weight.copy_(weight.bfloat16())
        logits = np.array(peer(torch.tensor([prompt]), logits_to_keep=1).logits[0, -1].tolist())
    peer.bfloat16().save_pretrained(folder)
    return logits


def _until_done(work: Callable[[], object], device: str) -> float:
    def finish() -> None:
        work()
        wf.synchronize(device)

    return seconds_of(finish)

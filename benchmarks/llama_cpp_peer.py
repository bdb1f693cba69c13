"""llama.cpp through llama-cpp-python: the peer of examples/llm, and the maker of the files that both run."""

import ctypes
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from tokenizers import Tokenizer

from benchmarks import gguf_writing
from benchmarks.harness import EXAMPLES, Unavailable

_BUILD = EXAMPLES.parent / "build"
_AVX2_LIBRARIES = _BUILD / "llama.cpp-avx2/llama_cpp/lib"


def load_library(simd: str, is_native: bool) -> Any:
    """Imports `llama_cpp`, with the build for AVX2 unless `simd` is the processor's own. A wrong build is refused."""
    if not is_native:
        folder = os.environ.setdefault("LLAMA_CPP_LIB_PATH", str(_AVX2_LIBRARIES))
        if not Path(folder).is_dir():
            raise Unavailable(f"it needs llama.cpp built for AVX2, in {folder}: `make bench` builds it")
    try:
        import llama_cpp
    except ModuleNotFoundError:
        raise Unavailable("it needs the package llama-cpp-python: `make bench` builds it") from None
    features = llama_cpp.llama_print_system_info().decode()
    built_for = next((name for name in ("avx512", "avx2") if f"{name.upper()} = 1" in features), "")
    if built_for != simd:
        raise Unavailable(f"llama.cpp is not built for {simd.upper()}: `make bench` builds it so")
    llama_cpp._logger.set_verbose(False)
    return llama_cpp


class LlamaCpp:
    """A model in llama.cpp, with the cache of one text."""

    def __init__(self, library: Any, path: Path, capacity: int, threads: int, has_flash_attention: bool) -> None:
        self._library = library
        options = {"n_threads": threads, "n_threads_batch": threads, "flash_attn": has_flash_attention}
        self._model = library.Llama(str(path), n_ctx=capacity, no_perf=True, verbose=False, **options)

    def prefill(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        """Starts a new text, and returns the next token's logits. They last until the next call."""
        self._model.reset()
        return self.append(tokens)

    def append(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        self._model.eval(tokens)
        logits = self._library.llama_get_logits_ith(self._model.ctx, -1)
        return np.ctypeslib.as_array(logits, (self._model.n_vocab(),))


def converted(library: Any, folder: Path, name: str) -> list[Path]:
    """The F16 and Q4_K_M files of a SmolLM2 in `folder`. They are made once, and kept in the folder `build`."""
    half, quantised = (_BUILD / "models" / f"{name}-{kind}.gguf" for kind in ("F16", "Q4_K_M"))
    half.parent.mkdir(parents=True, exist_ok=True)
    unfinished = half.with_name(f"{os.getpid()}.part")
    if not half.exists():
        _write_halves(folder, unfinished)
        unfinished.replace(half)
    if not quantised.exists():
        settings = library.llama_model_quantize_default_params()
        settings.ftype = library.LLAMA_FTYPE_MOSTLY_Q4_K_M
        if library.llama_model_quantize(bytes(half), bytes(unfinished), ctypes.byref(settings)):
            raise Unavailable(f"llama.cpp cannot quantise {half}")
        unfinished.replace(quantised)
    return [half, quantised]


def _write_halves(folder: Path, path: Path) -> None:
    config, stored = json.loads((folder / "config.json").read_text()), folder / "model.safetensors"
    writer = gguf.GGUFWriter(path, "llama")
    gguf_writing.add_sizes(writer, config)
    gguf_writing.add_tokenizer(writer, Tokenizer.from_file(str(folder / "tokenizer.json")), "smollm")
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    tensors = {
        name: tensor.astype(np.float16 if tensor.ndim > 1 else np.float32)
        for name, tensor in safetensors.numpy.load_file(stored).items()
    }
    head_size = config["hidden_size"] // config["num_attention_heads"]
    gguf_writing.add_tensors(writer, tensors, {}, config["num_hidden_layers"], head_size)
    gguf_writing.write(writer)

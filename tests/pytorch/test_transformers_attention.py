"""The example's attention, against PyTorch's: for each kind of mask, in small models, and in the real one."""

from unittest import mock

import pytest
from click.testing import CliRunner

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
example = pytest.importorskip("transformers_attention")
pytestmark = pytest.mark.torch

SIZES = {"vocab_size": 50, "hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 16}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.2, "pad_token_id": 0}
CAPPED = {"sliding_window": 4, "attn_logit_softcapping": 2.0}
ROWS, COLUMNS = torch.arange(7)[:, None] + 3, torch.arange(10)
MASKS = {
    "causal": COLUMNS <= ROWS,
    "left padding": (COLUMNS <= ROWS) & (COLUMNS >= 5),
    "right padding": (COLUMNS <= ROWS) & (COLUMNS < 6),
    "a hole": (COLUMNS <= ROWS) & (COLUMNS != 5),
    "a window": (COLUMNS <= ROWS) & (COLUMNS > ROWS - 4),
    "packed": (COLUMNS <= ROWS) & (COLUMNS // 6 == ROWS // 6),
    "both ways": (COLUMNS < 8).expand(7, 10),
    "growing backwards": COLUMNS >= 10 - ROWS,
    "random": torch.rand(7, 10, generator=torch.Generator().manual_seed(0)) < 0.5,
}


def operands(home):
    return [torch.randn(2, heads, length, 16, device=home) for heads, length in ((4, 7), (2, 10), (2, 10))]


def small_model(kind, home, **settings):
    example.register()
    config = transformers.AutoConfig.for_model(kind, **SIZES, **settings)
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").to(home).eval()


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_is_obeyed(home, name):
    q, k, v = operands(home)
    for visible in (MASKS[name][None, None].to(home), torch.stack([MASKS["causal"], MASKS[name]])[:, None].to(home)):
        scores = q @ k.repeat_interleave(2, 1).mT * 0.3
        expected = scores.masked_fill(~visible, -torch.inf).softmax(-1).nan_to_num() @ v.repeat_interleave(2, 1)
        for mask in (visible, torch.where(visible, 0, torch.finfo(torch.float32).min)):
            attended, _ = example.attention(None, q, k, v, mask, scaling=0.3)
            has_keys = visible.any(-1).expand(2, 4, 7) | (mask.dtype == torch.bool)  # a finite bias hides no whole row
            torch.testing.assert_close(attended.transpose(1, 2)[has_keys], expected[has_keys])
            assert attended.isfinite().all()


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (None, {"dropout": 0.1}, "`dropout`"),
        (None, {"position_bias": torch.zeros(1, 4, 7, 10)}, "`position_bias`"),
        (None, {"yet_to_be_invented": 1}, "`yet_to_be_invented`"),
        (torch.ones(2, 10, dtype=torch.bool), {}, r"the shape \(2, 10\)"),
    ],
)
def test_what_it_cannot_compute_is_refused(mask, options, message):
    with pytest.raises(example.UnsupportedError, match=message):
        example.attention(None, *operands("cpu"), mask, **options)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize(("kind", "settings"), [("llama", {}), ("mistral", {"sliding_window": 4}), ("gemma2", CAPPED)])
def test_a_small_model_generates_the_same(home, kind, settings, cache, padding, monkeypatch):
    model, tokens = small_model(kind, home, **settings), torch.randint(3, 50, (2, 7), device=home)
    tokens[0, :padding] = 0
    options = {"max_new_tokens": 4, "cache_implementation": cache, "disable_compile": True}
    options |= {"attention_mask": (tokens != 0).long(), "output_logits": True, "return_dict_in_generate": True}
    expected = model.generate(tokens, **options)
    model.set_attn_implementation(example.NAME)
    monkeypatch.setattr(example.ops, "attention", calls := mock.Mock(wraps=example.ops.attention))
    generated = model.generate(tokens, **options)
    assert calls.call_count == 2 * len(expected.logits) and generated.sequences.equal(expected.sequences)
    if cache == "dynamic" and not padding:
        assert {call.kwargs.get("mask") for call in calls.call_args_list} == {None}
    torch.testing.assert_close(generated.logits, expected.logits, rtol=1e-4, atol=1e-4)


def gradients(model, inputs):
    loss = model(**inputs).loss
    names, parameters = zip(*model.named_parameters(), strict=True)
    return {"loss": loss.detach(), **dict(zip(names, torch.autograd.grad(loss, parameters), strict=True))}


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(("kind", "settings"), [("llama", {}), ("gemma2", CAPPED)])
def test_a_small_model_has_the_same_gradients(home, kind, settings, padding):
    model, tokens = small_model(kind, home, **settings).train(), torch.randint(3, 50, (2, 9), device=home)
    tokens[0, 9 - padding :] = 0
    inputs = {"input_ids": tokens, "attention_mask": tokens != 0, "labels": tokens.masked_fill(tokens == 0, -100)}
    expected = gradients(model, inputs)
    model.set_attn_implementation(example.NAME)
    torch.testing.assert_close(gradients(model, inputs), expected, rtol=1e-4, atol=1e-5)


def test_a_folder_with_no_model_is_explained(tmp_path):
    result = CliRunner().invoke(example.main, ["--cpu", "--model", str(tmp_path)])
    assert result.exit_code == 1 and f"Error: cannot load {tmp_path}" in result.stderr


def test_a_prompt_that_is_not_text_is_explained(tmp_path):
    result = CliRunner().invoke(example.main, ["--model", str(tmp_path), "--prompt", "caf\udce9"])
    assert result.exit_code == 2 and "--prompt: it is not valid UTF-8" in result.stderr


@pytest.mark.hub
def test_the_real_model_gives_the_same_tokens(home):
    prompts = ["--prompt", "The capital of France is", "--prompt", "1, 2, 3, 4, 5, 6,"]
    result = CliRunner().invoke(example.main, [*prompts, "--max-tokens", "8", *["--cpu"] * (home.type == "cpu")])
    assert result.exit_code == 0, result.output
    assert "The capital of France is Paris" in result.stdout and "The tokens are the same" in result.stderr
    assert "A training step on that text is the same too" in result.stderr

"""The example that swaps a Llama's layers, against the stock model."""

import copy
import functools
import re

import pytest
from click.testing import CliRunner

torch = pytest.importorskip("torch")
example = pytest.importorskip("llama_layers")
pytestmark = pytest.mark.torch

from tests.pytorch.test_transformers_attention import gradients, small_model  # noqa: E402

LAYERS = {"rmsnorm", "rope", "swiglu", "attention", "cross_entropy"}
SCALED = {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 100.0}, "hidden_act": "gelu"}


def models(home, **settings):
    stock = small_model("llama", home, **settings).train()
    example.swap(ours := copy.deepcopy(stock))
    return stock, ours


@pytest.mark.parametrize(("settings", "kept"), [({}, set()), (SCALED, {"rope", "swiglu"})])
def test_the_swapped_model_has_the_same_loss_and_gradients(home, settings, kept, monkeypatch):
    (stock, ours), tokens, called = models(home, **settings), torch.randint(3, 50, (2, 9), device=home), set()
    for name in LAYERS:
        op = getattr(example.ops, name)
        monkeypatch.setattr(
            example.ops, name, lambda *args, op=op, **named: called.add(op.__name__) or op(*args, **named)
        )
    tokens[0, 6:] = 0
    inputs = {"input_ids": tokens, "attention_mask": tokens != 0, "labels": tokens.masked_fill(tokens == 0, -100)}
    for extra in {}, {"num_items_in_batch": 40}:
        torch.testing.assert_close(
            gradients(ours, inputs | extra), gradients(stock, inputs | extra), rtol=1e-4, atol=1e-5
        )
    assert called == LAYERS - kept and list(ours.state_dict()) == list(stock.state_dict())


def test_the_swapped_model_generates_the_same_for_a_padded_batch(home):
    tokens = torch.randint(3, 50, (2, 7), device=home)
    tokens[0, :3] = 0
    expected, found = (
        each.eval().generate(tokens, attention_mask=tokens != 0, max_new_tokens=6) for each in models(home)
    )
    assert found.tolist() == expected.tolist()


def test_the_swapped_model_compiles_as_one_graph(home):
    (stock, ours), tokens = models(home), torch.randint(3, 50, (2, 9), device=home)
    ours.compile(fullgraph=True)
    inputs = {"input_ids": tokens, "labels": tokens, "use_cache": False}
    torch.testing.assert_close(gradients(ours, inputs), gradients(stock, inputs), rtol=1e-4, atol=1e-5)


def test_the_swapped_model_trains_under_autocast(home):
    tokens = torch.randint(3, 50, (2, 9), device=home)
    stock, ours = models(home)
    expected = gradients(stock, {"input_ids": tokens, "labels": tokens})
    with torch.autocast(home.type, torch.bfloat16):
        found = gradients(ours, {"input_ids": tokens, "labels": tokens})
    assert max((found[name] - each).norm() / each.norm() for name, each in expected.items()) < 0.1


def test_another_kind_of_model_is_refused():
    with pytest.raises(ValueError, match="a MistralForCausalLM, not a LlamaForCausalLM"):
        example.swap(small_model("mistral", "cpu"))


@pytest.mark.hub
def test_the_real_model_follows_the_stock_loss_for_twenty_steps(home, request):
    # Beside another test, PyTorch's threads would spend most of their time waiting for each other.
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)
    result = CliRunner().invoke(example.main, ["--cpu"] * (home.type == "cpu"))
    assert result.exit_code == 0, result.output
    losses = torch.tensor(
        [list(map(float, each)) for each in re.findall(r"PyTorch (\S+), WarpForth (\S+)", result.stdout)]
    )
    assert len(losses) == 20 and losses.diff().abs().max() <= 1e-3

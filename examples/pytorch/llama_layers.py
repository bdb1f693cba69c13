"""Swaps a Transformers Llama's norms, RoPE, SwiGLU, attention and loss for WarpForth's, and fine-tunes it.

    python examples/pytorch/llama_layers.py --steps 20

In a program of your own, call `swap(model)`. The parameters, and their names, stay as they are.
"""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import torch
from transformers.models.llama import modeling_llama as llama

import transformers_attention
from warpforth import WarpForthError, ops

_MOST_DIFFERENCE = 1e-3  # between the two models' losses
_stock_rotation = llama.apply_rotary_pos_emb


class RMSNorm(llama.LlamaRMSNorm):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ops.rmsnorm(x, self.weight, self.variance_epsilon, device=x.device)


class MLP(llama.LlamaMLP):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.down_proj(ops.swiglu(self.gate_proj(x), self.up_proj(x), device=x.device))


class RotaryEmbedding(llama.LlamaRotaryEmbedding):  # type: ignore[misc]
    def forward(self, x: torch.Tensor, position_ids: torch.Tensor) -> tuple[torch.Tensor, float]:
        """Gives what `rotate` needs, in place of tables of cosines and sines."""
        return position_ids, float(self.config.rope_parameters["rope_theta"])


def rotate(q: torch.Tensor, k: torch.Tensor, positions: torch.Tensor, theta: Any, *args: Any, **options: Any) -> Any:
    """RoPE for `[batch, heads, tokens, features]`. Every Llama calls this, and a stock one passes tables."""
    if isinstance(theta, torch.Tensor):
        return _stock_rotation(q, k, positions, theta, *args, **options)
    by_token = (ops.rope(x.transpose(1, 2), positions, layout="half", theta=theta, device=x.device) for x in (q, k))
    return tuple(x.transpose(1, 2) for x in by_token)


def loss(
    logits: torch.Tensor,
    labels: torch.Tensor,
    num_items_in_batch: Any = None,
    ignore_index: int = -100,
    shift_labels: torch.Tensor | None = None,
    **others: Any,
) -> torch.Tensor:
    """The mean loss of each token's prediction of the next. The logits are neither widened nor copied."""
    if shift_labels is None:
        shift_labels = torch.nn.functional.pad(labels[..., 1:], (0, 1), value=ignore_index)
    targets = shift_labels.to(logits.device).reshape(logits.shape[:-1])
    total = ops.cross_entropy(logits, targets, ignore_index, device=logits.device).sum()
    count = (targets != ignore_index).sum() if num_items_in_batch is None else num_items_in_batch
    return total / torch.as_tensor(count).to(total.device)


def swap(model: Any) -> None:
    """Makes a Llama use WarpForth. One with a scaled RoPE, or with another activation than SiLU, keeps that part."""
    if not isinstance(model, llama.LlamaForCausalLM):
        raise transformers_attention.UnsupportedError(f"the model is a {type(model).__name__}, not a LlamaForCausalLM")
    ours: dict[type, type] = {llama.LlamaRMSNorm: RMSNorm}
    if model.config.hidden_act == "silu":
        ours[llama.LlamaMLP] = MLP
    if model.config.rope_parameters["rope_type"] == "default":
        ours[llama.LlamaRotaryEmbedding], llama.apply_rotary_pos_emb = RotaryEmbedding, rotate
    for module in model.modules():
        module.__class__ = ours.get(type(module), type(module))
    transformers_attention.register()
    model.set_attn_implementation(transformers_attention.NAME)
    model.loss_function = loss


def fine_tune(model: Any, batches: torch.Tensor) -> Iterator[float]:
    """Takes a step of AdamW for each batch of tokens, and gives its loss."""
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=5e-5, fused=True)
    for tokens in batches:
        mean = model(tokens, labels=tokens, use_cache=False).loss
        mean.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield mean.item()


@click.command(help="Fine-tunes a Llama with PyTorch's layers and with WarpForth's. Fails if the losses differ.")
@click.option("--model", "name", default=transformers_attention.DEFAULT_MODEL, show_default=True, help="Or a folder.")
@click.option("--text", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="By default, this program.")
@click.option("--steps", type=click.IntRange(1), default=20, show_default=True)
@click.option("--batch", type=click.IntRange(1), default=2, show_default=True)
@click.option("--tokens", type=click.IntRange(2), default=48, show_default=True, help="In each row of a batch.")
@click.option("--cpu", is_flag=True, help="Stay on the CPU even if PyTorch sees a GPU.")
def main(name: str, text: Path | None, steps: int, batch: int, tokens: int, cpu: bool) -> None:
    try:
        words = (text or Path(__file__)).read_text("utf-8")
    except (OSError, UnicodeError) as error:
        raise click.BadParameter(f"cannot read {text}: {error}", param_hint="--text") from None
    tokenizer, stock = transformers_attention.load(name, cpu)
    if not len(numbers := torch.tensor(tokenizer(words, verbose=False)["input_ids"])):
        raise click.BadParameter("it has no tokens", param_hint="--text")
    batches = numbers[torch.arange(steps * batch * tokens) % len(numbers)].view(steps, batch, tokens).to(stock.device)
    try:
        swap(ours := copy.deepcopy(stock))
        for step, (expected, found) in enumerate(zip(fine_tune(stock, batches), fine_tune(ours, batches), strict=True)):
            click.echo(f"step {step + 1}: PyTorch {expected:.6f}, WarpForth {found:.6f}")
            if not abs(found - expected) <= _MOST_DIFFERENCE:
                raise click.ClickException(f"the losses differ by more than {_MOST_DIFFERENCE}")
    except (transformers_attention.UnsupportedError, WarpForthError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()

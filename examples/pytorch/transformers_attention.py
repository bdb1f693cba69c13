"""Swaps a Transformers model's attention for `warpforth.ops.attention`, and shows that its results stay the same.

    python examples/pytorch/transformers_attention.py --prompt "The capital of France is"

In a program of your own, call `register()`, and load the model with `attn_implementation="warpforth"`.
"""

import sys
from typing import Any

import click
import torch
import transformers
from transformers.masking_utils import sdpa_mask

from warpforth import WarpForthError, ops

NAME = "warpforth"
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The options that `attention` applies, that the mask already expresses, or that are meant for other layers.
# Any other option that is set, such as `dropout` or `position_bias`, would change the result.
SUPPORTED_OPTIONS = {"scaling", "is_causal", "sliding_window", "softcap", "position_ids", "cache_position"}
SUPPORTED_OPTIONS |= {"use_cache", "return_dict", "output_hidden_states", "output_router_logits", "num_items_in_batch"}
SUPPORTED_OPTIONS |= {"shift_labels"}
# The models that are known to tell their attention of a sliding window, and not only to put it in the mask.
_PASS_THEIR_WINDOW = {"mistral", "qwen2", "qwen3", "gemma2"}
_MOST_DIFFERENCE = 1e-3  # between two gradients, as a share of their norm


class UnsupportedError(ValueError):
    """The model needs something that `ops.attention` does not do."""


def register() -> None:
    """Makes `attn_implementation="warpforth"` available to Transformers."""
    transformers.AttentionInterface.register(NAME, attention)
    # Without this, Transformers would pass no mask at all, and padding would be attended to.
    transformers.AttentionMaskInterface.register(NAME, mask)


def mask(*, local_size: int | None = None, config: Any = None, **options: Any) -> Any:
    """The mask for `attention`. It is None if `causal` and `window` say it all, so that hidden blocks are skipped."""
    if getattr(config, "model_type", None) in _PASS_THEIR_WINDOW and not options.get("allow_is_bidirectional_skip"):
        local_size = None
    return sdpa_mask(local_size=local_size, config=config, **options)


def attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """Attention for Transformers, from `[batch, heads, tokens, features]` to `[batch, tokens, heads, features]`."""
    for option, setting in options.items():
        if option not in SUPPORTED_OPTIONS and (isinstance(setting, torch.Tensor) or setting):
            raise UnsupportedError(f"the model asks for `{option}`, which WarpForth's attention does not have")
    if (causal := options.get("is_causal")) is None:
        causal = getattr(module, "is_causal", True)
    if attention_mask is not None and attention_mask.ndim != 4:
        raise UnsupportedError(f"the mask has the shape {tuple(attention_mask.shape)}, but needs 4 dimensions")
    seen = {"mask": attention_mask}
    if attention_mask is None and causal:
        seen = {"causal": True, "window": options.get("sliding_window")}
        if query.shape[2] > 1:  # these are the first queries, and any further keys are a static cache's padding
            key, value = key[:, :, : query.shape[2]], value[:, :, : query.shape[2]]
    scores: dict[str, Any] = {"scale": options.get("scaling"), "softcap": options.get("softcap")}
    return ops.attention(query, key, value, **seen, **scores, device=query.device).transpose(1, 2).contiguous(), None


def load(name: str, cpu: bool) -> tuple[Any, Any]:
    """A tokenizer and a model in f32, where rounding is too slight to change the likeliest token, as it can in bf16."""
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise click.ClickException(f"cannot load {name}: {error}") from None
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, model.to("cuda" if not cpu and torch.cuda.is_available() else "cpu")


def training_step(model: Any, tokens: torch.Tensor, is_real: torch.Tensor) -> tuple[float, torch.Tensor]:
    """The loss of a padded batch, and all of its gradients as one vector."""
    follows_a_token = torch.nn.functional.pad(is_real[:, :-1], (1, 0))
    labels = tokens.masked_fill(is_real * follows_a_token == 0, -100)
    loss = model(tokens, attention_mask=is_real, labels=labels, use_cache=False).loss
    gradients = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
    return loss.item(), torch.cat([each.flatten() for each in gradients])


@click.command(
    help="Generates, and takes a training step, with PyTorch's attention and WarpForth's. Fails if they differ."
)
@click.option("--model", "name", default=DEFAULT_MODEL, show_default=True, help="Or a folder.")
@click.option("--prompt", "prompts", multiple=True, default=["The capital of France is"], help="Repeat it for a batch.")
@click.option("--max-tokens", type=click.IntRange(1), default=20, show_default=True)
@click.option("--cpu", is_flag=True, help="Stay on the CPU even if PyTorch sees a GPU.")
def main(name: str, prompts: tuple[str, ...], max_tokens: int, cpu: bool) -> None:
    try:
        "".join(prompts).encode()
    except UnicodeError:
        raise click.BadParameter("it is not valid UTF-8", param_hint="--prompt") from None
    register()
    tokenizer, model = load(name, cpu)
    inputs = tokenizer(list(prompts), padding=True, return_tensors="pt").to(model.device)
    if not inputs["attention_mask"].any(-1).all():
        raise click.BadParameter("it has no tokens", param_hint="--prompt")

    def generate() -> Any:
        return model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)

    expected, original = generate(), model.config._attn_implementation
    is_real = torch.nn.functional.pad(
        inputs["attention_mask"], (0, expected.shape[1] - inputs["input_ids"].shape[1]), value=1
    )
    expected_loss, expected_gradient = training_step(model, expected, is_real)
    model.set_attn_implementation(NAME)
    if model.config._attn_implementation != NAME:
        raise click.ClickException(f"{name} does not use Transformers' attention interface")
    try:
        tokens, (loss, gradient) = generate(), training_step(model, expected, is_real)
    except (UnsupportedError, WarpForthError) as error:
        raise click.ClickException(str(error)) from None
    print(*tokenizer.batch_decode(tokens, skip_special_tokens=True), sep="\n")
    if not tokens.equal(expected):
        raise click.ClickException(f"{original} gave other tokens: {tokenizer.batch_decode(expected)}")
    print(f"The tokens are the same as with {original}.", file=sys.stderr)
    difference = float((gradient - expected_gradient).norm() / expected_gradient.norm())
    report = f"the loss is {loss:.6f} against {expected_loss:.6f}, and the gradients differ by {difference:.1e}"
    if not difference <= _MOST_DIFFERENCE:
        raise click.ClickException(f"{original} gave another training step: {report}")
    print(f"A training step on that text is the same too: {report}.", file=sys.stderr)


if __name__ == "__main__":
    main()

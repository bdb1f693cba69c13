"""Swaps a Transformers model's attention for `warpforth.ops.attention`, and shows that the tokens stay the same.

    python examples/pytorch/transformers_attention.py --prompt "The capital of France is"

In a program of your own, call `register()`, and load the model with `attn_implementation="warpforth"`.
"""

import sys
from collections.abc import Iterator
from typing import Any

import click
import torch
import transformers
from transformers.masking_utils import sdpa_mask

from warpforth import WarpForthError, ops

NAME = "warpforth"
# The options that `attention` applies, that the mask already expresses, or that are meant for other layers.
# Any other option that is set, such as `dropout`, `softcap` or `position_bias`, would change the result.
SUPPORTED_OPTIONS = {"scaling", "is_causal", "sliding_window", "position_ids", "cache_position"}
SUPPORTED_OPTIONS |= {"use_cache", "return_dict", "output_hidden_states", "output_router_logits", "num_items_in_batch"}


class UnsupportedError(ValueError):
    """The model needs something that `ops.attention` does not do."""


def register() -> None:
    """Makes `attn_implementation="warpforth"` available to Transformers."""
    transformers.AttentionInterface.register(NAME, attention)
    # Without this, Transformers would pass no mask at all, and padding would be attended to.
    transformers.AttentionMaskInterface.register(NAME, sdpa_mask)


def attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attention_mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """Attention for Transformers, from `[batch, heads, tokens, features]` to `[batch, tokens, heads, features]`."""
    for option, setting in options.items():
        if option not in SUPPORTED_OPTIONS and (isinstance(setting, torch.Tensor) or setting):
            raise UnsupportedError(f"the model asks for `{option}`, which WarpForth's attention does not have")
    if attention_mask is None and key.shape[2] > (options.get("sliding_window") or key.shape[2]):
        raise UnsupportedError("the model has a sliding window, but passed no mask that shows it")
    if (causal := options.get("is_causal")) is None:
        causal = getattr(module, "is_causal", True)
    attended = _operator(query, key, value, attention_mask, causal, options.get("scaling"))
    return attended.transpose(1, 2).contiguous(), None


def _attend(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor | None, causal: bool, scale: float | None
) -> torch.Tensor:
    options: dict[str, Any] = {"scale": scale, "device": q.device}
    if mask is None:
        # With no mask, several queries are the first of their sequence, and further keys are a static cache's padding.
        is_prefill = causal and q.shape[2] > 1
        return ops.attention(q, k, v, causal=is_prefill, kv_len=q.shape[2] if is_prefill else None, **options)
    attended = q.new_empty(q.shape)
    masks = _as_booleans(mask).cpu().expand(q.shape[0], 1, q.shape[2], k.shape[2])[:, 0]
    is_shared = bool((masks == masks[:1]).all())
    for index, visible in enumerate(masks[:1] if is_shared else masks):
        batch = slice(None) if is_shared else slice(index, index + 1)
        for rows, is_causal in _unmasked_runs(visible):
            seen = visible[rows.stop - 1].nonzero()[:, 0]
            is_prefix = bool(visible[rows.stop - 1, : len(seen)].all())
            keys, values = (each[batch] if is_prefix else each[batch, :, seen] for each in (k, v))
            attended[batch, :, rows] = ops.attention(
                q[batch, :, rows], keys, values, causal=is_causal, kv_len=len(seen), **options
            )
    return attended


# As a custom operator, `_attend` is opaque to torch.compile, which can then trace the model around it.
_operator = torch.library.custom_op(
    "warpforth_example::attention", _attend, mutates_args=(), tags=[torch.Tag.cudagraph_unsafe]
)
_operator.register_fake(lambda q, *others: q.new_empty(q.shape))


def _as_booleans(mask: torch.Tensor) -> torch.Tensor:
    if mask.ndim != 4 or mask.shape[1] != 1:
        raise UnsupportedError(f"the mask has the shape {tuple(mask.shape)}, and not [batch, 1, queries, keys]")
    if mask.dtype == torch.bool:
        return mask
    if not mask.is_floating_point() or not ((mask == 0) | (mask <= torch.finfo(mask.dtype).min)).all():
        raise UnsupportedError("the mask is a bias on the scores, and WarpForth's attention can only hide keys")
    return mask == 0


def _unmasked_runs(visible: torch.Tensor) -> Iterator[tuple[slice, bool]]:
    """Divides a mask's rows into runs that need no mask, given the keys that the run's last row sees.

    Either each row of a run sees one more key than the row before, and after all of that row's, which is causal;
    or they all see the same. Padding makes two runs, and a sliding window one for each row that it has slid to.
    """
    keeps_all = ~(visible[:-1] & ~visible[1:]).any(-1)
    gained = visible.sum(-1).diff()
    last_key = (visible * torch.arange(1, visible.shape[1] + 1, dtype=torch.int32)).amax(-1)
    is_causal = (keeps_all & (gained == 1) & (last_key.diff() > 0)).tolist()
    is_same = (keeps_all & (gained == 0)).tolist()
    start = 0
    while start < len(visible):
        steps = is_causal if start < len(is_causal) and is_causal[start] else is_same
        last = next((row for row in range(start, len(steps)) if not steps[row]), len(steps))
        yield slice(start, last + 1), steps is is_causal
        start = last + 1


@click.command(help="Generates greedily with PyTorch's attention and with WarpForth's. Fails if the tokens differ.")
@click.option("--model", "name", default="HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True, help="Or a folder.")
@click.option("--prompt", "prompts", multiple=True, default=["The capital of France is"], help="Repeat it for a batch.")
@click.option("--max-tokens", type=click.IntRange(1), default=20, show_default=True)
@click.option("--cpu", is_flag=True, help="Stay on the CPU even if PyTorch sees a GPU.")
def main(name: str, prompts: tuple[str, ...], max_tokens: int, cpu: bool) -> None:
    try:
        "".join(prompts).encode()
    except UnicodeError:
        raise click.BadParameter("it is not valid UTF-8", param_hint="--prompt") from None
    register()
    device = "cuda" if not cpu and torch.cuda.is_available() else "cpu"
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
        # In f32, rounding is too slight to change the likeliest token, as it can in bf16.
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device)
    except (OSError, ValueError) as error:
        raise click.ClickException(f"cannot load {name}: {error}") from None
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = tokenizer(list(prompts), padding=True, return_tensors="pt").to(device)
    if not inputs["attention_mask"].any(-1).all():
        raise click.BadParameter("it has no tokens", param_hint="--prompt")

    def generate() -> Any:
        return model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False).tolist()

    expected, original = generate(), model.config._attn_implementation
    model.set_attn_implementation(NAME)
    if model.config._attn_implementation != NAME:
        raise click.ClickException(f"{name} does not use Transformers' attention interface")
    try:
        tokens = generate()
    except (UnsupportedError, WarpForthError) as error:
        raise click.ClickException(str(error)) from None
    print(*tokenizer.batch_decode(tokens, skip_special_tokens=True), sep="\n")
    if tokens != expected:
        raise click.ClickException(f"{original} gave other tokens: {tokenizer.batch_decode(expected)}")
    print(f"The tokens are the same as with {original}.", file=sys.stderr)


if __name__ == "__main__":
    main()

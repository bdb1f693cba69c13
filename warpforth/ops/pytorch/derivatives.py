"""The backward pass of each op that has one, and what it needs saved."""

from typing import Any

from warpforth.ops.pytorch import products
from warpforth.ops.pytorch.saved_call import Derivative, SavedCall


def _residual_add(call: SavedCall, gradient: Any) -> dict[str, Any]:
    return {"a": gradient, "b": gradient}


DERIVATIVES = {
    "residual_add": Derivative(_residual_add, {"a": (), "b": ()}),
    "matmul": Derivative(products.matmul_gradients, {"a": ("b",), "b": ("a",)}, refuses=("epilogue",)),
    "linear": Derivative(products.linear_gradients, {"x": ("weight",), "weight": ("x",), "bias": ()}),
}

"""Element types, between PyTorch's objects and the plans'."""

from typing import Any

import torch

from warpforth.dtypes import DType

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


def torch_type(dtype: DType | str) -> Any:
    return getattr(torch, dtype.numpy_name if isinstance(dtype, DType) else dtype)

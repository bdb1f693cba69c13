"""The owner of the namespace `torch.ops.warpforth`."""

import torch

LIBRARY = torch.library.Library("warpforth", "DEF")

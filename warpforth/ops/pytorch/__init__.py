"""The ops on PyTorch's tensors: autograd, autocast, and an operator for each in `torch.ops.warpforth`.

The first call of an op on a tensor imports this. Importing it registers the operators.
"""

from warpforth.ops.definition import DEFINED
from warpforth.ops.pytorch import operators

for _name in DEFINED:
    operators.register(_name)

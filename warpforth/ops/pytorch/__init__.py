"""The ops on PyTorch's tensors: autograd, autocast, and an operator for each in `torch.ops.warpforth`.

An op's first call imports this, if the caller has imported PyTorch. Importing it registers the operators.
"""

from warpforth.ops.definition import DEFINED
from warpforth.ops.pytorch import operators

for _name in DEFINED:
    operators.register(_name)

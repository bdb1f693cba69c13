"""Kernels that are written in WarpForth, each behind a function that checks its arguments and launches it."""

from warpforth.ops.attending import attention
from warpforth.ops.channelwise import batch_norm
from warpforth.ops.convolution import conv2d
from warpforth.ops.fourier import fft
from warpforth.ops.fusion import elementwise
from warpforth.ops.lookup import embedding
from warpforth.ops.operation import sanitized
from warpforth.ops.pairwise import residual_add, swiglu
from warpforth.ops.products import matmul
from warpforth.ops.projections import linear, quantized_matvec
from warpforth.ops.reduction import reduce
from warpforth.ops.rotary import rope
from warpforth.ops.rowwise import layer_norm, rmsnorm, softmax
from warpforth.ops.sparse import spmv

__all__ = [
    "attention",
    "batch_norm",
    "conv2d",
    "elementwise",
    "embedding",
    "fft",
    "layer_norm",
    "linear",
    "matmul",
    "quantized_matvec",
    "reduce",
    "residual_add",
    "rmsnorm",
    "rope",
    "sanitized",
    "softmax",
    "spmv",
    "swiglu",
]

"""The kernel library: a folder for each family of ops, whose plans `executor` runs. See docs/ops.md."""

from warpforth.ops.convolution.conv2d import conv2d
from warpforth.ops.executor import sanitized
from warpforth.ops.flash_attention.attention import attention, attention_packed
from warpforth.ops.fourier.fft import fft
from warpforth.ops.gather.embedding import embedding
from warpforth.ops.gemm.matmul import matmul
from warpforth.ops.gemv.linear import linear
from warpforth.ops.gemv.quantized_matvec import quantized_matvec
from warpforth.ops.losses.cross_entropy import cross_entropy
from warpforth.ops.normalization.batch_norm import batch_norm
from warpforth.ops.normalization.last_axis import layer_norm, rmsnorm, softmax
from warpforth.ops.pointwise.binary import residual_add, swiglu
from warpforth.ops.pointwise.elementwise import elementwise
from warpforth.ops.reductions.reduce import reduce
from warpforth.ops.rotary.rope import rope
from warpforth.ops.scans.cumsum import cumsum
from warpforth.ops.sorting.sort import argsort, sort
from warpforth.ops.sparse.spmv import spmv

__all__ = [
    "argsort",
    "attention",
    "attention_packed",
    "batch_norm",
    "conv2d",
    "cross_entropy",
    "cumsum",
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
    "sort",
    "spmv",
    "swiglu",
]

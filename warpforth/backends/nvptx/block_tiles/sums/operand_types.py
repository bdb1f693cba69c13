"""How the tensor cores' instructions name the types of a product."""

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.ir.block_tiles import PanelView, Product

_NAMES = {dtypes.I8: "s8", dtypes.F8E4M3: "e4m3", dtypes.F8E5M2: "e5m2"}
_PTX_FOR_MORE_BYTES = 84  # which gave `mma.sync` the 8-bit floats, and let `wgmma` mix the 8-bit integers


def dtypes_of(product: Product) -> tuple[DType, DType]:
    left = product.left.panel.dtype if isinstance(product.left, PanelView) else product.left.dtype
    return left, product.right.panel.dtype


def of(product: Product) -> str:
    """The sum's type and the two operands', such as `f32.f16.f16`."""
    left, right = (_NAMES.get(each, each.name) for each in dtypes_of(product))
    return f"{'f32' if product.right.panel.dtype.is_float else 's32'}.{left}.{right}"


def ptx_version(product: Product, *, is_wgmma: bool) -> int:
    """The version that has the instruction for these types, or 0 if that is as old as the architecture."""
    types = set(dtypes_of(product))
    is_newer = types == set(dtypes.BYTES) if is_wgmma else types <= set(dtypes.F8_TYPES)
    return _PTX_FOR_MORE_BYTES if is_newer else 0

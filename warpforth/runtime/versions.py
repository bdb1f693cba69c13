"""Refuses an llvmlite that is too old. Installers honour the bound, but a checkout or a later downgrade does not."""

from warpforth.errors import ToolError

OLDEST_LLVMLITE = "0.48"
# Earlier ones abort the process on `cp.async`, and drop a kernel's launch bounds.
_OLDEST_LLVM = 22


def require_llvm() -> None:
    import llvmlite
    from llvmlite.binding import llvm_version_info

    if (found := llvm_version_info[0]) < _OLDEST_LLVM:
        raise ToolError(
            f"llvmlite {llvmlite.__version__} has LLVM {found}, and {_OLDEST_LLVM} is the oldest that works: "
            f"run `pip install 'llvmlite>={OLDEST_LLVMLITE}'`"
        )

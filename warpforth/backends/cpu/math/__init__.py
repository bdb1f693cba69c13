"""Floating-point work that LLVM does not supply: transcendental functions, 16-bit floats and the rounding mode."""

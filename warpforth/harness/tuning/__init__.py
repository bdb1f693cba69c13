"""`warpforth.autotune`: a sweep on copies of a call's own arguments, whose winner is remembered."""

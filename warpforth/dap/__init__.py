"""Translates the debugger to the Debug Adapter Protocol."""

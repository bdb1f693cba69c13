"""Inputs that a kernel reads more than an element at a time."""

from collections.abc import Collection

from warpforth.dtypes import DType
from warpforth.ops import allocation
from warpforth.ops.operation import Operation, size_of
from warpforth.runtime.arrays import ArrayRecord


def aligned_input(
    operation: Operation,
    name: str,
    value: object,
    types: Collection[DType | str],
    ranks: Collection[int],
    alignment: int | None = None,
) -> ArrayRecord:
    """One that does not start at a multiple of `alignment` bytes, by default its element's size, is copied."""
    record = operation.input(name, value, types, ranks)
    alignment = alignment or size_of(record.dtype)
    if not record.length or not record.address % alignment:
        return record
    if (copy := allocation.contiguous(value)) is None:
        raise operation.error(name, f"does not start at a multiple of {alignment} bytes")
    return operation.input(name, copy, types, ranks)

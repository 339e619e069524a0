"""The pass that puts each temporary's buffer on the stack or on the heap."""

from collections.abc import Iterable
from dataclasses import replace
from math import prod

from ..ir.program import Program
from ..tree.naming import fresh_name
from .generate import taken_names
from .storage import STACK_BYTES
from .syntax import (
    Allocate,
    Block,
    Braces,
    Buffer,
    Declare,
    Item,
    Positions,
    Release,
    opened,
    runs,
    shared_positions,
    with_blocks,
    with_items,
)

_ASSUMED_BITS = 64  # of a number whose type the format does not give


def with_allocations(program: Program, block: Block) -> Block:
    """Replace each `Declare` by a scope that allocates its buffers first, and releases them last."""

    def allocated(item: Item) -> Item:
        item = with_blocks(item, lambda inside: with_allocations(program, inside))
        if not isinstance(item, Declare):
            return item
        before, after = allocations(program, item.buffers, shared_positions(item.body))
        accesses = (a for run in runs(item.body) if run.statement for a in run.statement.accesses or ())
        read = {access.array for access in accesses if not access.writes}
        before = tuple(replace(each, is_unread=each.buffer.array not in read) for each in before)
        return Braces((*before, *opened(item.body), *after))

    return with_items(block, allocated)


def allocations(
    program: Program, buffers: Iterable[Buffer], positions: Positions
) -> tuple[tuple[Allocate, ...], Block]:
    """What has to come before the code that uses these buffers, and what after it."""
    before = tuple(_allocation(program, buffer, positions) for buffer in buffers)
    after = tuple(
        Release(each.raw_pointer or each.buffer.array, positions) for each in before if each.on_heap
    )
    return before, after


def is_on_heap(program: Program, buffer: Buffer) -> bool:
    """Only a small number of numbers go on the stack. The size of anything else can depend on the flags."""
    array = program.arrays[buffer.array]
    fixed = [size for size in buffer.sizes if isinstance(size, int)]
    if len(fixed) < len(buffer.sizes) or array.inner_sizes or array.value_type.kind == "aggregate":
        return bool(buffer.sizes)
    return prod(fixed) * max(array.value_type.bits, _ASSUMED_BITS) > 8 * STACK_BYTES


def _allocation(program: Program, buffer: Buffer, positions: Positions) -> Allocate:
    if not is_on_heap(program, buffer):
        return Allocate(buffer, positions)
    if program.arrays[buffer.array].value_type.kind != "aggregate":
        return Allocate(buffer, positions, on_heap=True)
    # malloc aligns for numbers and pointers. A vector or a struct can need more.
    return Allocate(buffer, positions, True, fresh_name(f"{buffer.array}_raw", taken_names(program)))

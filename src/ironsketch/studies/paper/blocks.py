"""Projecting the same dense rows through many small sketches."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ironsketch.jit import kernel
from ironsketch.sgd.workspace import aligned_zeros

BLOCK = 64


class ColumnBlocks(NamedTuple):
    """Blocks of 64 rows, transposed, without the columns that are empty in a block."""

    row_count: int
    starts: np.ndarray  # by block, into the other two
    columns: np.ndarray
    values: np.ndarray


def column_blocks(X: np.ndarray) -> ColumnBlocks:
    blocks = -(-len(X) // BLOCK)
    room = blocks * X.shape[1]
    packed = ColumnBlocks(
        len(X),
        np.zeros(blocks + 1, np.int64),
        np.empty(room, np.uint32),
        aligned_zeros((room, BLOCK), X.dtype),
    )
    _transpose(X, packed)
    return packed._replace(columns=packed.columns[: packed.starts[-1]], values=packed.values[: packed.starts[-1]])


def project(blocks: ColumnBlocks, cells: np.ndarray, entries: np.ndarray, size: int) -> np.ndarray:
    """`X @ R.T` for several R at once, so that each block is read from memory once.

    Column i of sketch j's R has `entries[j, :, i]` in the rows `cells[j, :, i]`.
    """
    dtype = blocks.values.dtype
    projected, sums = (
        np.empty((len(cells), blocks.row_count, size), dtype),
        aligned_zeros((size, BLOCK), dtype),
    )
    _project(
        blocks,
        np.ascontiguousarray(cells.swapaxes(1, 2)),
        np.ascontiguousarray(entries.swapaxes(1, 2), dtype),
        sums,
        projected,
    )
    return projected


@intrinsic
def _add_block(_: Any, target: Any, factor: Any, source: Any) -> Any:
    """`target += factor * source` on 64 lanes. As a loop this is three times slower, from its overlap checks."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = ir.VectorType(arguments[1].type, BLOCK)
        into, start = (
            builder.bitcast(
                context.make_array(signature.args[at])(context, builder, arguments[at]).data, lanes.as_pointer()
            )
            for at in (0, 2)
        )
        first = builder.insert_element(lanes(None), arguments[1], ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))
        added = builder.fmul(factors, builder.load(start, align=4), flags=["contract"])
        builder.store(builder.fadd(builder.load(into, align=4), added, flags=["contract"]), into, align=4)

    return types.void(target, factor, source), emit


@kernel()
def _transpose(X: np.ndarray, packed: ColumnBlocks) -> None:
    kept = 0
    for block in range(len(packed.starts) - 1):
        for column in range(X.shape[1]):
            is_empty = True
            for lane in range(BLOCK):
                value = X[block * BLOCK + lane, column] if block * BLOCK + lane < len(X) else 0
                packed.values[kept, lane] = value
                is_empty &= value == 0
            packed.columns[kept] = column
            kept += not is_empty
        packed.starts[block + 1] = kept


@kernel()
def _project(
    blocks: ColumnBlocks, cells: np.ndarray, entries: np.ndarray, sums: np.ndarray, projected: np.ndarray
) -> None:
    for block in range(len(blocks.starts) - 1):
        for sketch in range(len(cells)):
            for cell in range(len(sums)):
                for lane in range(sums.shape[1]):
                    sums[cell, lane] = 0
            for at in range(np.uint64(blocks.starts[block]), np.uint64(blocks.starts[block + 1])):
                column = blocks.columns[at]
                for row in range(np.uint64(cells.shape[2])):
                    _add_block(sums[cells[sketch, column, row]], entries[sketch, column, row], blocks.values[at])
            for lane in range(np.uint64(min(BLOCK, blocks.row_count - block * BLOCK))):
                out = projected[sketch, np.uint64(block * BLOCK) + lane]
                for cell in range(np.uint64(len(sums))):
                    out[cell] = sums[cell, lane]

"""Every trick that speaks to the processor, so that the other files can be plain loops.

Each does what its first line says, only faster, and tests/trees/test_machine.py holds it to a
plain twin. No statistics happens here: to change how a tree is grown, skip this file.
"""

from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mtum.compiled import helper
from mtum.typing import Array

# A histogram's cell holds count, weight and total, padded to the width of one vector instruction.
CELL = 4
_intrinsic: Any = intrinsic


@helper
def log2(x: float) -> float:
    """``np.log2(x)`` to 11 digits.

    A call to the C library stops a loop from being vectorised, and arithmetic does not. The
    float's bits give x = m 2^e with m near 1, and log m is a short series in (m - 1) / (m + 1).
    """
    root_half, two_over_ln2 = 0x3FE6A09E667F3BCD, 2.8853900817779268
    bits = np.float64(x).view(np.int64)
    exponent = (bits - root_half) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    q = z * z
    series = 1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11 + q / 13)))))
    return exponent + two_over_ln2 * z * series


@helper
def uniform(state: Array) -> float:
    """A random number in [0, 1), from the SplitMix64 generator.

    Its whole state is one integer, so each tree owns a stream, whichever thread grows it.
    """
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


def make_bits(n_rows: int, n_columns: int) -> Array:
    """A table of False, packed 64 to a word so that a whole tree's splits stay in the cache."""
    return np.zeros((n_rows, -(-n_columns // 64)), dtype=np.uint64)


@helper
def set_bit(table: Array, row: int, column: int, value: int) -> None:
    """``table[row, column] |= value``."""
    table[row, column >> 6] |= np.uint64(value) << np.uint64(column & 63)


@helper
def get_bit(table: Array, row: int, column: int) -> np.uint64:
    """``table[row, column]`` as 0 or 1. Adding it, in place of an ``if``, spares a bad guess."""
    at = np.uint64(column)
    return (table[row, at >> np.uint64(6)] >> (at & np.uint64(63))) & np.uint64(1)


def unpack_bits(words: Array, n_columns: int) -> Array:
    """One row of such a table, as booleans."""
    at = np.arange(n_columns, dtype=np.uint64)
    return (words[at // 64] >> at % 64) % 2 == 1


def make_cells(*shape: int) -> Array:
    """``np.empty((*shape, CELL))``, placed so that no cell straddles two cache lines."""
    size = prod(shape) * CELL
    room = np.empty(size + CELL)
    start = -room.ctypes.data // room.itemsize % CELL
    return room[start : start + size].reshape(*shape, CELL)


@_intrinsic
def add_to_cell(typing: Any, cells: Any, at: Any, count: Any, weight: Any, total: Any) -> Any:
    """``cells.flat[at : at + 3] += count, weight, total``.

    Numba would make three additions. This writes the one vector addition in LLVM's own language.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), CELL)
        addend = ir.Constant(vector, [0.0] * CELL)
        for lane, value in enumerate(args[2:]):
            addend = builder.insert_element(addend, value, ir.IntType(32)(lane))
        data = context.make_array(cells)(context, builder, args[0]).data
        cell = builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())
        builder.store(builder.fadd(builder.load(cell, align=8), addend), cell, align=8)

    return types.void(cells, types.int64, types.float64, types.float64, types.float64), emit


@_intrinsic
def prefetch(typing: Any, values: Any, at: Any) -> Any:
    """Nothing, as far as results go.

    It starts loading ``values.flat[at]`` into the cache, so that a later read need not wait.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(values)(context, builder, args[0]).data, [args[1]])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level, as data.
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(values, types.int64), emit

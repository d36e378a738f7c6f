"""A sparse matrix times a few vectors, where they are far larger than the processor's caches."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import scipy.sparse as sp
from numba.extending import intrinsic

from tokenwalk.lanes import Lanes

_LOOK_AHEAD = 24
_NUMBERS_PER_LINE = 8


def prefetching_product(matrix: sp.csr_array, columns: int) -> Callable[[np.ndarray], np.ndarray]:
    """`matrix @ vectors`, for C-contiguous vectors. Each product overwrites the one before."""
    kernel, out = _kernel(columns), np.empty((matrix.shape[0], columns))

    def multiply(vectors: np.ndarray) -> np.ndarray:
        kernel(matrix.indptr, matrix.indices, matrix.data, vectors, out)
        return out

    return multiply


@cache
def _kernel(columns: int) -> Any:
    @numba.njit(nogil=True, _nrt=False, no_cfunc_wrapper=True)
    def kernel(first: np.ndarray, heads: np.ndarray, weights: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
        last = np.uint64(len(heads) - 1)
        for row in range(len(out)):
            for column in range(columns):
                out[row, column] = 0
            for entry in range(np.uint64(first[row]), np.uint64(first[row + 1])):
                # Nearly every neighbour's row misses the cache, so ask for it long before it is needed.
                coming = heads[min(entry + np.uint64(_LOOK_AHEAD), last)] * columns
                for column in range(0, columns, _NUMBERS_PER_LINE):
                    _prefetch(vectors, coming + column)
                _prefetch(vectors, coming + columns - 1)
                head, weight = np.uint64(heads[entry]), weights[entry]
                for column in range(columns):
                    out[row, column] += weight * vectors[head, column]

    return kernel


@intrinsic
def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        Lanes(builder).prefetch(address)
        return context.get_dummy_value()

    return numba.none(array, numba.intp), generate

"""Sparse solves: iterate where that converges quickly, factorize where the factors stay sparse."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order
from scipy.sparse.linalg import splu

TOLERANCE = 1e-10

_SMALL = 1_000
_NARROW = 3_000
_FACTORIZABLE = 20_000
_QUICK_ITERATIONS = 100
_PATIENT_ITERATIONS = 20_000
_COLUMNS = 16
_REFINEMENTS = 20

Inverse = Callable[[np.ndarray], np.ndarray]


class Solver:
    """Solves `matrix` x = b, which may be singular. A subclass knows the null space, and gives the two methods."""

    def __init__(self, matrix: sp.csr_array) -> None:
        self.matrix = matrix
        self._direct = matrix.shape[0] <= _SMALL

    def _iterate(self, right: np.ndarray, iterations: int) -> np.ndarray | None:
        """A solution whose true residual is within the tolerance, or None."""
        raise NotImplementedError

    def _factorize(self) -> Inverse:
        raise NotImplementedError

    def _residual(self, solution: np.ndarray, right: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def solve(self, right: np.ndarray) -> np.ndarray | None:
        """One solution for each column, or None unless all of them converged."""
        solution = np.empty_like(right)
        for start in range(0, right.shape[1], _COLUMNS):
            columns = slice(start, start + _COLUMNS)
            part = self._solve_few(np.ascontiguousarray(right[:, columns]))
            if part is None:
                return None
            solution[:, columns] = part
        return solution

    def _solve_few(self, right: np.ndarray) -> np.ndarray | None:
        if not self._direct:
            solution = self._iterate(right, _QUICK_ITERATIONS)
            if solution is None and not self._narrow:
                solution = self._iterate(right, _PATIENT_ITERATIONS)
            if solution is not None or not (self._narrow or len(right) <= _FACTORIZABLE):
                return solution
            self._direct = True
        return self._refine(right)

    def _refine(self, right: np.ndarray) -> np.ndarray | None:
        """Solve, then solve for the residual until the correction, which measures the error, is negligible."""
        if self._inverse is None:
            return None
        solution = self._inverse(right)
        for _ in range(_REFINEMENTS):
            correction = self._inverse(self._residual(solution, right))
            solution += correction
            if (abs(correction).max(axis=0) <= 100 * TOLERANCE * abs(solution).max(axis=0)).all():
                return solution
        return None

    @cached_property
    def _inverse(self) -> Inverse | None:
        try:
            return self._factorize()
        except (RuntimeError, MemoryError):  # singular to working precision, or too much fill
            return None

    @cached_property
    def _narrow(self) -> bool:
        """Whether few nodes cut the graph: it is nearly a tree, or every level of a breadth-first search is small."""
        size = self.matrix.shape[0]
        pattern = abs(self.matrix) + abs(self.matrix.T)
        if (pattern.nnz - size) // 2 - size <= _NARROW:
            return True
        order, parents = breadth_first_order(pattern, 0)
        # While the search is at a node, its queue holds the nodes found but not yet expanded.
        found = np.cumsum(np.bincount(parents[order[1:]], minlength=size)[order])
        return bool((found - np.arange(len(order))).max() <= _NARROW)


def factorize(matrix: sp.sparray, symmetric: bool) -> Inverse:
    columns = sp.csc_array(matrix)
    # Minimum degree gives the least fill, but takes time quadratic in the largest degree.
    if symmetric and np.diff(columns.indptr).max() <= _NARROW:
        return splu(columns, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    return splu(columns, "COLAMD").solve


def column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)


def quotient(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Zero where the denominator is, as it is for a column that has converged exactly."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)

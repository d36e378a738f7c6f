"""Any finite Markov chain, on agents or on a larger space of states."""

import numpy as np
import scipy.sparse as sp

from tokenwalk.chains.base import Chain
from tokenwalk.chains.solver import TOLERANCE, Inverse, Solver, column_products, factorize, quotient


class PinnedSystem(Solver):
    """A consistent system whose null vectors are each fixed by setting one of the `pins` to zero."""

    def __init__(self, matrix: sp.sparray, pins: np.ndarray) -> None:
        super().__init__(sp.csr_array(matrix))
        self._pins = pins

    def _factorize(self) -> Inverse:
        pinned = np.bincount(self._pins, minlength=self.matrix.shape[0]).astype(float)
        return factorize(self.matrix + sp.diags_array(pinned), symmetric=False)

    def _residual(self, solution: np.ndarray, right: np.ndarray) -> np.ndarray:
        # Extended precision, where the processor has it, lets refinement see past the rounding of a large solution.
        return (right - self.matrix @ solution.astype(np.longdouble)).astype(np.float64)

    def _iterate(self, right: np.ndarray, iterations: int) -> np.ndarray | None:
        """BiCGSTAB on all columns together. It needs no pins, which would only slow it down."""
        scale = 1 / np.where(self.matrix.diagonal() > 0, self.matrix.diagonal(), 1)
        matrix, right = sp.diags_array(scale) @ self.matrix, scale[:, None] * right
        solution, residual, direction = np.zeros_like(right), right.copy(), right.copy()
        shadow = np.random.default_rng(0).standard_normal(right.shape)
        overlap = column_products(shadow, residual)
        goal = TOLERANCE**2 * column_products(right, right)
        with np.errstate(all="ignore"):  # a breakdown fails the test below
            for _ in range(iterations):
                active = column_products(residual, residual) > goal
                if not active.any():
                    break
                image = matrix @ direction
                length = quotient(overlap * active, column_products(shadow, image))
                residual -= length * image
                smoothed = matrix @ residual
                damping = quotient(column_products(smoothed, residual) * active, column_products(smoothed, smoothed))
                solution += length * direction + damping * residual
                residual -= damping * smoothed
                previous, overlap = overlap, column_products(shadow, residual)
                direction = residual + quotient(overlap * length, previous * damping) * (direction - damping * image)
            residual = right - matrix @ solution
            return solution if (column_products(residual, residual) <= 100**2 * goal).all() else None


class StateChain(Chain):
    """A chain without transient states. `classes` numbers each state's closed class; all give the agents one law.

    `transitions` may have further rows after those of the states. They take no time, and hold averages that many
    states share.
    """

    def __init__(self, transitions: sp.csr_array, state_law: np.ndarray, agents: np.ndarray, classes: np.ndarray):
        super().__init__(np.bincount(agents, state_law))
        self._transitions, self._state_law, self._agents, self._classes = transitions, state_law, agents, classes
        self.exact_zero = transitions.nnz == transitions.shape[0]  # no choice is ever made: it goes round and round

    def _accumulate(self, centred: np.ndarray, discount: float) -> np.ndarray | None:
        states = len(self._agents)
        right = np.zeros((self._transitions.shape[0], centred.shape[1]))
        right[:states] = centred[self._agents]
        solution = self._cached(discount, self._system).solve(right)
        if solution is None:
            return None
        solution = solution[:states]
        solution -= self._mean_by(self._classes, solution)[self._classes]
        return self._mean_by(self._agents, solution)

    def _mean_by(self, groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        shares = self._state_law / np.bincount(groups, self._state_law)[groups]
        return sp.csr_array((shares, (groups, np.arange(len(groups))))) @ values

    def _system(self, discount: float) -> PinnedSystem:
        size = self._transitions.shape[0]
        discounts = np.where(np.arange(size) < len(self._agents), discount, 1.0)
        likeliest_first = np.argsort(-self._state_law)
        pins = likeliest_first[np.unique(self._classes[likeliest_first], return_index=True)[1]]
        matrix = sp.eye_array(size) - sp.diags_array(discounts) @ self._transitions
        return PinnedSystem(matrix, pins if discount == 1 else pins[:0])

"""Any finite Markov chain, on agents or on a larger space of states."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy.sparse as sp

from tokenwalk.walks.chains.base import Chain
from tokenwalk.walks.chains.factors import Inverse, factorize
from tokenwalk.walks.chains.solver import TOLERANCE, Solver, column_products, quotient

# Past this many steps of memory, the rounding of the transitions themselves moves a solution by over 1%.
_LONGEST_MEMORY = 5e13


class PinnedSystem(Solver):
    """A consistent system whose null vectors are each fixed by setting one of the `pins` to zero.

    Its operator is `direct` less the product of any `factors`. That product is never formed: the matrix that is
    factorized has further unknowns for what passes from each factor to the one before.
    """

    def __init__(self, direct: sp.sparray, pins: np.ndarray, factors: Sequence[sp.csr_array] = ()) -> None:
        self._direct_part, self._pins, self._factors = sp.csr_array(direct), pins, factors
        blocks: list[list[sp.sparray | None]] = [[None] * max(len(factors), 1) for _ in range(max(len(factors), 1))]
        for row, factor in enumerate(factors):
            blocks[row][row], blocks[row][(row + 1) % len(factors)] = sp.eye_array(factor.shape[0]), -factor
        blocks[0][0] = self._direct_part
        super().__init__(sp.block_array(blocks, format="csr"))

    def _apply(self, vectors: np.ndarray) -> np.ndarray:
        image = self._direct_part @ vectors
        if self._factors:
            image -= reduce(lambda passed, factor: factor @ passed, reversed(self._factors), vectors)
        return image

    def _factorize(self) -> Inverse:
        size = self.matrix.shape[0]
        pinned = np.bincount(self._pins, minlength=size).astype(float)
        inverse = factorize(self.matrix + sp.diags_array(pinned), symmetric=False)
        return lambda right: inverse(np.pad(right, ((0, size - len(right)), (0, 0))))[: len(right)]

    def _residual(self, solution: np.ndarray, right: np.ndarray) -> np.ndarray:
        # Extended precision, where the processor has it, lets refinement see past the rounding of a large solution.
        return (right - self._apply(solution.astype(np.longdouble))).astype(np.float64)

    def _iterate(self, right: np.ndarray, iterations: int) -> np.ndarray | None:
        """BiCGSTAB on all columns together. It needs no pins, which would only slow it down."""
        diagonal = self._direct_part.diagonal()[:, None]
        scale = 1 / np.where(diagonal > 0, diagonal, 1)
        right = scale * right
        solution, residual, direction = np.zeros_like(right), right.copy(), right.copy()
        shadow = np.random.default_rng(0).standard_normal(right.shape)
        overlap = column_products(shadow, residual)
        goal = TOLERANCE**2 * column_products(right, right)
        with np.errstate(all="ignore"):  # a breakdown fails the test below
            for _ in range(iterations):
                active = column_products(residual, residual) > goal
                if not active.any():
                    break
                image = scale * self._apply(direction)
                length = quotient(overlap * active, column_products(shadow, image))
                residual -= length * image
                smoothed = scale * self._apply(residual)
                damping = quotient(column_products(smoothed, residual) * active, column_products(smoothed, smoothed))
                solution += length * direction + damping * residual
                residual -= damping * smoothed
                previous, overlap = overlap, column_products(shadow, residual)
                direction = residual + quotient(overlap * length, previous * damping) * (direction - damping * image)
            residual = right - scale * self._apply(solution)
            return solution if (column_products(residual, residual) <= 100**2 * goal).all() else None


class StateChain(Chain):
    """A chain without transient states. `classes` numbers each state's closed class; all give the agents one law.

    The transition matrix is `transitions` plus the product of any `factors`, which may be too large to form.
    """

    def __init__(
        self,
        transitions: sp.csr_array,
        state_law: np.ndarray,
        agents: np.ndarray,
        classes: np.ndarray,
        factors: Sequence[sp.csr_array] = (),
    ) -> None:
        super().__init__(np.bincount(agents, state_law))
        self._transitions, self._factors = transitions, factors
        self._state_law, self._agents, self._classes = state_law, agents, classes
        # A walk that never chooses goes round.
        self.exact_zero = self.repeats = not factors and transitions.nnz == len(agents)
        self.one_round = int(np.lcm.reduce(np.bincount(classes))) * self.exact_zero

    def backwards(self) -> Chain:
        if self._factors:
            return self
        flows = sp.diags_array(1 / self._state_law) @ self._transitions.T @ sp.diags_array(self._state_law)
        return StateChain(sp.csr_array(flows), self._state_law, self._agents, self._classes)

    def _accumulate(self, centred: np.ndarray, discount: float) -> np.ndarray | None:
        solution = self._cached(discount, self._system).solve(centred[self._agents])
        if solution is None or (abs(solution).max(axis=0) > _LONGEST_MEMORY * abs(centred).max(axis=0)).any():
            return None
        solution -= self._mean_by(self._classes, solution)[self._classes]
        return self._mean_by(self._agents, solution)

    def _mean_by(self, groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        shares = self._state_law / np.bincount(groups, self._state_law)[groups]
        return sp.csr_array((shares, (groups, np.arange(len(groups))))) @ values

    def _system(self, discount: float) -> PinnedSystem:
        pins = largest_of_each(self._state_law, self._classes) if discount == 1 else np.empty(0, int)
        factors = [discount * factor for factor in self._factors[:1]] + list(self._factors[1:])
        return PinnedSystem(sp.eye_array(len(self._agents)) - discount * self._transitions, pins, factors)


def largest_of_each(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each class, the state at which `values` is largest."""
    descending = np.argsort(-values)
    return descending[np.unique(classes[descending], return_index=True)[1]]

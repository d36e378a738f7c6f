"""The closed classes and the stationary law of a stochastic matrix."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from tokenwalk.chains.general import PinnedSystem, largest_of_each
from tokenwalk.errors import InputError

_ROUNDING = 1e-12
_BALANCE = 1e-7


def closed_classes(transitions: sp.csr_array) -> np.ndarray:
    """For each state, the number of its closed class, or −1 if it is transient."""
    count, components = connected_components(transitions, connection="strong")
    leaving, entering = np.repeat(components, np.diff(transitions.indptr)), components[transitions.indices]
    closed = np.bincount(leaving[leaving != entering], minlength=count) == 0
    return np.where(closed, np.cumsum(closed) - 1, -1)[components]


def reversible_law(transitions: sp.csr_array) -> np.ndarray | None:
    """The law with which an irreducible chain is in detailed balance, if there is one."""
    backward = sp.csr_array(transitions.T)
    if not (np.array_equal(transitions.indptr, backward.indptr) and (transitions.indices == backward.indices).all()):
        return None
    tails = np.repeat(np.arange(transitions.shape[0]), np.diff(transitions.indptr))
    log_ratios = np.log(backward.data / transitions.data)  # of the law at the tail to the law at the head
    ancestors = breadth_first_order(transitions, 0)[1]
    to_parent = transitions.indices == ancestors[tails]
    log_law = np.zeros(len(ancestors))
    log_law[tails[to_parent]] = log_ratios[to_parent]
    ancestors[0] = 0
    while ancestors.any():  # sums up the tree, twice as far each time
        log_law, ancestors = log_law + log_law[ancestors], ancestors[ancestors]
    if abs(log_law[tails] - log_law[transitions.indices] - log_ratios).max() > _ROUNDING * (1 + np.ptp(log_law)):
        return None
    law = np.exp(log_law - log_law.max())
    return law / law.sum()


def stationary_law(transitions: sp.csr_array, classes: np.ndarray) -> np.ndarray:
    """A stationary law of a chain without transient states. Each closed class weighs in proportion to its size."""
    size = len(classes)
    inflow = transitions.sum(axis=0)
    if abs(inflow - 1).max() <= _ROUNDING:
        return np.full(size, 1 / size)
    for law in _candidate_laws(transitions, classes, inflow):
        law *= (np.bincount(classes) / np.bincount(classes, law))[classes] / size
        if (law > 0).all() and (abs(law @ transitions - law) <= _BALANCE * law).all():
            return law
    raise InputError(
        "The stationary law of this transition matrix could not be found accurately: some states are almost never "
        "reached, or almost never left. Raise its smallest probabilities."
    )


def _candidate_laws(transitions: sp.csr_array, classes: np.ndarray, inflow: np.ndarray) -> Iterator[np.ndarray]:
    balance = sp.eye_array(len(classes)) - transitions.T
    # Any solution of (I − Pᵀ) x = Pᵀ1 − 1 makes 1 + x stationary, and iteration finds one quickly.
    excess = PinnedSystem(balance, largest_of_each(inflow, classes)).solve((inflow - 1)[:, None])
    if excess is not None:
        yield 1 + excess[:, 0]
    # A tiny probability is lost in 1 + x. Feeding the likeliest state of each class finds it without cancellation.
    pins = largest_of_each(inflow if excess is None else abs(1 + excess[:, 0]), classes)
    source = np.bincount(pins, minlength=len(classes)).astype(float)
    fed = PinnedSystem(balance + sp.diags_array(source), pins[:0]).solve(source[:, None])
    if fed is not None:
        yield fed[:, 0]

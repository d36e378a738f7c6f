"""The linear error under a walk that deals its visits in rounds, and so is not stationary.

Summed by parts, the error needs only the counts of visits, whose surplus is bounded, and their mean over each block.
"""

from typing import NamedTuple

import numpy as np

from tokenwalk.theory.descent import Descent
from tokenwalk.theory.memory import Memory
from tokenwalk.walks.chains.shortened import ShortenedWalks
from tokenwalk.walks.movers.descriptions import Mover

_WAYPOINTS = 12
_MOST_FORGOTTEN = 0.35


class Rounds(NamedTuple):
    """The moments at each end. For each simulated walk, its `last` error and how that `swings` within a round."""

    means: np.ndarray
    covariances: np.ndarray
    last: np.ndarray
    swings: np.ndarray


def in_rounds(descent: Descent, memory: Memory, mover: Mover, stationary: np.ndarray) -> Rounds | None:
    """None for other walks, and where rounds are too long to simulate."""
    propagator, noise = descent.propagator, memory.noise
    chain, lengths, roots = noise.chain, np.diff(propagator.ends), propagator.roots
    if not chain.exact_zero:
        return None
    walks = ShortenedWalks(chain, mover, lengths, 1 / (1 - memory.poles.max()), len(noise.varying))
    if not walks.affordable:
        return None
    # The noise is that along the noise-free path, between a few of its points.
    way = -np.cumsum(np.linalg.norm(np.diff(descent.errors[::-1], axis=0, prepend=descent.errors[-1:]), axis=1))[::-1]
    marks = np.unique(np.searchsorted(way, way[0] * np.linspace(1, 0, _WAYPOINTS) ** 2))
    blend = np.array([np.interp(way, way[marks], one) for one in np.eye(len(marks))]).T
    values = np.array([propagator.split_rows(noise.away(error))[..., 0].T for error in descent.errors[marks]])
    values -= (values @ chain.law)[..., None]
    # Half the rows are zero for most rules.
    used = np.flatnonzero(values.any(axis=(0, 2, 3)))
    values, covariances = np.ascontiguousarray(values[:, used]), stationary.copy()
    within = propagator.white(propagator.split(noise.within_visits))

    def summed(end: int, counts: np.ndarray) -> np.ndarray:
        sums = np.zeros((*covariances.shape[1:3], walks.trials))
        near = sum(blend[end, mark] * values[mark] for mark in np.flatnonzero(blend[end]))
        sums[:, used] = (near @ counts.T).swapaxes(0, 1)
        return roots[end] * sums

    means, carried, before = 0 * descent.means, np.zeros(1), np.zeros(1)
    rates = np.abs(np.einsum("sii->si", propagator.jacobian))[..., None]
    half_a_round_ago = max(1, np.abs(propagator.total - propagator.ends - chain.one_round / 2).argmin())
    for end, (counts, mean) in enumerate(walks.counts(noise.seed), start=1):
        carried, before = propagator.factors[end - 1] @ (carried + summed(end - 1, mean - before)), mean
        errors = carried + summed(end, counts - mean)
        if end == half_a_round_ago:
            earlier = errors
        # What a block forgets leaves no trace at the last step, but would need finer counts at that block's end.
        slow = min(lengths[end - 1] - 1, chain.one_round or np.inf) * rates * roots[end] ** 2 < _MOST_FORGOTTEN
        means[end] = errors.mean(axis=2, keepdims=True) * slow
        errors = errors - means[end]
        np.copyto(covariances[end], errors @ errors.mT / walks.trials + within[end], where=slow & slow.mT)
    swings = (errors + means[-1] - earlier) / 3**0.5
    return Rounds(means, covariances, *(np.moveaxis(one, 2, 0)[..., None] for one in (errors, swings)))

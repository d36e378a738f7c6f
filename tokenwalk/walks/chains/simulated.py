"""Covariances of walks with memory, estimated by simulation."""

import copy
import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from tokenwalk.walks.chains.base import REPLICATES, Chain, Covariance
from tokenwalk.walks.movers.descriptions import Mover, StepMover, TableMover

_AGREEMENT = 4  # standard errors

_RUN_LENGTHS = (2**12, 2**14, 2**16, 2**18)
_WINDOWS_PER_RUN = (64, 16, 4, 1)
_TRIALS = 1024
_MEMORY_SWEEPS = 16

_DISCOUNTED_WINDOWS = 24
_MOST_STEPS = 2 * 10**8
_WARM_UP_WINDOWS = 4
_WARM_UP_STEPS = 2**15

_LAGS = np.unique(np.rint(2 ** np.arange(0, 14.5, 0.5)).astype(int))
_BOUNDED_TRIALS, _STRETCHES, _STRETCHED_CELLS = 64, (8, 128), 2**11
# A variance that grows by less over the last lengths is level. Otherwise much longer sums are unknown.
_LEVEL, _UNSEEN = 1.15, 1 / 8


class SimulatedChain(Chain):
    """`exact_zero` declares that each agent's count of visits stays within a bounded distance of its share."""

    def __init__(self, mover: Mover, exact_zero: bool = False, one_round: int = 0, repeats: bool = False) -> None:
        super().__init__(np.bincount(mover.agents, mover.law) if isinstance(mover, TableMover) else mover.law)
        self._mover = mover
        self._memory_size = mover.memory.size if isinstance(mover, StepMover) else 0
        self.exact_zero, self.one_round, self.repeats = exact_zero, one_round, repeats
        self.estimated = not exact_zero
        self._seed = 0

    def seeded(self, seed: int) -> Chain:
        twin = copy.copy(self)
        twin._seed = seed
        return twin

    def _covariance(self, centred: np.ndarray, discount: float) -> Covariance:
        if discount == 1:
            return self._long_run(centred)
        return self._bounded(centred, discount) if self.exact_zero else self._discounted(centred, discount)

    def _bounded(self, centred: np.ndarray, discount: float) -> Covariance:
        """U(λ) is 1 − λ times the variance of a sum over a geometric number of steps, which here stops growing.

        So one set of sums serves every discount: their variance is interpolated between their lengths.
        """
        if self._memory_size <= _LAGS[-1]:
            key = hash((self._seed, centred.tobytes()))
            sums = self._cached(key, lambda _: self._stretches(centred))
            early, late = (_by_trial(sums[which]).mean() for which in (-5, -1))
            if late <= _LEVEL * early or 1 - discount >= _UNSEEN / _LAGS[-1]:
                lengths = np.arange(1, _LAGS[-1])
                chances = np.append((1 - discount) * discount ** (lengths - 1), discount ** lengths[-1])
                shares = [chances @ np.interp(np.append(lengths, _LAGS[-1]), _LAGS, one) for one in np.eye(len(_LAGS))]
                scales = np.sqrt((1 - discount) * len(_LAGS) * np.array(shares))
                return _second_moment(np.concatenate(scales[:, None, None, None] * sums))
        return Covariance(None, note="This walk takes too long to even out its visits on this graph. See the estimate.")

    def _stretches(self, values: np.ndarray) -> np.ndarray:
        """Sums over stretches of the settled walk, as [length, stretch, trial, column]."""
        from tokenwalk.native.streams import trial_keys
        from tokenwalk.walks.movers.visits import visited  # imports LLVM

        keys, random = trial_keys(_BOUNDED_TRIALS, self._seed), np.random.default_rng(self._seed)
        count, sums = int(np.clip(_STRETCHED_CELLS // values.shape[1], *_STRETCHES)), []
        for walk in visited(self._mover, 3 * _LAGS[-1], keys, _WARM_UP_STEPS + 4 * self._memory_size):
            # Lengths vary a little, so that they do not fall in step with a walk that goes round.
            lengths = np.rint(np.append(0, _LAGS)[:, None] * random.uniform(0.85, 1.15, count)).astype(int)
            cuts, places = np.unique(
                lengths + random.integers(len(walk) - lengths.max(), size=count), return_inverse=True
            )
            pieces = sp.csr_array((np.ones(cuts[-1]), walk[: cuts[-1]], np.append(0, cuts)), (len(cuts), len(values)))
            totals = np.cumsum(pieces @ values, axis=0)[places.reshape(lengths.shape)]
            sums.append(totals[1:] - totals[0])
        return np.stack(sums, axis=2)

    def _long_run(self, centred: np.ndarray) -> Covariance:
        """Batch means. If the memory fades, they depend neither on the window nor on the length of the run."""
        lengths = [length for length in _RUN_LENGTHS if length >= _MEMORY_SWEEPS * self._memory_size]
        if len(lengths) < 2:
            note = (
                f"This walk remembers {self._memory_size:,} numbers, too many to see by simulation whether they fade."
            )
            return Covariance(None, note=f"{note} Try it on a smaller graph.")
        finest = _WINDOWS_PER_RUN[0]
        runs = (
            _Run(self._sums(centred, _TRIALS, finest, length // finest), centred, self.law, length)
            for length in lengths
        )
        for shorter, longer in pairwise(runs):
            if longer.level and not _differ(shorter.variances[1], longer.variances[1]):
                return replace(_second_moment(longer.batch_means[1]), window=longer.length / _WINDOWS_PER_RUN[1])
            if shorter.falls and longer.falls and longer.length >= _RUN_LENGTHS[-2]:
                break
        return Covariance(None, note=longer.complaint())

    def _discounted(self, centred: np.ndarray, discount: float) -> Covariance:
        """The filter y ← λ y + f has stationary covariance U(λ) / (1 − λ²)."""
        length = math.ceil(1 / (1 - discount))
        windows, skip = _WARM_UP_WINDOWS + _DISCOUNTED_WINDOWS, _WARM_UP_STEPS + 4 * self._memory_size
        if _TRIALS * (skip + windows * length) > _MOST_STEPS:
            note = f"This walk's covariance over {length:,} steps would take too long to simulate on this graph."
            return Covariance(None, note=note)
        filtered = self._sums(centred, _TRIALS, windows, length, discount, skip)
        for window in range(1, windows):
            filtered[window] += discount**length * filtered[window - 1]
        return _second_moment(filtered[_WARM_UP_WINDOWS:] * math.sqrt(1 - discount**2))

    def _sums(
        self, values: np.ndarray, trials: int, windows: int, length: int, discount: float = 1.0, skip: int = 0
    ) -> np.ndarray:
        from tokenwalk.native.streams import trial_keys
        from tokenwalk.walks.movers.visits import window_sums  # imports LLVM

        keys = trial_keys(trials, self._seed ^ length)
        return window_sums(self._mover, values, keys, windows, length, discount, skip)


class _Run:
    """Trials of one length, cut into windows of each size, the shortest first."""

    def __init__(self, sums: np.ndarray, centred: np.ndarray, law: np.ndarray, length: int) -> None:
        self.length = length
        self.batch_means = [
            sums.reshape(count, -1, *sums.shape[1:]).sum(axis=1) / math.sqrt(length / count)
            for count in _WINDOWS_PER_RUN
        ]
        # In units of independent sampling, so that a column of small numbers counts as much as any other.
        spread = np.sqrt(law @ centred**2 * centred.shape[1])
        self.variances = [_by_trial(means / np.where(spread > 0, spread, 1)) for means in self.batch_means]
        self.level = not any(_differ(self.variances[1], other) for other in self.variances)
        self.falls = not self.level and self.variances[-1].mean() < self.variances[1].mean()

    def complaint(self) -> str:
        figures = ", ".join(
            f"{variance.mean():.3g} over {self.length // count:,}"
            for count, variance in zip(_WINDOWS_PER_RUN, self.variances)
        )
        cause = (
            "Its memory does not fade: it makes up for its past, so its limit depends on the step sizes or is zero."
            if self.falls
            else "Its memory does not fade within these runs, or law() is not its stationary law: run check_sampler."
        )
        return (
            "The walk's sampling variance does not settle. As a multiple of that of independent draws it is "
            f"{figures} steps. {cause} Rely on the estimate."
        )


def _by_trial(samples: np.ndarray) -> np.ndarray:
    """Mean squares of samples[window, trial, column]. Only trials are independent, so error bars come from them."""
    return np.einsum("wtc,wtc->t", samples, samples) / len(samples)


def standard_error(by_trial: np.ndarray) -> float:
    return float(by_trial.std(ddof=1) / math.sqrt(len(by_trial)))


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    return abs(one.mean() - other.mean()) > _AGREEMENT * standard_error(one - other)


def _second_moment(samples: np.ndarray) -> Covariance:
    groups = (group.reshape(-1, samples.shape[2]) for group in np.split(samples, REPLICATES, axis=1))
    replicates = [group.T @ group / len(group) for group in groups]
    note = "The sampling covariance is estimated by simulation."
    return Covariance(np.mean(replicates, axis=0), standard_error(_by_trial(samples)), note, replicates=replicates)

"""Covariances of walks with memory, estimated by simulation from fixed seeds."""

import math

import numpy as np

from tokenwalk.chains.base import Chain, Covariance
from tokenwalk.walking.movers import StepMover

_STEP_BUDGET = 10**8
_QUICK_STEPS = 2 * 10**6
_DISCOUNTED_TRIALS = 16
_WARM_UP_WINDOWS = 4
_WARM_UP_SWEEPS = 4


class SimulatedChain(Chain):
    """`exact_zero` declares that each agent's count of visits stays within a bounded distance of its share."""

    def __init__(self, mover: StepMover, exact_zero: bool = False) -> None:
        super().__init__(mover.law)
        self._mover = mover
        self.exact_zero = exact_zero
        self.estimated = not exact_zero

    def _covariance(self, centred: np.ndarray, discount: float) -> Covariance:
        return self._discounted(centred, discount)

    def _discounted(self, centred: np.ndarray, discount: float) -> Covariance:
        """The filter y ← λ y + f has stationary covariance U(λ) / (1 − λ²)."""
        from tokenwalk.walking.visits import trial_keys, window_sums  # imports Numba

        length = math.ceil(1 / (1 - discount))
        windows = int(np.clip(_QUICK_STEPS // (_DISCOUNTED_TRIALS * length), 8, 256))
        skip = _WARM_UP_SWEEPS * self._mover.memory.size
        if _DISCOUNTED_TRIALS * (skip + (_WARM_UP_WINDOWS + windows) * length) > _STEP_BUDGET:
            note = f"This walk's covariance over {length:,} steps would take too long to simulate on this graph."
            return Covariance(None, note=note)
        keys = trial_keys(_DISCOUNTED_TRIALS, seed=0)
        filtered = window_sums(self._mover, centred, keys, _WARM_UP_WINDOWS + windows, length, discount, skip)
        for window in range(1, len(filtered)):
            filtered[window] += discount**length * filtered[window - 1]
        return _second_moment(filtered[_WARM_UP_WINDOWS:] * math.sqrt(1 - discount**2))


def _second_moment(samples: np.ndarray) -> Covariance:
    """Of samples[window, trial, column]. Only trials are independent, so the error bar comes from them."""
    by_trial = np.einsum("wtc,wtc->t", samples, samples) / len(samples)
    flat = samples.reshape(-1, samples.shape[2])
    stderr = float(by_trial.std(ddof=1) / math.sqrt(len(by_trial)))
    return Covariance(flat.T @ flat / len(flat), stderr, "The sampling covariance is estimated by simulation.")

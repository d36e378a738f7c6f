"""A walk that stays for several steps at each visit."""

import copy
from dataclasses import replace

import numpy as np

from tokenwalk.walks.chains.base import Chain, Covariance

# Below this discount a visit, rounding would swamp the next visit's term, and those after it are negligible.
_LEAST_DISCOUNT = 1e-6


class HeldChain(Chain):
    """Each agent of the chain of `visits`, `steps` times over, seen from a random step of a visit.

    With τ steps a visit, a lag of q τ + r steps spans q visits with chance 1 − r / τ, and else q + 1. So every sum
    over steps at discount λ follows from the sum over visits at λ^τ, and at λ = 1 the covariance is τ times theirs.
    """

    def __init__(self, visits: Chain, steps: int, start: int | None = None) -> None:
        super().__init__(visits.law)
        self._visits, self._steps, self.start = visits, steps, start
        self.hold, self.exact_zero, self.estimated = steps * visits.hold, visits.exact_zero, visits.estimated
        self.feedback = visits.feedback and visits.feedback.held(steps)
        self.period, self.one_round = steps * visits.period, steps * visits.one_round
        self.repeats, self.afresh = visits.repeats, visits.afresh

    def seeded(self, seed: int) -> Chain:
        twin = copy.copy(self)
        twin._visits = self._visits.seeded(seed)
        return twin

    def backwards(self) -> Chain:
        return HeldChain(self._visits.backwards(), self._steps)

    def _weights(self, discount: float) -> tuple[float, float, float]:
        """The discount of a visit, and what multiplies the present visit's term and the sum of the later ones."""
        lags = np.arange(self._steps)
        powers, crossing = discount**lags, lags / self._steps
        by_visit, present = max(discount**self._steps, _LEAST_DISCOUNT), float(powers @ (1 - crossing))
        return by_visit, present, (present * discount**self._steps + float(powers @ crossing)) / by_visit

    def _accumulate(self, centred: np.ndarray, discount: float) -> np.ndarray | None:
        by_visit, present, later = self._weights(discount)
        accumulated = self._visits.accumulate(centred, by_visit)
        return None if accumulated is None else present * centred + later * (accumulated - centred)

    def _covariance(self, centred: np.ndarray, discount: float) -> Covariance:
        by_visit, present, later = self._weights(discount)
        along = self._visits.covariance(centred, by_visit)
        if along.matrix is None:
            return along
        variance = centred.T @ (self.law[:, None] * centred)
        # In the long run the two cancel, and a zero must stay zero.
        rest = 0 if discount == 1 else (2 * present - 1 - later) * variance
        return replace(
            along,
            matrix=later * along.matrix + rest,
            stderr=along.stderr and later * along.stderr,
            sensitivity=self._steps**2 * (along.sensitivity + np.trace(variance) / 3),
            replicates=[later * replicate + rest for replicate in along.replicates],
            window=self._steps * along.window,
            sums=None,
        )

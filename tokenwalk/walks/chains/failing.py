"""A walk whose hops sometimes fail."""

import copy
from dataclasses import replace

import numpy as np

from tokenwalk.walks.chains.base import Chain, Covariance


class FailingChain(Chain):
    """At each step the chain of `successes` advances with chance 1 − f, and otherwise stays as it is, memory and all.

    In k steps it advances a binomial number of times. So a sum over steps at discount λ is the sum over successes at
    λ (1 − f) / (1 − λ f), over 1 − λ f. At λ = 1 the covariance is (U + f Var) / (1 − f), whatever the chain.
    """

    def __init__(self, successes: Chain, failure: float) -> None:
        super().__init__(successes.law)
        self._successes, self._failure = successes, failure
        self.estimated, self.one_round = successes.estimated, successes.one_round
        self.feedback = successes.feedback and successes.feedback.failing(failure)

    def seeded(self, seed: int) -> Chain:
        twin = copy.copy(self)
        twin._successes = self._successes.seeded(seed)
        return twin

    def backwards(self) -> Chain:
        return FailingChain(self._successes.backwards(), self._failure)

    def _weights(self, discount: float) -> tuple[float, float]:
        """The discount of a success, and the discounted steps until the next."""
        leaving = 1 - discount * self._failure
        return min(discount * (1 - self._failure) / leaving, 1.0), 1 / leaving

    def _accumulate(self, centred: np.ndarray, discount: float) -> np.ndarray | None:
        by_success, stay = self._weights(discount)
        accumulated = self._successes.accumulate(centred, by_success)
        return None if accumulated is None else stay * accumulated

    def _covariance(self, centred: np.ndarray, discount: float) -> Covariance:
        by_success, stay = self._weights(discount)
        along = self._successes.covariance(centred, by_success)
        if along.matrix is None:
            return along
        variance, failure = centred.T @ (self.law[:, None] * centred), self._failure
        repeats = discount * failure * variance
        return replace(
            along,
            matrix=stay * (along.matrix + repeats),
            stderr=along.stderr and stay * along.stderr,
            sensitivity=(along.sensitivity + failure * np.trace(along.matrix + variance)) / (1 - failure) ** 2,
            replicates=[stay * (replicate + repeats) for replicate in along.replicates],
            window=along.window / (1 - failure),
            sums=None,
        )

"""Draws with and without replacement, whose covariances have closed forms."""

import numpy as np

from tokenwalk.walks.chains.base import Chain, Covariance


class IndependentChain(Chain):
    def _accumulate(self, centred: np.ndarray, discount: float) -> np.ndarray:
        return centred


class ShuffledChain(Chain):
    """Epochs that visit every agent once. Two different places of one order have correlation −1 / (N − 1)."""

    exact_zero = True

    def __init__(self, size: int, reshuffles: bool) -> None:
        super().__init__(np.full(size, 1 / size))
        self._reshuffles, self.period = reshuffles, 0 if reshuffles else size
        self.one_round, self.repeats, self.afresh = size, not reshuffles, reshuffles

    def _covariance(self, centred: np.ndarray, discount: float) -> Covariance:
        size = len(self.law)
        lags = np.arange(1, size)
        if self._reshuffles:
            same_epoch = 1 - lags / size
            factor = 2 * same_epoch @ (1 - discount**lags) / (size - 1)
        else:
            factor = (1 - discount**lags) @ (1 - discount ** lags[::-1]) / ((size - 1) * (1 - discount**size))
        return Covariance(factor * centred.T @ centred / size)

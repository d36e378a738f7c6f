"""A walk's memory, as a sum of exponentials: the directions k steps apart have covariance Σ_j A_j pole_j^k."""

import numpy as np

from tokenwalk.theory.noise import VisitNoise
from tokenwalk.theory.propagation import Propagator

_RATIO_OF_RATES = 3.0
_UNFELT, _UNFELT_IF_SIMULATED = 0.003, 0.03


class NoForecast(Exception):
    pass


class Memory:
    """The `amounts` A_j give the true U, whose traces are `levels`, at the `discounts` felt `since` a step.

    `pasts[j]` is pole j's part in the mean of earlier directions, at each `visited` agent of the noise. Unless it is
    `solved` for, it is the multiple of that agent's own directions that has the right covariance with them.
    """

    def __init__(self, noise: VisitNoise, propagator: Propagator, since: int) -> None:
        self.noise, self.propagator = noise, propagator
        self.poles, self.discounts = _choose_poles(noise, propagator, since)
        found, (pasts, solved) = map(noise.covariance, self.discounts), zip(*map(noise.past, self.discounts))
        matrices, replicates = zip(*((one.matrix, one.replicates) for one in found))
        sums = 1 / (1 - np.outer(self.discounts, self.poles))
        fit = np.linalg.inv(2 * sums - 1)
        self.amounts, self.levels = np.tensordot(fit, matrices, 1), np.trace(matrices, axis1=1, axis2=2)
        self.replicates = [
            np.tensordot(fit, [own[which] if own else matrix for own, matrix in zip(replicates, matrices)], 1)
            for which in range(max(map(len, replicates)))
        ]
        self.pasts, self.sums, self.solved = np.tensordot(np.linalg.inv(sums), pasts, 1), pasts[-1], solved[-1]
        self.shares = fit @ self.levels / (self.levels[0] + 1e-300)

    def response(self, amounts: np.ndarray) -> tuple[np.ndarray, ...]:
        """A lone token's linear covariances and echoes, if the memory had these amounts."""
        return self.propagator.covariances(self.propagator.split(amounts), self.poles, self.noise.chain.exact_zero)

    def persistence(self, forgetting: np.ndarray) -> np.ndarray:
        """How many steps are worth one independent visit, to errors that forget these shares of themselves a step."""
        return np.interp(1 - forgetting, self.discounts, (self.levels + 1e-300) / (self.levels[0] + 1e-300))


def _choose_poles(noise: VisitNoise, propagator: Propagator, since: int) -> tuple[np.ndarray, np.ndarray]:
    """A pole at each discount, as far as the memory reaches or the errors feel it, and some where it changes most.

    Slower ones would ripple between the discounts. Where U is zero, what settles is U(λ) / (1 − λ).
    """
    zero, long_run, total = noise.chain.exact_zero, noise.covariance(), propagator.total
    when, rates_of = np.array([[since], [total]]), propagator.linear.rates
    forgets = np.abs(np.hstack([step.at(when) * rates_of[name] for name, step in propagator.steps.items()]))
    slowest, fastest = np.clip([forgets.min(), forgets.max()], 1 / total, 1)
    # Large systems make do without poles that are quicker than they are.
    quickest = fastest * _RATIO_OF_RATES if propagator.is_large and not zero else 1

    def level(rate: float) -> np.ndarray:
        if (covariance := noise.covariance(1 - rate)).matrix is None:
            raise NoForecast(covariance.note)
        return (covariance.matrix - noise.within_visits) / rate if zero else covariance.matrix

    def has_settled(rate: float) -> bool:
        if (own := level(rate)).any() and noise.covariance(1 - rate).stderr:
            return abs(np.trace(own - last)) <= _UNFELT_IF_SIMULATED * np.trace(last)
        return bool(np.linalg.norm(own - last) <= _UNFELT * np.linalg.norm(last))

    ends = [slowest / _RATIO_OF_RATES**2] * zero + [0.0]
    last, rates = level(ends[0]), [1.0]
    if zero or not (fastest * long_run.sensitivity <= _UNFELT * np.trace(last) or has_settled(fastest)):
        while rates[-1] > slowest and not has_settled(rates[-1]):
            rates.append(min(rates[-1] / _RATIO_OF_RATES, quickest))
    levels = np.array([level(rate) for rate in [*rates, ends[0]]])
    steepest = rates[np.linalg.norm(np.diff(levels, axis=0), axis=(1, 2)).argmax()]
    return 1 - np.array([*rates, steepest * 0.5, *[0.7] * zero]), 1 - np.array([*rates, *ends])

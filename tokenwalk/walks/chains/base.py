"""What theory needs to know of a walk: the long-run covariance of a function along it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tokenwalk.walks.chains.centring import centre
from tokenwalk.walks.chains.feedback import VisitFeedback

Cached = TypeVar("Cached")

REPLICATES = 16

_CACHED_DISCOUNTS = 3
_ROUNDING = 1e-13
_UNCONVERGED = (
    "The walk's Poisson equation could not be solved accurately: it mixes too slowly for its size. "
    "Use a smaller or better connected graph, or rely on the estimate."
)


@dataclass(frozen=True, eq=False)
class Covariance:
    """`matrix` is None where there is no answer, and `note` says why. `stderr`, of the trace, is None if exact.

    Lowering the discount by δ moves the trace by at most δ × `sensitivity`. A simulated matrix is the mean of
    independent `replicates`. If it was seen to settle within a `window` of steps, it stands for any longer memory.
    `sums` is what `accumulate` gives, if that was found on the way.
    """

    matrix: np.ndarray | None
    stderr: float | None = None
    note: str | None = None
    sensitivity: float = np.inf
    replicates: Sequence[np.ndarray] = ()
    window: float = np.inf
    sums: np.ndarray | None = None


class Chain:
    """The agents X_0, X_1, ... of a stationary walk. `values` has one row f(i) for each agent.

    A subclass gives `_accumulate`, from which the covariance follows, or else `_covariance`. A run changes agent
    only at multiples of `hold` steps. One that begins at the agent `start` is not stationary at first.

    One that evens out its visits in rounds, which begin at fixed steps, has their length in steps as `one_round`, if
    that is known. Each trial may come to a random order that it `repeats`. If it does so from the first step, that
    length is its `period`. Or each round may be dealt `afresh`, whatever came before.
    """

    exact_zero: bool = False
    estimated: bool = False
    reversible: bool = False
    hold: int = 1
    repeats: bool = False
    afresh: bool = False
    period: int = 0
    one_round: int = 0
    start: int | None = None
    feedback: VisitFeedback | None = None

    def __init__(self, law: np.ndarray) -> None:
        self.law = law
        self._cache: dict[float, Any] = {}

    def covariance(self, values: np.ndarray, discount: float = 1.0) -> Covariance:
        """Σ_k discount^|k| Cov(f(X_0), f(X_k)), over all integers k."""
        centred = self._checked(values, discount)
        if self.exact_zero and discount == 1:
            return Covariance(np.zeros((centred.shape[1],) * 2))
        if discount == 0:
            return Covariance(centred.T @ (self.law[:, None] * centred))
        return self._covariance(centred, discount)

    def seeded(self, seed: int) -> "Chain":
        """This chain, with anything that it simulates drawn from `seed`."""
        return self

    def backwards(self) -> "Chain":
        """The chain in reverse, or itself where that is the same or is not known."""
        return self

    def accumulate(self, values: np.ndarray, discount: float = 1.0) -> np.ndarray | None:
        """Σ_{k ≥ 0} discount^k E[f(X_k) − E f | X_0 = i], or None where no linear system gives it."""
        centred = self._checked(values, discount)
        return self._accumulate(centred, discount) if discount else centred

    def _accumulate(self, centred: np.ndarray, discount: float) -> np.ndarray | None:
        return None

    def _covariance(self, centred: np.ndarray, discount: float) -> Covariance:
        accumulated = self._accumulate(centred, discount)
        if accumulated is None:
            return Covariance(None, note=_UNCONVERGED)
        weighted = self.law[:, None] * centred
        half = weighted.T @ (accumulated - centred / 2)
        matrix = half + half.T
        # A variance that cancels, as on a single edge, must be zero and not a rounding error of either sign.
        varies = np.diag(matrix) > _ROUNDING * np.einsum("ij,ij->j", weighted, centred)
        sensitivity = 2 * self.law @ np.einsum("ij,ij->i", accumulated, accumulated) if self.reversible else np.inf
        return Covariance(matrix * np.outer(varies, varies), sensitivity=sensitivity, sums=accumulated)

    def _checked(self, values: np.ndarray, discount: float) -> np.ndarray:
        values = np.asarray(values, dtype=np.float64)
        if values.ndim != 2 or len(values) != len(self.law) or not np.isfinite(values).all():
            raise ValueError(f"values must be finite, with one row for each of {len(self.law)} agents.")
        if not 0 <= discount <= 1:
            raise ValueError(f"discount must be from 0 to 1, not {discount}.")
        return centre(values, self.law)

    def _cached(self, discount: float, build: Callable[[float], Cached]) -> Cached:
        if discount not in self._cache:
            if len(self._cache) == _CACHED_DISCOUNTS:
                self._cache.popitem()
            self._cache[discount] = build(discount)
        return self._cache[discount]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cache": {}}

"""The functional limit theorem: on its own clock, each rescaled error is an Ornstein-Uhlenbeck process.

A run has not reached that limit, so the paths are predicted by the forecast's moments at the run's own steps.
"""

import numpy as np
from scipy.linalg import expm

from tokenwalk.core.limits import FORECAST_DIMENSION
from tokenwalk.core.schedules import Step
from tokenwalk.theory import stability
from tokenwalk.theory.descent import descend
from tokenwalk.theory.forecast import Forecaster
from tokenwalk.theory.limit import rescaled_drift
from tokenwalk.theory.memory import Memory, NoForecast
from tokenwalk.theory.noise import VisitNoise
from tokenwalk.theory.propagation import Propagator
from tokenwalk.theory.second_order import Expansion
from tokenwalk.theory.tokens import Tokens
from tokenwalk.walks.movers.descriptions import Mover

_LAGS = 25
_RELAXATION_TIMES = 3
_EARLIEST = 0.01
_CROSS_STEPS = 9


class PathTheory:
    """Where to look at the paths, and what they should show. `limits` are the limiting covariances by timescale.

    The `autocovariances` of the slow, fast and auxiliary path are the mean products of its first place in the window
    with each. Where the moments cannot be followed through the run, the predictions are those `at_limit`.
    """

    def __init__(self, forecaster: Forecaster, limits: dict[str, np.ndarray], noise: VisitNoise, mover: Mover) -> None:
        linear, steps, total = forecaster.linear, forecaster.steps, forecaster.total
        self.linear, self.steps, self.limits = linear, steps, limits
        self.drifts = {name: rescaled_drift(linear, name, step) for name, step in steps.items()}
        ends, self.windows = forecaster.propagator.ends, {}
        for name, step in steps.items():
            rate = -np.trace(self.drifts[name] @ limits[name]) / np.trace(limits[name])
            span = min(_RELAXATION_TIMES / rate, step.elapsed(max(1, _EARLIEST * total), total))
            ends, self.windows[name] = _window(ends, step, span)
        self.cross_steps = _nearest(ends[1:], np.log(ends[1:]), np.log(_EARLIEST**1.5 * total), _CROSS_STEPS)
        self.snapshots = np.unique(np.concatenate([*self.windows.values(), self.cross_steps]))
        moments = _moments(forecaster, noise, mover, ends, self.snapshots[0])
        self.at_limit = moments is None
        self.autocovariances: dict[str, np.ndarray] = {}
        for name in steps:
            self.autocovariances |= self._lagged_products(moments, name) if moments else self._lagged_limits(name)
        if "fast" in steps:
            self._crossed = self._cross_products(moments) if moments else self._cross_limits(noise)

    def clock(self, name: str) -> np.ndarray:
        return self.steps[name].elapsed(self.windows[name][0], self.windows[name])

    def cross_covariance(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The slow and the fast direction that end most correlated, and their mean product at `cross_steps`."""
        left, _, right = np.linalg.svd(self._crossed[-1])
        return left[:, 0], right[0], left[:, 0] @ self._crossed @ right[0]

    def _paths_on(self, timescale: str) -> list[str]:
        return ["slow", "auxiliary"] if timescale == "slow" and "fast" in self.steps else [timescale]

    def _lagged_limits(self, timescale: str) -> dict[str, np.ndarray]:
        drift, limit = self.drifts[timescale], self.limits[timescale]
        traces = np.array([np.trace(expm(drift * lag) @ limit) for lag in self.clock(timescale)])
        return dict.fromkeys(self._paths_on(timescale), traces)

    def _lagged_products(self, moments: Expansion, timescale: str) -> dict[str, np.ndarray]:
        window, products = self.windows[timescale], {}
        covariances, means = self._dense(moments, _lagged(moments, window)), self._means(moments, window)
        readings = [self._readings(done) for done in window]
        for name in self._paths_on(timescale):
            later = np.array([reading[name] for reading in readings])
            products[name] = (later @ covariances * later[0]).sum(axis=(1, 2)) + means[name] @ means[name][0]
        return products

    def _cross_limits(self, noise: VisitNoise) -> np.ndarray:
        (slow, fast), long_run = self.linear.blocks.values(), noise.covariance().matrix
        assert long_run is not None
        source = self.linear.jacobian[slow, fast] @ self.limits["fast"] + long_run[slow, fast]
        ratios = self.steps["slow"].at(self.cross_steps) / self.steps["fast"].at(self.cross_steps)
        return np.multiply.outer(np.sqrt(ratios), np.linalg.solve(self.linear.drifts["fast"], -source.T).T)

    def _cross_products(self, moments: Expansion) -> np.ndarray:
        covariances = self._dense(moments, moments.covariances[moments.propagator.ends.searchsorted(self.cross_steps)])
        means, readings = self._means(moments, self.cross_steps), map(self._readings, self.cross_steps)
        products = [reading["slow"] @ own @ reading["fast"].T for reading, own in zip(readings, covariances)]
        return products + means["slow"][:, :, None] * means["fast"][:, None]

    def _dense(self, moments: Expansion, matrices: np.ndarray) -> np.ndarray:
        identity = moments.propagator.split_rows(np.eye(len(self.linear.root)))
        return moments.propagator.join_rows(matrices[:, None] @ identity).mT

    def _means(self, moments: Expansion, updates: np.ndarray) -> dict[str, np.ndarray]:
        errors = moments.propagator.join_rows(moments.means * moments.propagator.roots)
        paths = self.rescaled(errors[None, moments.propagator.ends.searchsorted(updates)], updates)
        return {name: path[0] for name, path in paths.items()}

    def _readings(self, done: int) -> dict[str, np.ndarray]:
        """The matrices that give each path from the rescaled errors, to first order."""
        blocks, roots = self.linear.blocks, np.sqrt(stability.sizes(self.steps, self.linear, done))
        paths = {"slow": np.eye(len(roots))[blocks["slow"]]}
        if "fast" in blocks:
            pull = self.linear.jacobian[blocks["fast"]]
            paths["fast"] = np.linalg.solve(self.linear.drifts["fast"], pull * roots) / roots[-1]
            paths["auxiliary"] = paths["slow"] - roots[0] / roots[-1] * self.linear.coupling @ paths["fast"]
        return paths

    def rescaled(self, errors: np.ndarray, updates: np.ndarray) -> dict[str, np.ndarray]:
        """From errors indexed [trial, update, coordinate]: each path, with the fast one measured from H(slow)."""
        blocks = self.linear.blocks
        sizes = {name: step.at(updates)[:, None] for name, step in self.steps.items()}
        paths = {"slow": errors[..., blocks["slow"]]}
        if "fast" in blocks:
            paths["fast"] = errors[..., blocks["fast"]] - np.stack(
                [self.linear.fast_roots(at) for at in paths["slow"].swapaxes(0, 1)], axis=1
            )
            paths["auxiliary"] = paths["slow"] - sizes["slow"] / sizes["fast"] * (
                paths["fast"] @ self.linear.coupling.T
            )
        return {name: path / np.sqrt(sizes.get(name, sizes["slow"])) for name, path in paths.items()}


@np.errstate(all="ignore")
def _moments(forecaster: Forecaster, noise: VisitNoise, mover: Mover, ends: np.ndarray, since: int) -> Expansion | None:
    linear = forecaster.linear
    if len(linear.root) > FORECAST_DIMENSION:
        return None
    propagator = Propagator(linear, forecaster.steps, forecaster.total, ends.tolist())
    try:
        memory = Memory(noise, propagator, since)
        return Expansion(descend(propagator, linear.roots.errors(forecaster.start)), memory, Tokens(), mover)
    except (NoForecast, FloatingPointError):
        return None


def _window(ends: np.ndarray, step: Step, span: float) -> tuple[np.ndarray, np.ndarray]:
    """Finer `ends`, and those of them that cover about the last `span` of this step's clock evenly.

    Halved blocks stay powers of two. They are shortest where the walk still remembers the window's first step.
    """
    total = ends[-1]
    first = ends[1:][np.abs(step.elapsed(ends[1:], total) - span).argmin()]
    span = step.elapsed(first, total)
    while True:
        low, lengths = ends[:-1], np.diff(ends)
        coarse = (lengths > (low - first) / 2) | (step.elapsed(low.clip(1), ends[1:]) > span / (_LAGS - 1))
        if not (coarse := coarse & (low >= first) & (lengths > 1)).any():
            return ends, _nearest(ends[1:], -step.elapsed(ends[1:], total), -span, _LAGS)
        ends = np.union1d(ends, (low + lengths // 2)[coarse])


def _nearest(updates: np.ndarray, places: np.ndarray, first: float, count: int) -> np.ndarray:
    """The updates nearest to `count` evenly spaced places, from `first` to the last."""
    return np.unique(updates[np.abs(places - np.linspace(first, places[-1], count)[:, None]).argmin(axis=1)])


def _lagged(moments: Expansion, window: np.ndarray) -> np.ndarray:
    """The split covariances of the rescaled error at each step of the window with that at its first."""
    propagator, memory = moments.propagator, moments.memory
    first, *_ = at = propagator.ends.searchsorted(window)
    # The noise that follows is correlated with the first error, for as long as the walk remembers.
    echoes = moments.echoes[first] @ propagator.split(memory.amounts)
    pushes = np.tensordot(memory.poles ** (propagator.ends[first:, None] - window[0]), echoes.mT, 1)
    return propagator.means(moments.covariances[first], pushes / propagator.roots[first:], first)[at - first]

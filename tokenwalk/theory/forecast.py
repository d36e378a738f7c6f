"""The error after a given number of steps, given only where the linear theory is known to hold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenwalk import limits
from tokenwalk.optimizers.base import Projection
from tokenwalk.steps import Step
from tokenwalk.theory.limit import felt_covariance, stationary_covariance
from tokenwalk.theory.linearisation import Linearisation
from tokenwalk.theory.noise import Noise
from tokenwalk.theory.propagation import Moments, Propagator
from tokenwalk.theory.second_order import second_order_effects
from tokenwalk.theory.stability import sizes, stabilising_keys, unstable_stretch

# The share of a forecast that a neglected effect may have.
_TOLERATED = 0.08
_NEGLIGIBLE = 0.002
_LARGEST_MIXING_CORRECTION = 0.3
_NOISE_FREE_STEPS = 4000
_NO_NOISE = 1e-9


@dataclass(frozen=True, eq=False)
class Forecast:
    """`curve` is the rescaled error at `steps`. Along `axis`, the last one is Gaussian with this mean and variance."""

    steps: np.ndarray
    curve: np.ndarray
    axis: np.ndarray
    mean: float
    variance: float


class Forecaster:
    """What the forecasts of all samplers with one mean field share."""

    def __init__(
        self, linear: Linearisation, steps: dict[str, Step], total: int, start: np.ndarray, projection: Projection
    ) -> None:
        self.linear, self.steps, self.total, self.start, self.projection = linear, steps, total, start, projection
        self.propagator = Propagator(linear, steps, total)

    def forecast(
        self, noise: Noise, covariance: np.ndarray, rates: dict[str, np.ndarray], chances: np.ndarray
    ) -> dict[str, Forecast | str]:
        """For each timescale its forecast, or why there is none. `rates` are visits' curvatures, with these `chances`."""
        linear, names = self.linear, list(self.steps)
        felt = {name: felt_covariance(linear, name, covariance) for name in names}
        silent = [
            name
            for name in names
            if np.trace(felt[name]) <= _NO_NOISE * np.trace(felt_covariance(linear, name, noise.single_step))
        ]
        if noise.single_step.any() and len(silent) == len(names):
            return dict.fromkeys(names, _SILENT)
        if self.propagator.size > limits.FORECAST_DIMENSION:
            return dict.fromkeys(
                names,
                f"No forecast: {self.propagator.size:,} coupled coordinates are past its limit of {limits.FORECAST_DIMENSION}.",
            )
        moments = self.propagator.moments(covariance, self._noise_free_errors[0])
        settled = {name: stationary_covariance(linear.drifts[name], felt[name]) for name in names}
        mixing = self._mixing(noise, felt, settled)
        outcomes: dict[str, Forecast | str] = {}
        curves = {name: moments.variance[name] * (mixing[name] or 1.0) + moments.bias[name] for name in names}
        if not all(np.isfinite(curve[-1]) for curve in curves.values()):
            return dict.fromkeys(
                names, f"No forecast: the linearised error overflows. {stabilising_keys(self.steps, rates)}"
            )
        checks: list[Callable[[str], str | None]] = [
            lambda name: _SILENT if name in silent and noise.single_step.any() else None,
            lambda name: None if mixing[name] else _SLOW_MIXING,
            self._early_steps(covariance, moments, rates, chances),
            self._far_start(moments),
            self._second_order(noise, moments, settled),
        ]
        for name, block in linear.blocks.items():
            if reason := next(filter(None, (check(name) for check in checks)), None):
                outcomes[name] = reason
                continue
            last = moments.last_covariance[block, block] * (mixing[name] or 1.0)
            axes = self.propagator.known_axes(last)
            variances = (axes * (last @ axes)).sum(axis=0)
            axis = axes[:, variances.argmax()]
            outcomes[name] = Forecast(
                moments.steps, curves[name], axis, float(axis @ moments.last_mean[block]), float(variances.max())
            )
        return outcomes

    def _mixing(
        self, noise: Noise, felt: dict[str, np.ndarray], settled: dict[str, np.ndarray]
    ) -> dict[str, float | None]:
        """The share of U that each timescale feels, since it forgets old samples before the walk does."""
        shares: dict[str, float | None] = {}
        loss_per_forgetting = np.inf
        for name in reversed(self.steps):
            rates, trace = self.linear.rates[name], np.trace(felt[name])
            forgetting = self.steps[name].at(self.total) * trace / (2 * np.trace(settled[name])) if trace > 0 else 0.0
            shares[name] = 1.0
            if forgetting > 0 and forgetting * loss_per_forgetting > _NEGLIGIBLE:
                discounted = noise.covariance(max(1 - forgetting, 0.0)).matrix
                share = (
                    np.inf
                    if discounted is None
                    else float(np.trace(felt_covariance(self.linear, name, discounted)) / trace)
                )
                # With one rate the discount is exact; with several it stands for them all.
                one_rate = np.ptp(np.abs(rates)) <= 1e-6 * np.abs(rates).max() and self.steps[name].decay < 1
                bound = 1 + (3 if one_rate else 1) * _LARGEST_MIXING_CORRECTION
                shares[name], loss_per_forgetting = (
                    share if 1 / bound <= share <= bound else None,
                    abs(1 - share) / forgetting,
                )
        return shares

    def _early_steps(
        self, covariance: np.ndarray, moments: Moments, rates: dict[str, np.ndarray], chances: np.ndarray
    ) -> Callable[[str], str | None]:
        stretches = [unstable_stretch(step, rates[name], chances, self.total) for name, step in self.steps.items()]
        unstable, projected = max(last for last, _, _ in stretches), self._last_projected(moments)
        if not unstable and not projected:
            return lambda _: None
        later = self.propagator.moments(covariance, self._noise_free_errors[0], max(unstable, projected))
        growth = np.expm1(min(sum(growth for _, _, growth in stretches), 700)) + bool(projected)

        def check(name: str) -> str | None:
            whole, rest = _last(moments, name), _last(later, name)
            if growth * (whole - rest) <= _TOLERATED * whole and unstable < self.total:
                return None
            if projected > unstable:
                return f"No forecast: the projection acts until about step {projected:,}, and the last error remembers it. Widen the region, or run longer."
            return f"No forecast: visits can overshoot until step {unstable:,}, and the last error remembers it. {stabilising_keys(self.steps, rates)}"

        return check

    def _last_projected(self, moments: Moments) -> int:
        last = 0
        for name, block in self.linear.blocks.items():
            if region := getattr(self.projection, name):
                reach = (3 * np.sqrt(moments.variance[name]) + np.sqrt(moments.bias[name])) * np.sqrt(
                    self.steps[name].at(moments.steps)
                )
                last = int(moments.steps[~(reach < region.margin(self.linear.root[block]))].max(initial=last))
        return last

    @cached_property
    def _noise_free_errors(self) -> tuple[np.ndarray, bool]:
        """The true recursion's error without noise, at the blocks' ends until it turns linear; and whether it did."""
        linear, ends = self.linear, self.propagator.ends
        inverse, errors, evaluations = np.linalg.inv(linear.jacobian), [self.start - linear.root], 0
        with np.errstate(all="ignore"):
            for low, high in zip(ends, ends[1:]):
                error = errors[-1]
                direction = linear.field.value(linear.root + error)
                if np.linalg.norm(inverse @ direction - error) <= 0.003 * np.linalg.norm(
                    error
                ) + 1e-12 * np.linalg.norm(linear.root):
                    break
                stiffness = max(
                    step.at(low + 1) * np.abs(linear.rates[name]).max() for name, step in self.steps.items()
                )
                cuts = np.linspace(low, high, 1 + int(min(high - low, np.ceil(3 * stiffness * (high - low)))))
                evaluations += 2 * len(cuts)
                if evaluations > _NOISE_FREE_STEPS or not np.isfinite(error).all():
                    return np.array(errors), False
                for first, last in zip(cuts, cuts[1:]):
                    lumped = (last - first) * sizes(self.steps, linear, (first + 1 + last) / 2)
                    direction = direction if first == low else linear.field.value(linear.root + error)
                    if last - first > 1:  # the slope at the middle of these steps
                        direction = linear.field.value(
                            linear.root + error + lumped * direction * (1 - 1 / (last - first)) / 2
                        )
                    error = error + lumped * direction
                errors.append(error)
        return np.array(errors), True

    @cached_property
    def _linearised_start(self) -> Moments:
        return self.propagator.moments(np.zeros_like(self.linear.jacobian), self._noise_free_errors[0][:1])

    def _far_start(self, moments: Moments) -> Callable[[str], str | None]:
        errors, turned_linear = self._noise_free_errors

        def check(name: str) -> str | None:
            if len(errors) == 1 and turned_linear:
                return None
            true, linearised = moments.bias[name][-1], self._linearised_start.bias[name][-1]
            # Noise changes a nonlinear descent too, by a part of what the nonlinearity itself does.
            doubt = abs(true - linearised) / 2 if turned_linear else max(true, linearised)
            if doubt <= _TOLERATED * _last(moments, name):
                return None
            return "No forecast: the error still remembers its start, far from where the problem is linear. Run longer, take larger steps, or start nearer the root."

        return check

    def _second_order(
        self, noise: Noise, moments: Moments, settled: dict[str, np.ndarray]
    ) -> Callable[[str], str | None]:
        bias, multiplicative = second_order_effects(self.linear, noise, self.steps, self.total, settled)
        bias = bias / np.sqrt(sizes(self.steps, self.linear, self.total))

        def check(name: str) -> str | None:
            block, fastest = self.linear.blocks[name], list(self.steps)[-1]
            effect = bias[block] @ bias[block] + 2 * abs(bias[block] @ moments.last_mean[block])
            if effect > _TOLERATED * _last(moments, name):
                return (
                    f"No forecast: a bias of the order of the {fastest} step would add about {effect / _last(moments, name):.0%} "
                    f"to it. Raise optimizer.{fastest}.power, or lower its scale."
                )
            if multiplicative[name] > _TOLERATED:
                return "No forecast: the errors are still so large that they feed the noise. Run longer, or take smaller steps."
            return None

        return check


def _last(moments: Moments, timescale: str) -> float:
    return moments.variance[timescale][-1] + moments.bias[timescale][-1]


_SILENT = "No forecast: the sampling covariance is zero, which says nothing of how the error decays. See the estimate."
_SLOW_MIXING = "No forecast: the walk's memory is too long beside the iterate's at these step sizes. Run longer, or take smaller steps."

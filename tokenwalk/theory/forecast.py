"""The error after a given number of steps, given only where the linear theory is known to hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenwalk import limits
from tokenwalk.chains.base import Covariance
from tokenwalk.optimizers.base import Projection
from tokenwalk.steps import Step
from tokenwalk.theory.descent import Descent, descend, nonlinearity
from tokenwalk.theory.limit import felt_covariance, stationary_covariance
from tokenwalk.theory.linearisation import Linearisation
from tokenwalk.theory.noise import Noise
from tokenwalk.theory.propagation import Moments, Propagator
from tokenwalk.theory.second_order import SecondOrder
from tokenwalk.theory.stability import VisitRates, sizes

# The share of a forecast that a neglected effect may have.
_TOLERATED = 0.08
_NEGLIGIBLE = 0.015
_NO_NOISE = 1e-9
_LARGEST_MIXING_CORRECTION = {"one rate": 1.9, "several rates": 1.2}
# Noise this many deviations out, which a trial meets with about this chance.
_EXCURSION, _EXCURSION_CHANCE = 3, 0.01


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

    @cached_property
    def propagator(self) -> Propagator:
        return Propagator(self.linear, self.steps, self.total)

    @cached_property
    def descent(self) -> Descent:
        return descend(self.linear, self.steps, self.propagator.ends, self.start - self.linear.root)

    def forecast(self, noise: Noise, covariance: Covariance, visits: VisitRates) -> dict[str, Forecast | str]:
        """For each timescale its forecast, or why there is none."""
        attempt = _Attempt(self, noise, covariance, visits)
        with np.errstate(all="ignore"):
            objections = {name: attempt.objection(name) for name in self.steps}
        return {name: f"No forecast: {why}" if why else attempt.forecast(name) for name, why in objections.items()}


class _Attempt:
    """One sampler's forecast, and each way in which it is known to go wrong."""

    def __init__(self, shared: Forecaster, noise: Noise, covariance: Covariance, visits: VisitRates) -> None:
        assert covariance.matrix is not None
        self.shared, self.noise, self.visits = shared, noise, visits
        self.covariance, self.sensitivity = covariance.matrix, covariance.sensitivity
        self.linear, self.steps, self.total, self.propagator = (
            shared.linear,
            shared.steps,
            shared.total,
            shared.propagator,
        )
        self.felt = {name: felt_covariance(self.linear, name, self.covariance) for name in self.steps}

    @cached_property
    def moments(self) -> Moments:
        return self.propagator.moments(self.covariance, self.shared.descent.errors)

    @cached_property
    def settled(self) -> dict[str, np.ndarray]:
        """Each timescale's stationary covariance, per unit of its step size."""
        return {name: stationary_covariance(self.linear.drifts[name], felt) for name, felt in self.felt.items()}

    def forecast(self, name: str) -> Forecast:
        moments, share = self.moments, self._mixing[name]
        axis, variance = self._main_axis(name)
        mean = float(axis @ moments.last_mean[self.linear.blocks[name]])
        return Forecast(
            moments.steps, share * moments.variance[name] + moments.bias[name], axis, mean, share * variance
        )

    def objection(self, name: str) -> str | None:
        checks = (
            self._silent,
            self._uncertain,
            self._too_large,
            self._overflow,
            self._slow_mixing,
            self._early_steps,
            self._far_start,
            self._second_order,
            self._stray_trials,
        )
        return next(filter(None, (check(name) for check in checks)), None)

    def _main_axis(self, name: str) -> tuple[np.ndarray, float]:
        block = self.linear.blocks[name]
        last = self.moments.last_covariance[block, block]
        axes = self.propagator.known_axes(last)
        variances = (axes * (last @ axes)).sum(axis=0)
        return axes[:, variances.argmax()], float(variances.max())

    def _matters(self, name: str, effect: float) -> bool:
        return not effect <= _TOLERATED * self.moments.last(name)

    def _silent(self, name: str) -> str | None:
        independent = np.trace(felt_covariance(self.linear, name, self.noise.single_step))
        if self.noise.single_step.any() and np.trace(self.felt[name]) <= _NO_NOISE * independent:
            return "the sampling covariance is zero, which says nothing of how the error decays. See the estimate."
        return None

    def _uncertain(self, name: str) -> str | None:
        traces = [np.trace(felt_covariance(self.linear, name, replicate)) for replicate in self.noise.replicates]
        if traces and np.std(traces) / np.sqrt(len(traces)) > _TOLERATED / 2 * np.trace(self.felt[name]):
            return "rare draws carry so much of the noise that its size is uncertain. Lower optimizer.rate or depth."
        return None

    def _too_large(self, _: str) -> str | None:
        if (size := self.propagator.size) > limits.FORECAST_DIMENSION:
            return f"{size:,} coupled coordinates are past its limit of {limits.FORECAST_DIMENSION}."
        return None

    def _overflow(self, _: str) -> str | None:
        if all(np.isfinite(self.moments.last(name)) for name in self.steps):
            return None
        return f"the linearised error overflows. {self.visits.remedy(self.steps)}"

    @cached_property
    def _mixing(self) -> dict[str, float]:
        """The share of U that each timescale feels, since it forgets old samples before the walk does."""
        shares, loss_per_forgetting = dict.fromkeys(self.steps, 1.0), None
        for name in reversed(self.steps):
            if not (trace := np.trace(self.felt[name])) > 0:
                continue
            forgetting = self.steps[name].at(self.total) * trace / (2 * np.trace(self.settled[name]))
            if loss_per_forgetting is None:
                loss_per_forgetting = self.sensitivity / trace
            if forgetting * loss_per_forgetting > _NEGLIGIBLE:
                discounted = self.noise.covariance(max(1 - forgetting, 0.0)).matrix
                shares[name] = (
                    np.inf
                    if discounted is None
                    else float(np.trace(felt_covariance(self.linear, name, discounted)) / trace)
                )
                loss_per_forgetting = abs(1 - shares[name]) / forgetting
        return shares

    def _slow_mixing(self, name: str) -> str | None:
        # With one rate the discount is exact; with several it stands for them all.
        rates = np.abs(self.linear.rates[name])
        exact = np.ptp(rates) <= 1e-6 * rates.max() and self.steps[name].decay < 1
        bound = _LARGEST_MIXING_CORRECTION["one rate" if exact else "several rates"]
        if 1 / bound <= self._mixing[name] <= bound:
            return None
        return (
            "the walk's memory is too long beside the iterate's at these step sizes. Run longer, or take smaller steps."
        )

    @cached_property
    def _rough_start(self) -> tuple[int, int, float, Moments]:
        """The last steps that overshoot and that are projected, what that may multiply errors by, and what follows."""
        stretches = [self.visits.unstable_stretch(name, step, self.total) for name, step in self.steps.items()]
        unstable, projected, moments = max(stretch.last for stretch in stretches), 0, self.moments
        for name, block in self.linear.blocks.items():
            if region := getattr(self.shared.projection, name):
                reach = _EXCURSION * np.sqrt(moments.variance[name]) + np.sqrt(moments.bias[name])
                inside = reach * np.sqrt(self.steps[name].at(moments.steps)) < region.margin(self.linear.root[block])
                projected = int(moments.steps[~inside].max(initial=projected))
        growth = np.expm1(min(sum(stretch.mean_square_growth for stretch in stretches), 700)) + bool(projected)
        if growth:
            moments = self.propagator.moments(
                self.covariance, self.shared.descent.errors, quiet_until=max(unstable, projected)
            )
        return unstable, projected, growth, moments

    def _early_steps(self, name: str) -> str | None:
        unstable, projected, growth, later = self._rough_start
        if not self._matters(name, growth * (self.moments.last(name) - later.last(name))):
            return None
        if projected > unstable:
            return (
                f"the projection acts until about step {projected:,}, and the last error remembers it. Widen the "
                "region, or run longer."
            )
        return (
            f"visits can overshoot until step {unstable:,}, and the last error remembers it. "
            f"{self.visits.remedy(self.steps)}"
        )

    def _doubt(self, name: str, descent: Descent, first: int = 0) -> float:
        """What nonlinearity does to the remains of an error at the end of block `first`."""
        if descent.settled and len(descent.errors) == 1:
            return 0.0
        true, linearised = (
            self.propagator.remains(self.moments, errors, first)[name]
            for errors in (descent.errors, descent.errors[:1])
        )
        if descent.settled:
            return abs(true - linearised)
        stuck = descent.errors[-1][self.linear.blocks[name]]
        return max(true, linearised, stuck @ stuck / self.steps[name].at(self.total))

    def _far_start(self, name: str) -> str | None:
        # The descent is followed, but noise changes it too, by a part of what the nonlinearity itself does.
        if not self._matters(name, self._doubt(name, self.shared.descent) / 2):
            return None
        return (
            "the error still remembers its start, far from where the problem is linear. Run longer, take larger "
            "steps, or start nearer the root."
        )

    @cached_property
    def _excursions(self) -> list[tuple[Descent, int]]:
        """Descents from where the noise can carry the slow iterate when it is at its widest."""
        variances = self.moments.variance["slow"] * self.steps["slow"].at(self.moments.steps)
        widest, (axis, along) = int(variances.argmax()), self._main_axis("slow")
        share = along / max(self.moments.variance["slow"][-1], 1e-300)
        errors = self.linear.embed(np.outer([1, -1], _EXCURSION * np.sqrt(share * variances[widest]) * axis), "slow")
        directions = self.linear.field.values(self.linear.root + errors)
        bent = [
            error
            for error, direction in zip(errors, directions)
            if not nonlinearity(self.linear, error, direction) < 0.5
        ]
        return [
            (descend(self.linear, self.steps, self.propagator.ends[widest + 1 :], error), widest + 1) for error in bent
        ]

    def _stray_trials(self, name: str) -> str | None:
        if self.shared.projection.slow or not any(
            self._matters(name, _EXCURSION_CHANCE * self._doubt(name, *stray)) for stray in self._excursions
        ):
            return None
        return (
            "early noise carries some trials far out, where the problem is not linear, and they are slow to return. "
            "Raise optimizer.slow.offset."
        )

    @cached_property
    def _neglected(self) -> SecondOrder:
        return SecondOrder(self.linear, self.noise, self.steps, self.total, self.settled)

    def _second_order(self, name: str) -> str | None:
        neglected, block, fastest = self._neglected, self.linear.blocks[name], list(self.steps)[-1]
        bias = (neglected.bias / np.sqrt(sizes(self.steps, self.linear, self.total)))[block]
        if self._matters(name, effect := bias @ bias + 2 * abs(bias @ self.moments.last_mean[block])):
            return (
                f"a bias of the order of the {fastest} step could change it by about "
                f"{effect / self.moments.last(name):.0%}. Raise optimizer.{fastest}.power, or lower its scale."
            )
        if max(neglected.added_noise(name), neglected.bending) > _TOLERATED:
            return (
                "the errors are still too large for the rule to be linear in them. Run longer, or take smaller steps."
            )
        return None

"""All that theory says of one case."""

from dataclasses import dataclass, field

import numpy as np

from tokenwalk import limits
from tokenwalk.chains.base import Chain
from tokenwalk.chains.independent import IndependentChain
from tokenwalk.dynamics import Dynamics
from tokenwalk.expressions.rows import OWN_ROWS, linear_in_visits
from tokenwalk.expressions.value import ordered
from tokenwalk.steps import Step
from tokenwalk.theory.forecast import Forecast, Forecaster
from tokenwalk.theory.limit import (
    felt_covariance,
    outside_theorem,
    rescaled_drift,
    stationary_covariance,
    unstable_root,
)
from tokenwalk.theory.linearisation import Linearisation
from tokenwalk.theory.noise import Noise

_BIAS = 1e-7
_SELF_REPELLENT = (
    "No forecast: the walk repels itself from visit counts that settle at rate 1/n, so its memory outlasts the "
    "iterates', and it nears its limit only slowly."
)


@dataclass(frozen=True, eq=False)
class Limit:
    """`stderr`, of the trace, is given where U was estimated. `independent` is the trace for independent visits."""

    matrix: np.ndarray
    stderr: float | None
    independent: float


@dataclass(frozen=True, eq=False)
class Prediction:
    """For each timescale, a limit and a forecast, or the reason why there is none."""

    limits: dict[str, Limit | str]
    forecasts: dict[str, Forecast | str]
    matrices: dict[str, np.ndarray] = field(default_factory=dict)
    note: str | None = None

    @classmethod
    def nothing(cls, timescales: list[str], reason: str, matrices: dict[str, np.ndarray] | None = None) -> "Prediction":
        return cls(dict.fromkeys(timescales, reason), dict.fromkeys(timescales, reason), matrices or {})


def predict(
    dynamics: Dynamics, chain: Chain, forecaster: Forecaster, rates: dict[str, np.ndarray], chances: np.ndarray
) -> Prediction:
    """`rates` are the curvatures of some visits, which have these `chances`."""
    linear, steps, names = forecaster.linear, forecaster.steps, list(forecaster.steps)
    if reason := _out_of_reach(dynamics, linear):
        return Prediction.nothing(names, reason)
    noise = Noise(dynamics, chain, linear.root)
    matrices = {"Q": linear.jacobian, "K": linear.drifts["slow"]}
    if reason := _biased(linear, noise) or unstable_root(linear) or _excluded(forecaster):
        return Prediction.nothing(names, reason, matrices)
    covariance = noise.covariance()
    if covariance.matrix is None:
        return Prediction.nothing(names, str(covariance.note), matrices)

    found: dict[str, Limit | str] = {}
    relative_error = None if covariance.stderr is None else covariance.stderr / max(np.trace(covariance.matrix), 1e-300)
    reason = outside_theorem(linear, steps, isinstance(chain, IndependentChain) and dynamics.transitions is None)
    for name in names:
        found[name] = (
            f"No limit. {reason}"
            if reason
            else _limit(linear, noise, covariance.matrix, name, steps[name], relative_error)
        )
    forecasts: dict[str, Forecast | str] = dict.fromkeys(names, _SELF_REPELLENT)
    if not chain.feedback:
        forecasts = forecaster.forecast(noise, covariance.matrix, rates, chances)
    return Prediction(found, forecasts, matrices | {"U": covariance.matrix}, covariance.note)


def _limit(
    linear: Linearisation, noise: Noise, covariance: np.ndarray, name: str, step: Step, relative_error: float | None
) -> Limit | str:
    drift, feedback = rescaled_drift(linear, name, step), noise.chain.feedback
    matrix = stationary_covariance(drift, felt_covariance(linear, name, covariance))
    if feedback and step.decay == 1:
        along = feedback.slow_limit(linear.felt(noise.whole(noise.values), name), linear.drifts[name], step.scale)
        if along is None:
            return f"No limit: a self-repellent walk's is found for at most {feedback.most_nodes:,} agents."
        matrix = along + stationary_covariance(drift, felt_covariance(linear, name, noise.within_visits[0]))
    independent = np.trace(felt_covariance(linear, name, noise.single_step)) / np.abs(linear.rates[name]).max()
    return Limit(
        matrix, None if relative_error is None else relative_error * float(np.trace(matrix)), float(independent)
    )


def _out_of_reach(dynamics: Dynamics, linear: Linearisation) -> str | None:
    size = len(linear.root)
    if not linear.dense:
        return f"No limit or forecast: they need dense matrices, and {size:,} coordinates are past the limit of {limits.THEORY_DIMENSION:,}."
    if dynamics.agents * size > limits.DENSE_CELLS:
        return f"No limit or forecast: {dynamics.agents:,} agents times {size:,} coordinates are past the limit of {limits.DENSE_CELLS:,}."
    directions = dynamics.rule.directions
    draws = dynamics.draws_rows or any(value.op == "visit" and value.data != OWN_ROWS for value in ordered(directions))
    if draws and not linear_in_visits(directions):
        return "No limit or forecast: the rule is not known to be linear in the gradient, so drawing rows may move its root. Remove batch."
    return None


def _biased(linear: Linearisation, noise: Noise) -> str | None:
    residual = np.linalg.norm(linear.field.value(linear.root))
    if residual <= _BIAS * (
        noise.size + 1e-3 * np.linalg.norm(np.nan_to_num(linear.jacobian)) * (np.linalg.norm(linear.root) + 1e-3)
    ):
        return None
    return (
        "No limit or forecast: this case is biased. Its mean direction is not zero at the objective's root, so its error "
        'does not vanish. With weights = "importance" a rule that is linear in the gradient is unbiased.'
    )


def _excluded(forecaster: Forecaster) -> str | None:
    for name, block in forecaster.linear.blocks.items():
        if (region := getattr(forecaster.projection, name)) and region.margin(forecaster.linear.root[block]) <= 0:
            return f"No limit or forecast: the root is not inside the region of project.{name}. Widen the region."
    return None

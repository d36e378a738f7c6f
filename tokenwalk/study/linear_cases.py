"""Which cases have exact moments, and what those add to a prediction."""

from dataclasses import dataclass, replace

import numpy as np

from tokenwalk.engine.simulation import recorded_steps
from tokenwalk.study.cases import Case, lack_of_theory
from tokenwalk.theory.exact_moments import ExactMoments, exact_moments, largest_stable_step
from tokenwalk.theory.forecast import Forecast
from tokenwalk.theory.limit import are_constant, joint_rates, step_ratios
from tokenwalk.theory.linear_rule import LinearRule, linear_rule
from tokenwalk.theory.prediction import Exact, Prediction


@dataclass(frozen=True, eq=False)
class LinearCase:
    """A linear rule at constant steps. `slowest` is the least rate of its mean drift, on the slow clock."""

    case: Case
    rule: LinearRule
    ratios: np.ndarray
    slowest: float
    largest_stable_step: float

    @property
    def step(self) -> float:
        return self.case.setting.steps["slow"].scale

    @property
    def instability(self) -> str | None:
        if self.step < self.largest_stable_step:
            return None
        # Well inside the bound, since near it rare trials still carry the mean.
        share, keys = self.largest_stable_step / self.step / 4, []
        for name, step in self.case.setting.steps.items():
            smaller = step.model_copy(update={"scale": float(f"{share * step.scale:.2g}")})
            keys += self.case.visits.settings(name, step, smaller)
        which = "slow step, at this ratio of steps," if "fast" in self.case.setting.steps else "step"
        return (
            f"The largest stable {which} for {self.case.label} is {self.largest_stable_step:.4g}, and it takes "
            f"{self.step:.4g}. Its mean squared error grows without bound, through rare trials that a run may not "
            f"meet. Set {' and '.join(keys)}."
        )

    def added_to(self, general: Prediction, moments: ExactMoments | None) -> Prediction:
        """`general` with these moments as its forecasts."""
        linear, steps = self.case.forecaster.linear, self.case.setting.steps
        prediction = replace(general, largest_stable_step=self.largest_stable_step, unstable=bool(self.instability))
        if self.instability:
            return replace(prediction, forecasts=dict.fromkeys(steps, "No forecast: the step is not stable."))
        if moments is None:
            return prediction
        return replace(
            prediction,
            limits={
                name: limit.replace("No limit or forecast", "No limit") if isinstance(limit, str) else limit
                for name, limit in general.limits.items()
            },
            forecasts={name: _forecast(moments, block, steps[name].scale) for name, block in linear.blocks.items()},
            exact={
                name: Exact(float((moments.means[-2, block] ** 2).sum()), float(moments.mse(block)[-1]))
                for name, block in linear.blocks.items()
            },
        )

    def moments(self) -> ExactMoments | None:
        """Of the mean of the tokens, which are independent."""
        if self.instability:
            return None
        case, start = self.case, self.case.forecaster.linear.roots.errors(self.case.algorithm.start)
        sizes, records = self.step * self.ratios, recorded_steps(case.length)
        one = exact_moments(self.rule, sizes, self.step * self.slowest, start, records)
        return one and replace(one, covariances=one.covariances / case.setting.optimizer.tokens)


def linear_cases(cases: list[Case]) -> dict[Case, LinearCase]:
    """Those that are. The largest stable step is sought once for all that differ only in the size of their steps."""
    found, stable = {}, {}
    for case in cases:
        method, steps, linear = case.setting.optimizer, case.setting.steps, case.anchor.own
        if linear is None or not are_constant(steps) or lack_of_theory(case.anchor, method):
            continue
        if method.project.slow or method.project.fast or method.average_every or case.algorithm.l1:
            continue
        if (rule := linear_rule(case.dynamics, case.walk, linear.roots)) is None:
            continue
        rates, ratios = joint_rates(linear, steps), step_ratios(linear, steps)
        if not rates.real.min() > 1e-12 * np.abs(rates).max():
            continue
        if (key := (rule.digest(), ratios.tobytes())) not in stable:
            stable[key] = largest_stable_step(rule, ratios)
        if largest := stable[key]:
            found[case] = LinearCase(case, rule, ratios, float(rates.real.min()), largest)
    return found


def _forecast(moments: ExactMoments, block: slice, step: float) -> Forecast:
    """The bias is where the mean settles, and the rest of the mean is the start's."""
    (mean, bias), curve = moments.means[-2:, block] / np.sqrt(step), moments.mse(block)[:-1] / step
    spectrum = np.linalg.eigh(moments.covariances[-2, block, block] / step)
    return Forecast(moments.steps, curve, spectrum, mean - bias, bias)

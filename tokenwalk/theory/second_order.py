"""The size of what the linear theory leaves out, at the last step. These are checks, not corrections."""

import numpy as np

from tokenwalk.steps import Step
from tokenwalk.theory.limit import felt_covariance
from tokenwalk.theory.linearisation import Linearisation
from tokenwalk.theory.noise import Noise
from tokenwalk.theory.stability import sizes

_PRINCIPAL_AXES = 12
_PROBES = 1024


def second_order_effects(
    linear: Linearisation, noise: Noise, steps: dict[str, Step], total: int, settled: dict[str, np.ndarray]
) -> tuple[np.ndarray, dict[str, float]]:
    """The mean error of the order of the fast step, and the share that errors add to each timescale's noise.

    `settled` holds each timescale's stationary covariance, per unit of its step size.
    """
    random, law, root = np.random.default_rng(0), noise.chain.law, linear.root
    spread = np.vstack(
        [linear.embed(_principal_errors(settled[name] * step.at(total)), name) for name, step in steps.items()]
    )
    agents = random.choice(len(law), _PROBES, p=law)

    def unevenly(tangents: np.ndarray, agents: np.ndarray) -> np.ndarray:
        """How each agent's Jacobian differs from the mean one, along its tangent."""
        return noise.visits.by_agent(root, agents, tangents) - tangents @ linear.jacobian.T

    jolts = (
        unevenly(random.standard_normal((_PROBES, len(spread))) @ spread, agents)
        if len(law) > 1
        else np.zeros((1, len(root)))
    )
    multiplicative = {
        name: float(
            (linear.felt(jolts, name) ** 2).sum(axis=1).mean()
            / max(np.trace(felt_covariance(linear, name, noise.single_step)), 1e-300)
        )
        for name in steps
    }

    # The mean direction is pushed by the curvature of the mean field...
    around = linear.field.values(np.vstack([root + spread, root - spread, root]))
    push = (around[:-1] - around[-1]).sum(axis=0) / 2
    # ...and because the error remembers the samples that led to the present one.
    step_sizes, fastest = sizes(steps, linear, total), list(steps)[-1]
    kicks = step_sizes * noise.whole(random.standard_normal((8, len(noise.varying))))
    if np.abs(unevenly(kicks, agents[:8])).max(initial=0) > 1e-9 * np.abs(kicks).max(initial=0):
        discount = max(1 - steps[fastest].at(total) * linear.slowest(fastest), 0.0)
        # Exact for a walk that looks the same backwards, and of the right size for others.
        if (remembered := noise.chain.accumulate(noise.values, discount)) is not None:
            agents, chances = (
                (agents, np.full(_PROBES, 1 / _PROBES)) if len(law) > 8 * _PROBES else (np.arange(len(law)), law)
            )
            past = remembered[agents] - (noise.values[agents] - law @ noise.values)
            push += chances @ unevenly(step_sizes * noise.whole(past), agents)

    # The push fades with the fast step, and the slow iterate may lag behind that.
    fading = min(
        steps[fastest].decay / total, 0.9 * min(step.at(total) * linear.slowest(name) for name, step in steps.items())
    )
    return np.linalg.solve(linear.jacobian + np.diag(fading / step_sizes), -push), multiplicative


def _principal_errors(covariance: np.ndarray) -> np.ndarray:
    """A few rows whose outer products have the covariance's trace and its largest axes."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances[-_PRINCIPAL_AXES:].clip(0)
    return (axes[:, -_PRINCIPAL_AXES:] * np.sqrt(kept * variances.clip(0).sum() / max(kept.sum(), 1e-300))).T

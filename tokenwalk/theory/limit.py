"""The covariances of the central limit theorem, and the conditions under which it holds."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_continuous_lyapunov

from tokenwalk.core.schedules import Step
from tokenwalk.theory.linearisation import Linearisation, symmetric_spectrum


def rescaled_drift(linear: Linearisation, timescale: str, step: Step) -> np.ndarray:
    """The drift of the rescaled error. With power 1, the rescaling grows as fast as the error decays."""
    drift = linear.drifts[timescale]
    return drift + np.eye(len(drift)) / (2 * step.scale) if step.decay == 1 else drift


def felt_covariance(linear: Linearisation, timescale: str, covariance: np.ndarray) -> np.ndarray:
    return linear.felt(linear.felt(covariance, timescale).T, timescale)


def stationary_covariance(drift: np.ndarray, noise: np.ndarray, axes: np.ndarray | None) -> np.ndarray:
    """V with drift V + V driftᵀ + noise = 0. `axes` are the eigenvectors of a drift that is symmetric."""
    if axes is not None:
        rates = -(axes * (drift @ axes)).sum(axis=0)
        return axes @ (axes.T @ noise @ axes / np.add.outer(rates, rates)) @ axes.T
    solution = solve_continuous_lyapunov(drift, -noise)
    return (solution + solution.T) / 2


def are_constant(steps: dict[str, Step]) -> bool:
    return not any(step.decay for step in steps.values())


def step_ratios(linear: Linearisation, steps: dict[str, Step], timescale: str = "slow") -> np.ndarray:
    """Each coordinate's scale of steps, over this timescale's."""
    widths = [block.stop - block.start for block in linear.blocks.values()]
    return np.repeat([steps[name].scale / steps[timescale].scale for name in linear.blocks], widths)


def joint_rates(linear: Linearisation, steps: dict[str, Step]) -> np.ndarray:
    """Minus the eigenvalues of the drift of all coordinates at constant steps, on the slow clock."""
    if "fast" not in steps:
        return linear.rates["slow"]
    return -np.linalg.eigvals(step_ratios(linear, steps)[:, None] * linear.jacobian)


class LimitEquation:
    """The Lyapunov equation of one timescale's limit. Constant steps never separate the two, so theirs is joint."""

    def __init__(self, linear: Linearisation, steps: dict[str, Step], timescale: str) -> None:
        self._felt: Callable[[np.ndarray], np.ndarray]
        if are_constant(steps):
            ratios = step_ratios(linear, steps, timescale)
            self.drift, self._own = ratios[:, None] * linear.jacobian, linear.blocks[timescale]
            self._felt = lambda directions: directions * ratios
            spectrum = symmetric_spectrum(self.drift)
        else:
            self.drift, self._own = rescaled_drift(linear, timescale, steps[timescale]), slice(None)
            self._felt = lambda directions: linear.felt(directions, timescale)
            spectrum = linear.spectra[timescale]
        self._axes = spectrum[1] if spectrum else None

    def limit(self, covariance: np.ndarray) -> np.ndarray:
        """V, where the directions have this long-run covariance."""
        return stationary_covariance(self.drift, self._felt(self._felt(covariance).T), self._axes)[self._own, self._own]

    def scaled(self, directions: np.ndarray) -> np.ndarray:
        """Rows whose long-run variances add up to the trace of V. That is tr(W U), where W solves the adjoint."""
        counted = np.zeros(len(self.drift))
        counted[self._own] = 1
        sizes, axes = np.linalg.eigh(stationary_covariance(self.drift.T, np.diag(counted), self._axes))
        return self._felt(directions) @ (axes * sizes.clip(0) ** 0.5)


def unstable_root(linear: Linearisation) -> str | None:
    """Why no step sizes would give a limit or a forecast."""
    if not (np.isfinite(linear.jacobian).all() and linear.is_smooth):
        return "The mean direction has no derivative at the root, which the theorems need. Smooth its kink or jump."
    for name in ("fast", "slow"):
        if name in linear.blocks and linear.slowest(name) < 0:
            return (
                f"The root repels the {name} iterate: along some direction its error grows, at the rate "
                f"{-linear.slowest(name):.3g}. Check the direction's sign, or start near another root."
            )
        if name in linear.blocks and linear.slowest(name) == 0:
            return (
                f"Along some direction nothing pulls the {name} iterate back in proportion to its error: its drift is "
                "singular, or only rotates. Add a penalty, such as problem.l2."
            )
    return None


def outside_theorem(linear: Linearisation, steps: dict[str, Step], martingale: bool) -> str | None:
    """Which condition on the step sizes fails, and what would mend it."""
    slow, fast = steps["slow"], steps.get("fast")
    if are_constant(steps):
        rates = joint_rates(linear, steps)
        if fast and rates.real.min() <= 1e-12 * np.abs(rates).max():
            return "At this ratio of steps the two iterates do not settle together. Lower optimizer.slow.scale."
        return None
    if fast and not fast.decay:
        return (
            "fast.power is 0 and slow.power is not. A constant fast step can leave a bias that does not fall with the "
            "slow step. Make both steps constant, or give optimizer.fast a table with power = 0.6."
        )
    if fault := _fault_of_powers(slow, fast, martingale):
        powers = {"slow": slow.decay if 0.6 < slow.decay <= 1 else 0.9, "fast": 0.6}
        keys = [f"optimizer.{name}.power = {powers[name]:g}" for name in steps if steps[name].decay != powers[name]]
        return f"{fault} Set {' and '.join(keys)}."
    if slow.decay == 1 and 2 * slow.scale * linear.slowest("slow") <= 1 + 1e-9:
        enough = float(f"{1 / linear.slowest('slow'):.2g}")
        return (
            f"With slow.power = 1 the error decays more slowly than the step unless slow.scale is above "
            f"{0.5 / linear.slowest('slow'):.4g}, and it is {slow.scale:g}. Set optimizer.slow.scale = "
            f"{enough:g}, or remove optimizer.slow to have it chosen."
        )
    return None


def _fault_of_powers(slow: Step, fast: Step | None, martingale: bool) -> str | None:
    name, fastest = ("fast", fast) if fast else ("slow", slow)
    if slow.decay > 1:
        return f"slow.power is {slow.decay:g}, so the steps die out before the root is reached. It must be at most 1."
    if not (0 if martingale else 0.5) < fastest.decay:
        least = "0" if martingale else "0.5 when the samples are not independent"
        return f"{name}.power is {fastest.decay:g}, and a falling step has a known limit only above {least}."
    if fast and not fast.decay < slow.decay < 2 * fast.decay:
        return (
            f"fast.power ({fast.decay:g}) must be below slow.power ({slow.decay:g}) and above half of it, so that the "
            "fast iterate settles before the slow one moves."
        )
    return None

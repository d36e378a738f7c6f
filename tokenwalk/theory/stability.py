"""Step sizes against the curvature of single visits: safe defaults, and how long given ones stay unstable."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from tokenwalk.algorithms.dynamics import Dynamics
from tokenwalk.algorithms.method import Method
from tokenwalk.core.schedules import Step
from tokenwalk.theory.linearisation import Linearisation
from tokenwalk.theory.mean_field import Expressions, per_visit

_POWER_ITERATIONS = 4
_PROBES = (16, 1024)
_PROBED_CELLS = 2**16
_SCORED_CELLS = 2**25
_CELLS_AT_ONCE = 2**22
_LONGEST_OFFSET = 1000
_LONGEST_ADVISED = 10**6
_SLOW_MARGIN = 10
_BLIND_CUT, _GENTLER = 10, 5
_HINT_MARGIN, _LONGEST_GUESSED = 2, 10_000
_EIGENVALUE_SIZE = 300


@dataclass(frozen=True, eq=False)
class Curvatures:
    """For some agents, the fastest rate at which an unweighted visit moves each timescale.

    `stands_for` is the number of agents that each stands for: the likely steepest are all probed, the rest sampled.
    """

    agents: np.ndarray
    stands_for: np.ndarray
    rates: dict[str, np.ndarray]
    weighted: dict[str, bool]

    def under(self, weights: np.ndarray, timescale: str) -> np.ndarray:
        return self.rates[timescale] * (weights[self.agents] if self.weighted[timescale] else 1)

    def steepest(self, weights: np.ndarray, timescale: str) -> float:
        """An agent that was not probed may be the heaviest by far, and is taken to have the mean rate."""
        unprobed = np.delete(weights, self.agents).max(initial=0) * self.weighted[timescale]
        typical = np.average(self.rates[timescale], weights=self.stands_for)
        return float(max(self.under(weights, timescale).max(), unprobed * typical))


def curvatures(dynamics: Dynamics, linear: Linearisation, start: np.ndarray) -> Curvatures:
    """By power iteration, at the root and at the start."""
    random = np.random.default_rng(0)
    visits, doubled = (per_visit(replace(dynamics, weights=np.full(dynamics.agents, weight))) for weight in (1.0, 2.0))
    agents, stands_for = _agents_to_probe(visits, linear, random)
    # Whole pairs, since the last piece's first two agents also tell whether weights count.
    rates, weighted, together = {}, {}, 2 * max(1, _CELLS_AT_ONCE // (2 * len(start)))
    for name, block in linear.blocks.items():
        rates[name] = np.zeros(len(agents))
        for point, first in product((start, linear.root), range(0, len(agents), together)):
            piece = slice(first, first + together)
            probed = agents[piece]
            vectors = random.standard_normal((len(probed), block.stop - block.start))
            for _ in range(_POWER_ITERATIONS):
                tangents = linear.embed(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-300), name)
                vectors = np.nan_to_num(linear.felt(visits.by_agent(point, probed, tangents, drawn=True), name))
            rates[name][piece] = np.maximum(rates[name][piece], np.linalg.norm(vectors, axis=1))
        once, twice = (linear.felt(each.by_agent(point, probed[:2], tangents[:2]), name) for each in (visits, doubled))
        weighted[name] = not np.linalg.norm(twice - once) <= 1e-3 * np.linalg.norm(once)
    return Curvatures(agents, stands_for, rates, weighted)


def _agents_to_probe(
    visits: Expressions, linear: Linearisation, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    dynamics, size = visits.dynamics, len(linear.root)
    everyone, probes = np.arange(dynamics.agents), int(np.clip(_PROBED_CELLS // size, *_PROBES))
    if dynamics.agents <= probes:
        repeats = probes // dynamics.agents if dynamics.rows_drawn else 1
        return np.tile(everyone, repeats), np.ones(dynamics.agents * repeats)
    ranked, half = random.permutation(everyone), probes // 2
    if dynamics.agents * size <= _SCORED_CELLS:
        far_off = visits.by_agent(linear.root + random.standard_normal(size), everyone)
        ranked = np.argsort(-np.einsum("ij,ij->i", far_off, far_off))
    agents = np.concatenate([ranked[:half], random.choice(ranked[half:], half, replace=False)])
    return agents, np.repeat([1, dynamics.agents / half - 1], half)


def stable_offset(step: Step, curvature: float) -> float:
    """The least whole offset at which the first step times `curvature` is at most 1."""
    with np.errstate(over="ignore", divide="ignore"):
        return float(np.clip(np.ceil(np.power(step.scale * curvature, np.divide(1, step.decay)) - 1 - 1e-9), 1, 1e300))


def choose_steps(
    given: dict[str, Step | None],
    powers: dict[str, float],
    linear: Linearisation,
    steepest: dict[str, float],
    at_root: bool,
    caution: float,
) -> dict[str, Step]:
    """The given steps, and for the others ones inside the theorem that are stable from the first update.

    Unless `linear` is `at_root`, its rates only hint at those that the run will meet.
    """
    steps = {}
    for name, step in given.items():
        power = powers[name] if step is None or step.power is None else step.power
        if step is None and power == 0:
            step = Step(scale=float(f"{1 / (caution * steepest[name] or 1):.2g}"), power=0)
        elif step is None:
            step = Step(scale=_default_scale(linear, name, power, steepest[name], at_root), power=power)
            # A slow step that decays slowly stays large for long, so it starts well inside the stable range.
            margin = _SLOW_MARGIN if name == "slow" and power < 1 else 1
            step = step.model_copy(update={"offset": stable_offset(step, margin * steepest[name])})
        steps[name] = step.model_copy(update={"power": power})
    # Each timescale may be stable alone, and the two together not.
    if (
        given["slow"] is None
        and at_root
        and list(steps) == list(linear.blocks)
        and len(linear.root) <= _EIGENVALUE_SIZE
        and all(map(linear.slowest, steps))
    ):
        for doublings in range(20):
            tried = steps | {"slow": steps["slow"].model_copy(update={"offset": steps["slow"].offset * 2**doublings})}
            if (
                np.abs(
                    np.linalg.eigvals(
                        np.eye(len(linear.root)) + sizes(tried, linear, 1)[:, None] * np.nan_to_num(linear.jacobian)
                    )
                ).max()
                <= 1
            ):
                return tried
    return steps


def _default_scale(linear: Linearisation, timescale: str, power: float, steepest: float, at_root: bool) -> float:
    rates = np.abs(linear.rates[timescale])
    slowest = linear.slowest(timescale)
    if not at_root and power == 1 and steepest > 0:
        # Curvature mostly falls on the way to a minimum, and too large a scale costs far less than too small a one.
        return float(f"{min(_HINT_MARGIN / slowest if slowest > 0 else math.inf, _LONGEST_GUESSED / steepest):.2g}")
    if not rates.max() > 0:
        return float(f"{1 / (steepest or 1):.2g}")
    slowest = slowest if slowest > 0 else rates[rates > 1e-9 * rates.max()].min()
    # With power 1 the theorem needs more than half of 1 / slowest.
    scale = (
        1 / slowest
        if power == 1
        else min(1 / math.sqrt(slowest * rates.max()), _LONGEST_OFFSET**power / max(steepest, rates.max()))
    )
    return float(f"{scale:.2g}")


def sizes(steps: dict[str, Step], linear: Linearisation, update: float) -> np.ndarray:
    """Each coordinate's step size."""
    return np.concatenate(
        [np.full(block.stop - block.start, steps[name].at(update)) for name, block in linear.blocks.items()]
    )


class Stretch(NamedTuple):
    """The last update at which a visit can overshoot, and the logarithms of what that multiplies errors by.

    Both take every visit to act along one direction, so they err on the high side.
    """

    last: int = 0
    typical_growth: float = 0.0
    mean_square_growth: float = 0.0


@dataclass(frozen=True, eq=False)
class VisitRates:
    """The weighted curvatures of some visits of one walk, by timescale, and their chances.

    A visit repeats one update `hold` times. A `method` with memory needs steps `caution` times below the plain bound.
    """

    rates: dict[str, np.ndarray]
    chances: np.ndarray
    method: Method | None = None
    hold: int = 1
    caution: float = 1.0

    def unstable_stretch(self, timescale: str, step: Step, total: int) -> Stretch:
        rates, chances = self.rates[timescale].clip(max=1e140), self.chances / self.chances.sum()
        if step.at(1) * rates.max() <= 1:
            return Stretch()
        last = int(min(total, stable_offset(step, rates.max()) + 1 - step.offset))
        updates = np.unique(np.geomspace(1, max(last, 1), 200).round())
        lengths = np.diff(updates, prepend=0)
        factors = np.abs(1 - np.outer(step.at(updates), rates)).clip(1e-3)
        squared = logsumexp(2 * self.hold * np.log(factors), b=chances, axis=1) / self.hold
        return Stretch(last, lengths @ (np.log(factors) @ chances).clip(0), lengths @ squared.clip(0))

    def growth_in_one_visit(self, timescale: str, step: Step, total: int) -> float:
        """The logarithm of the most that one visit multiplies an error by, when its agent is first due."""
        if self.hold == 1:
            return 0.0
        due = self.hold * self.chances.sum() / self.chances.clip(1e-300)
        factors = (step.at(due) * self.rates[timescale].clip(max=1e140) - 1)[due <= total]
        return float(self.hold * np.log(factors.max(initial=1)))

    def steepest(self, timescale: str) -> float:
        """A step is safe up to 1 over this."""
        return float(self.caution * self.rates[timescale].max())

    def overshot(self, steps: dict[str, Step]) -> list[str]:
        return [name for name, step in steps.items() if step.at(1) * self.steepest(name) > 1]

    def remedy(self, steps: dict[str, Step]) -> str:
        """What to set so that no visit overshoots or, if none is known to, so that the steps start far smaller."""
        overshot, changes = self.overshot(steps), []
        for name in overshot or [getattr(self.method, "step_sets", None) or "slow"]:
            step = steps[name]
            # A constant step never gets small, so it is shared out over a visit.
            steepest = self.steepest(name) * (1 if step.decay else self.hold) if overshot else _BLIND_CUT / step.at(1)
            if step.decay and (offset := stable_offset(step, steepest)) < _LONGEST_ADVISED:
                safer = {"offset": offset}
            else:
                safer = {"scale": float(f"{0.95 * step.scale / (step.at(1) * steepest):.2g}")}
            changes += self.settings(name, step, step.model_copy(update=safer))
        return f"Set {' and '.join(changes)}."

    def gentler(self, steps: dict[str, Step]) -> str:
        """What to set so that the quickest steps are several times smaller, and the limit is kept.

        A longer run seldom does as well: the bias and the early noise can fade more slowly than the error.
        """
        changes = []
        for name in [name for name, step in steps.items() if not step.decay] or list(steps)[-1:]:
            step = steps[name]
            later = {"offset": _BLIND_CUT * (step.offset + 1)}
            smaller = {"scale": float(f"{step.scale / (_GENTLER if step.decay else _BLIND_CUT):.2g}")}
            changes += self.settings(name, step, step.model_copy(update=later if step.decay == 1 else smaller))
        return f"Set {' and '.join(changes)}."

    def settings(self, timescale: str, step: Step, wanted: Step) -> list[str]:
        """The keys that turn `step` into `wanted`. A table that replaces a default must repeat what was chosen."""
        method = self.method
        short = method and (method.step_sets or ("slow" if len(method.powers) == 1 else None))
        if timescale == short and not getattr(method, timescale) and not step.decay:
            return [f"optimizer.step = {wanted.scale:g}"]
        base = Step() if method and not method.given_steps()[timescale] else step
        keys = [key for key in ("scale", "offset") if getattr(wanted, key) != getattr(base, key)]
        return [f"optimizer.{timescale}.{key} = {getattr(wanted, key):.15g}" for key in keys]

"""Estimates of what a forecast neglects, and a short simulation that can set them aside."""

from collections.abc import Callable

import numpy as np

from tokenwalk.core.projections import Projection
from tokenwalk.theory.limit import felt_covariance
from tokenwalk.theory.second_order import Expansion
from tokenwalk.theory.stability import VisitRates

# Of the given steps, the index of the last that a short simulation reaches, and its trials' errors there.
Pilot = Callable[[np.ndarray], tuple[int, np.ndarray] | None]

TOLERANCE = 0.1
_DEVIATIONS = 3
_MIXING_TIMES = 10


def objections(moments: Expansion, visits: VisitRates, projection: Projection, pilot: Pilot) -> list[str | None]:
    """For each timescale, why its forecast may be off by more than the tolerance."""
    propagator, allowed = moments.propagator, TOLERANCE * moments.curves[-1]
    noise_left = propagator.traces(propagator.onward @ moments.covariances @ propagator.onward.mT).clip(0)
    causes, doubts = zip(*_doubts(moments, visits, projection, noise_left).items())
    # From each end on, by cause and timescale.
    since = np.maximum.accumulate(np.nan_to_num(np.stack(doubts, axis=1), nan=np.inf)[::-1])[::-1]
    total, wild = since[0].sum(axis=0), not moments.bending.max() < 1
    if (wild or not (total <= allowed / 2).all()) and (trials := pilot(propagator.ends)):
        total = _measured(moments, *trials, noise_left[trials[0]], since[trials[0]].sum(axis=0))
    elif wild and not moments.linear.roots.minimum:
        total = total + np.inf
    return [None if small else causes[worst] for small, worst in zip(total <= allowed, since[0].argmax(axis=0))]


def _doubts(moments: Expansion, visits: VisitRates, projection: Projection, noise: np.ndarray) -> dict[str, np.ndarray]:
    """Under the words that explain it, what each may add to the last error, by end and timescale.

    Most are a share of what the last step has left of that end's `noise`, or of its whole error.
    """
    propagator, descent, chain = moments.propagator, moments.descent, moments.noise.chain
    onward, squares, steps, last = propagator.onward, propagator.squares, propagator.steps, moments.means[-1]
    error, bias = noise + squares(onward @ descent.means), moments.bias[-1] - onward @ moments.bias
    stirred = np.abs(propagator.traces(moments.stirred[-1] - onward @ moments.stirred @ onward.mT))
    bending, damping, bends = np.minimum([_DEVIATIONS * moments.bending, moments.damping, descent.bends], 1)[..., None]
    began = (propagator.ends[:, None] <= _settling(moments)) / (1 if chain.start is None else chain.law[chain.start])
    smaller, gentler = visits.remedy(steps), visits.gentler(steps)
    anew = "Run ten times longer." if chain.start is None else "Remove the sampler's start."
    return {
        f"single visits overshoot, and the last error still shows it. {smaller}": _overshoot(moments, visits) * error,
        "the projection acts, and the last error shows it. Widen the region.": _projected(moments, projection) * error,
        f"the noise carries trials out to where the problem is not linear. {gentler}": bending * noise,
        f"the agents pull at rates too unlike for steps of this size. {gentler}": stirred + damping * noise,
        f"the steps leave a bias, whose size is known only roughly. {gentler}": (
            (np.abs(squares(last) - squares(last - bias)) + squares(bias)) / 2
        ),
        "the error remembers noise from far off, near the start. Set optimizer.start nearer the root.": (
            bends / 2 * noise + (0 if descent.followed else moments.curves[-1])
        ),
        f"the error still shows how the walk began. {anew}": began * noise,
        f"the error rises and falls within each visit of local_steps. {gentler}": _ripple(moments) + 0 * noise,
    }


def _measured(moments: Expansion, end: int, errors: np.ndarray, noise_left: np.ndarray, late: np.ndarray) -> np.ndarray:
    """What the trials' departure from the forecast leaves at the last step, and the `late` doubts after theirs."""
    propagator, curves, squares = moments.propagator, moments.curves, moments.propagator.squares
    errors = propagator.split_rows(errors) / propagator.roots[end]
    carried = squares(propagator.onward[end] @ (errors - moments.means[end]) + moments.means[-1])
    early = np.abs(carried.mean(axis=0) - squares(moments.means[-1]) - noise_left)
    # A mean that rests on a few trials vouches for nothing.
    early = np.maximum(early, 2 * carried.std(axis=0) / np.sqrt(len(carried)))
    if end == len(curves) - 1:
        return early
    miss = np.abs(squares(errors).mean(axis=0) / curves[end] - 1)
    # The theory gets no worse as steps fall, if the start was not hiding the rest, and no better than they do.
    rest = np.abs(1 - squares(moments.descent.means[[end, -1]]) / curves[[end, -1]])
    fall = squares(propagator.roots[-1]) / squares(propagator.roots[end])
    late = np.fmax(np.where(rest[0] > rest[1] / 2, np.fmin(late, miss * curves[-1]), late), miss * curves[-1] * fall)
    # Trials that are still far out may never return.
    return np.where(miss.max() > _DEVIATIONS, np.inf, np.maximum(early, late) + np.minimum(early, late) / 2)


def _overshoot(moments: Expansion, visits: VisitRates) -> np.ndarray:
    """At each end, the share by which visits that overshoot may have stretched the error."""
    ends, shares = moments.propagator.ends[:, None], np.zeros(1)
    for name, step in moments.propagator.steps.items():
        stretch = visits.unstable_stretch(name, step, moments.propagator.total)
        # A visit that stretches errors does so at each of its local steps, which a mean over single steps hides.
        compounds = visits.hold > 1 and step.at(1) * visits.rates[name].max() > 2
        shares = shares + (ends <= stretch.last) * np.expm1(300 if compounds else min(stretch.mean_square_growth, 300))
    return shares


def _projected(moments: Expansion, projection: Projection) -> np.ndarray:
    propagator, linear, roots = moments.propagator, moments.linear, moments.propagator.roots
    spread = np.sqrt(propagator.traces(roots * moments.own * roots.mT).clip(0))
    reach = np.sqrt(propagator.squares(moments.means * roots)) + _DEVIATIONS * spread
    regions = [(getattr(projection, name), linear.root[block]) for name, block in linear.blocks.items()]
    return (reach >= [region.margin(root) if region else np.inf for region, root in regions]).any(axis=1, keepdims=True)


def _settling(moments: Expansion) -> float:
    """The steps for which a walk that is taken to be stationary is not: it has a named start, or comes in rounds."""
    noise, chain = moments.noise, moments.noise.chain
    if moments.rounds or not noise.values.size:
        return 0
    if chain.exact_zero:
        return moments.propagator.total - chain.period
    if chain.start is None or (pushes := chain.accumulate(noise.values)) is None:
        return _MIXING_TIMES * (chain.one_round if chain.start is None else len(chain.law) * chain.hold)
    return _MIXING_TIMES * float(np.linalg.norm(pushes[chain.start]) / np.sqrt(np.trace(noise.between_agents)))


def _ripple(moments: Expansion) -> np.ndarray:
    """A stationary walk's theory is for a random step of a visit, but a run ends at a fixed one."""
    propagator, noise, sizes = moments.propagator, moments.noise, moments.propagator.steps
    between = [
        step.at(propagator.total) * np.trace(felt_covariance(moments.linear, name, noise.between_agents))
        for name, step in sizes.items()
    ]
    return np.array(between) * (noise.chain.hold**2 - 1) / 6 / moments.tokens.count * (not moments.rounds)

"""The true recursion without its noise, in few passes over the data.

The linear part is carried exactly. What the mean direction adds to it is evaluated every few blocks, and interpolated.
"""

from dataclasses import dataclass

import numpy as np

from tokenwalk.theory.propagation import Propagator

_MOST_PASSES = 600
_ACCURACY = 0.01


@dataclass(frozen=True, eq=False)
class Descent:
    """At each end: the error, its split and rescaled form, and the share by which the rule is not linear there.

    Unless it was `followed` to the last step, its later part is linearised.
    """

    propagator: Propagator
    errors: np.ndarray
    means: np.ndarray
    bends: np.ndarray
    followed: bool


def descend(propagator: Propagator, error: np.ndarray) -> Descent:
    linear, roots, last = propagator.linear, propagator.roots, len(propagator.ends) - 1

    def push_at(mean: np.ndarray, end: int) -> tuple[np.ndarray, float]:
        error = propagator.join_rows(mean * roots[end])
        added = linear.field.value(linear.root + error) - linear.jacobian @ error
        rounding = 1e-9 * np.linalg.norm(linear.root) + 1e-12
        bend = float(np.linalg.norm(linear.inverse @ added) / (np.linalg.norm(error) + rounding))
        return propagator.split_rows(added * (not bend < _ACCURACY**2)) / roots[end], bend

    means = [propagator.split_rows(error) / roots[0]]
    push, bend = push_at(means[0], 0)
    bends, span, guess, relaxation, before = [bend], 1, push, 1.0, None
    for _ in range(_MOST_PASSES):
        if (done := len(means) - 1) == last:
            break
        stop = min(done + span, last)
        guessed = propagator.means(means[-1], np.linspace(push, guess, stop - done + 1), done)
        found, bend = push_at(guessed[-1], stop)
        mended = propagator.means(means[-1], np.linspace(push, found, stop - done + 1), done)
        miss = (mended[-1] - guessed[-1]) * roots[stop]
        sizes = propagator.squares(mended[-1] * roots[stop])
        floor = _ACCURACY**2 * (sizes.sum() + propagator.squares(means[-1] * roots[done]).sum()) + 1e-300
        share = np.sqrt((propagator.squares(miss) / (sizes + floor)).max()) / _ACCURACY
        if share <= 1:
            means += list(mended[1:])
            bends += list(np.linspace(bends[-1], bend, len(mended))[1:])
            span = 2 * span if share < 1 / 4 else span + (share < 1 / 2)
            guess = found + (found - push) * min(span, last - stop) / (stop - done) * found.any()
            push, relaxation, before = found, 1.0, None
        elif span > 1:
            span = max(1, (stop - done) // 2)
            guess = push + (np.nan_to_num(found) - push) * span / (stop - done)
        elif np.isfinite(share):
            # Aitken's relaxation, for where the rule is much steeper than at the root.
            if before is not None:
                relaxation *= (before * (before - miss)).sum() / ((before - miss) ** 2).sum()
            guess, before = guess + relaxation * (found - guess), miss
        else:
            break
    rest = propagator.means(means[-1], np.zeros((last + 2 - len(means), *push.shape)), len(means) - 1)[1:]
    path = np.array([*means, *rest])
    errors = propagator.join_rows(path * roots)
    return Descent(propagator, errors, path, np.append(bends, np.ones(len(rest))), not len(rest))

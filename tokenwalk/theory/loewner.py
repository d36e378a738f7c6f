"""Whether one limiting covariance is below another in every direction."""

from dataclasses import dataclass

import numpy as np

_TOLERANCE = 1e-8
_STANDARD_ERRORS = 4


@dataclass(frozen=True, eq=False)
class Comparison:
    """The least and the greatest ratio of A's variance to B's (None if infinite), and the directions that have them."""

    verdict: str
    min_ratio: float | None = None
    max_ratio: float | None = None
    directions: np.ndarray | None = None


def compare(a: np.ndarray, b: np.ndarray, typical: float, stderr: float = 0.0) -> Comparison:
    """`typical` is a trace beside which a covariance counts as zero, and `stderr` that of any estimated trace."""
    if np.trace(a + b) <= _TOLERANCE * typical:
        return Comparison("equal")
    variances, axes = np.linalg.eigh(a + b)
    in_range = variances > _TOLERANCE * variances[-1]
    whiten = axes[:, in_range] / np.sqrt(variances[in_range])
    shares, turns = np.linalg.eigh(whiten.T @ a @ whiten)
    ratios = [
        None if share > 1 - 100 * _TOLERANCE else float(share / (1 - share)) * (share > 100 * _TOLERANCE)
        for share in shares[[0, -1]]
    ]
    directions = (whiten @ turns[:, [0, -1]]).T
    slack = 100 * _TOLERANCE + _STANDARD_ERRORS * stderr / np.trace(a + b)
    lower, higher = shares[0] < 0.5 - slack, shares[-1] > 0.5 + slack
    verdict = (
        ("incomparable" if higher else "better") if lower else "worse" if higher else "undecided" if stderr else "equal"
    )
    return Comparison(verdict, ratios[0], ratios[1], directions / np.linalg.norm(directions, axis=1, keepdims=True))

"""The point at which the mean direction vanishes."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from tokenwalk.errors import InputError
from tokenwalk.theory.mean_field import MeanField

_DENSE_SIZE = 400
_ITERATIONS = 200
_SLOWER = 10.0
_LEAST_DAMPING = 1e-15
_TOLERANCE = 1e-10


def find_root(field: MeanField, start: np.ndarray) -> np.ndarray:
    """Implicit Euler steps of the mean recursion, which lengthen until they are Newton's.

    Following the flow finds the root that the recursion goes to, where Newton's method alone may find another.
    """
    point, residual = start, field.value(start)
    if not np.isfinite(residual).all():
        raise InputError(
            "The update directions are not finite at the start. Change optimizer.start, or scale the data."
        )
    inertia = np.ones(len(start))
    inertia[field.rule.blocks["slow"]] = _SLOWER
    stiffness = (
        np.linalg.norm(field.changes(start, np.random.default_rng(0).choice([-1.0, 1.0], (1, len(start)))))
        / len(start) ** 0.5
    )
    stiffness = stiffness if 0 < stiffness < np.inf else 1.0
    first = size = np.linalg.norm(residual)
    damping = 0.01
    for _ in range(_ITERATIONS):
        floor = _TOLERANCE * (first + stiffness * (np.linalg.norm(point) + 1e-3))
        if size <= 1e-6 * floor:
            return point
        ahead = point + _implicit_step(field, point, residual, damping * stiffness * inertia)
        new_residual = field.value(ahead)
        with np.errstate(over="ignore"):
            new_size = np.linalg.norm(new_residual)
        if size <= floor and damping < 1e-10 and not new_size < size / 2:
            return point
        if new_size <= max(floor, size * (2 if damping > 1e-3 else 1)):
            point, residual, size, damping = (
                ahead,
                new_residual,
                new_size,
                max(damping / (10 if new_size < size else 2) / (1 + 99 * (new_size < size / 10)), _LEAST_DAMPING),
            )
        else:
            damping *= 30
    raise InputError(
        "No root was found: the mean direction never vanishes along the recursion's path from its start, so there is "
        "nothing to measure errors from. Check the directions' signs, add a penalty, or change optimizer.start."
    )


def _implicit_step(field: MeanField, point: np.ndarray, residual: np.ndarray, damping: np.ndarray) -> np.ndarray:
    if len(point) <= _DENSE_SIZE:
        try:
            return np.linalg.solve(np.diag(damping) - np.nan_to_num(field.jacobian(point)), residual)
        except np.linalg.LinAlgError:
            return residual / damping
    operator = LinearOperator((len(point),) * 2, lambda v: damping * v - field.changes(point, v[None])[0], dtype=float)
    return gmres(operator, residual, rtol=1e-4, restart=60, maxiter=10)[0]

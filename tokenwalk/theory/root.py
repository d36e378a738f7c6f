"""The point at which the mean direction vanishes."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from tokenwalk.errors import InputError
from tokenwalk.theory.mean_field import MeanField

_DENSE_SIZE = 400
_ITERATIONS = 150
_SLOWER = 10.0
_FIRST_DAMPING = 0.01
_SMALL_RESIDUAL = 1e-9
_SMALL_MOVE = 1e-6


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
    probe = np.random.default_rng(0).choice([-1.0, 1.0], (1, len(start)))
    stiffness = float(np.linalg.norm(field.changes(start, probe)) / np.linalg.norm(probe))
    stiffness = stiffness if 0 < stiffness < np.inf else 1.0
    size, damping = np.linalg.norm(residual), _FIRST_DAMPING
    small = _SMALL_RESIDUAL * float(size + stiffness * (np.linalg.norm(start) + 1e-3))
    with np.errstate(all="ignore"):
        for _ in range(_ITERATIONS):
            move = _implicit_step(field, point, residual, damping * stiffness * inertia)
            new_residual = field.value(point + move)
            new_size = np.linalg.norm(new_residual)
            # A root at infinity has a small residual too, but the steps towards it stay long.
            at_rest = np.linalg.norm(move) <= _SMALL_MOVE * (np.linalg.norm(point) + 1e-3)
            if size <= small and at_rest and (size <= 1e-7 * small or (damping < 1e-8 and new_size >= size / 2)):
                return point
            # Short steps follow the flow, along which the residual may rise for a while.
            if new_size <= max(small, float(size) * (1.5 if damping > 1 else 1)):
                damping /= 1000 if new_size < size / 10 else 10 if new_size < size or size <= small else 1
                point, residual, size = point + move, new_residual, new_size
            else:
                damping *= 30
    raise InputError(
        "No root was found: the mean direction never vanishes on the recursion's path, or only at infinity, so there "
        "is nothing to measure errors from. If the classes are separable, set problem.l2 above 0. Else check the "
        "directions' signs, or change optimizer.start."
    )


def _implicit_step(field: MeanField, point: np.ndarray, residual: np.ndarray, damping: np.ndarray) -> np.ndarray:
    if len(point) <= _DENSE_SIZE:
        try:
            return np.linalg.solve(np.diag(damping) - np.nan_to_num(field.jacobian(point)), residual)
        except np.linalg.LinAlgError:
            return residual / damping
    operator = LinearOperator((len(point),) * 2, lambda v: damping * v - field.changes(point, v[None])[0], dtype=float)
    return gmres(operator, residual, rtol=1e-4, restart=60, maxiter=10)[0]

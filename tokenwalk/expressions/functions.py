"""NumPy's functions, spelt in the few operations that the graph has."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tokenwalk.expressions.value import ELEMENTWISE, Untraceable, Value, apply, constant, dot, lift, matvec

_LARGEST_UNROLLED_POWER = 8


def sigmoid(x: Any) -> Any:
    """1 / (1 + exp(-x)), for numbers, arrays and traced values alike."""
    return apply("sigmoid", x) if isinstance(x, Value) else 1 / (1 + np.exp(-x))


def softplus(x: Any) -> Value:
    """log(1 + exp(x)), without overflow and with `sigmoid` as its derivative."""
    return apply("softplus", x)


class Matrices:
    """`array[which]` for a stack of matrices and a traced index."""

    __array_ufunc__ = None

    def __init__(self, array: np.ndarray, which: Any) -> None:
        self.array, self.which = np.asarray(array), which

    @property
    def T(self) -> "Matrices":
        return Matrices(self.array.transpose(0, 2, 1), self.which)

    def __neg__(self) -> "Matrices":
        return Matrices(-self.array, self.which)

    def __matmul__(self, vector: Any) -> Value:
        return matvec(self.array, self.which, lift(vector))


def _matmul(a: Any, b: Any) -> Value:
    if isinstance(a, np.ndarray) and a.ndim == 2:
        return Matrices(a[None], 0) @ b
    if isinstance(b, np.ndarray) and b.ndim == 2:
        return Matrices(b.T[None], 0) @ a
    return dot(lift(a), lift(b))


def _power(base: Any, exponent: Any) -> Value:
    base, exponent = lift(base), lift(exponent)
    if exponent.is_constant(0.5):
        return apply("sqrt", base)
    for times in range(1, _LARGEST_UNROLLED_POWER + 1):
        if exponent.is_constant(times) and exponent.width == 1:
            return base if times == 1 else _power(base, times - 1) * base
    return apply("power", base, exponent)


def _maximum(a: Any, b: Any) -> Value:
    # Adding 0 * x is folded away, so a NaN is kept by testing for it.
    a, b = lift(a), lift(b)
    return apply("where", a < b, b, apply("where", b == b, a, b))


def _minimum(a: Any, b: Any) -> Value:
    return -_maximum(-lift(a), -lift(b))


def _concatenate(pieces: Any) -> Value:
    pieces = [lift(piece) for piece in pieces]
    edges = np.cumsum([0] + [piece.width for piece in pieces])
    places = np.split(np.eye(edges[-1]), edges[1:-1], axis=1)
    return sum((_matmul(place, piece) for place, piece in zip(places, pieces)), constant(0))


_UFUNCS: dict[str, Callable[..., Any]] = {
    "matmul": _matmul,
    "power": _power,
    "maximum": _maximum,
    "minimum": _minimum,
    "positive": lift,
    "expit": sigmoid,
    "fabs": abs,
    "log1p": lambda x: np.log(1 + x),
    "square": lambda x: x * x,
    "tanh": lambda x: 2 * sigmoid(2 * x) - 1,
    "sign": lambda x: (x > 0) - (x < 0),
    "greater": lambda a, b: apply("less", b, a),
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "not_equal": lambda a, b: 1 - apply("equal", a, b),
    "logaddexp": lambda a, b: a + softplus(b - a),
}

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "dot": _matmul,
    "concatenate": _concatenate,
    "where": lambda condition, a, b: apply("where", condition, a, b),
    "clip": lambda x, low, high: _minimum(_maximum(x, low), high),
    "sum": lambda x: x.sum(),
    "mean": lambda x: x.mean(),
    "norm": lambda x: np.sqrt(x @ x),
    "zeros_like": lambda x: constant(0, x.width),
    "ones_like": lambda x: constant(1, x.width),
}


def call_ufunc(name: str, *operands: Any) -> Value:
    if name in _UFUNCS:
        return _UFUNCS[name](*operands)
    if name in ELEMENTWISE:
        return apply(name, *operands)
    raise Untraceable(f"numpy.{name}")


def call_function(name: str, *args: Any, **options: Any) -> Value:
    if name not in _FUNCTIONS:
        raise Untraceable(f"numpy.{name}")
    return _FUNCTIONS[name](*args, **options)

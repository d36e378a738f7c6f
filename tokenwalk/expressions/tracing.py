"""Turning a user's plain function into expressions.

The function is first called on `Value`s, which gives it the speed of a built-in. One that needs real numbers, to
branch on or to fill an array with, becomes a single `call` node that Numba compiles.
"""

import math
import types
from collections import namedtuple
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from tokenwalk.errors import InputError, in_user_code
from tokenwalk.expressions.functions import Matrices
from tokenwalk.expressions.value import Table, Untraceable, Value, lift, node, ordered, part, spread

Kind = Literal["number", "vector", "index"]

_MOST_NODES = 1500
_RECHECKED = 16
_TRACEABLE_MATH = types.SimpleNamespace(
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "fabs", "pi", "e", "inf")}
)


@dataclass(frozen=True, eq=False)
class Opaque:
    """A function that is called as it stands. Its results are laid end to end."""

    function: Callable[..., Any]
    kinds: tuple[Kind, ...]
    argument_widths: tuple[int, ...]
    result_widths: tuple[int, ...]

    @cached_property
    def options(self) -> tuple[Any, ...]:
        """What Numba is given for `self`: the component's options, which it can read."""
        if not isinstance(self.function, types.MethodType):
            return ()
        fields = {
            key: value for key, value in vars(self.function.__self__).items() if np.asarray(value).dtype.kind in "biuf"
        }
        return (namedtuple("options", fields)(**fields),)  # type: ignore[misc]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "options"}

    def __call__(self, arguments: Sequence[np.ndarray]) -> np.ndarray:
        convert = {"number": lambda x: np.float64(x[0]), "index": lambda x: int(x[0]), "vector": np.array}
        with in_user_code(self.function):
            returned = self.function(*(convert[kind](x) for kind, x in zip(self.kinds, arguments)))  # type: ignore[operator]
            results = [np.asarray(result, dtype=float) for result in _as_results(returned, len(self.result_widths))]
        for result, width in zip(results, self.result_widths):
            if result.ndim > 1 or result.size not in (1, width):
                raise InputError(
                    f"{self.function.__name__} returned an array of shape {result.shape} in place of {width} numbers."
                )
        return np.concatenate([np.broadcast_to(result, width) for result, width in zip(results, self.result_widths)])

    def map(self, arguments: list[np.ndarray]) -> np.ndarray:
        from tokenwalk.expressions.compiled_calls import call_each

        shape = np.broadcast_shapes(*(array.shape[:-1] for array in arguments))
        packed = np.concatenate([np.broadcast_to(array, (*shape, array.shape[-1])) for array in arguments], axis=-1)
        rows = np.ascontiguousarray(packed, dtype=float).reshape(-1, packed.shape[-1])
        results = call_each(self, rows)
        if not np.array_equal(results[:_RECHECKED], call_each(self, rows[:_RECHECKED]), equal_nan=True):
            raise _impure(self.function)
        return results.reshape(*shape, -1)

    def raise_failure(self, packed: np.ndarray) -> None:
        """Compiled code loses an error's line, so the failed call is repeated in Python."""
        self(np.split(packed, np.cumsum(self.argument_widths))[:-1])
        raise InputError(f"{self.function.__name__} failed when compiled, on the arguments {packed}.")


def trace(
    function: Callable[..., Any], args: Sequence[Value], kinds: Sequence[Kind], widths: Sequence[int]
) -> list[Value]:
    """`function(*args)`, which returns one number or vector for each of `widths`."""
    try:
        results, again = (trace_only(function, args, widths) for _ in range(2))
    except Exception:  # a true fault shows again, with its line, when the function is called on numbers
        pass
    else:
        steps, repeated = (ordered(outputs, set(args).__contains__) for outputs in (results, again))
        if len(steps) != len(repeated) or not all(map(_is_same_step, steps, repeated)):
            raise _impure(function)
        if len(steps) <= _MOST_NODES:
            return results
    opaque = Opaque(function, tuple(kinds), tuple(arg.width for arg in args), tuple(widths))
    call = node("call", tuple(args), opaque, sum(widths))
    return [part(call, sum(widths[:position]), width) for position, width in enumerate(widths)]


def _is_same_step(a: Value, b: Value) -> bool:
    if isinstance(a.data, Table) and isinstance(b.data, Table):
        return a.data is b.data or np.array_equal(a.data.array, b.data.array, equal_nan=True)
    return (a.op, repr(a.data)) == (b.op, repr(b.data))


def _impure(function: Callable[..., Any]) -> InputError:
    return InputError(
        f"{function.__name__} gave two answers to the same arguments. It must not draw random numbers or keep a state: "
        "take randomness from the sample, or give the source noise=covariance."
    )


def trace_only(function: Callable[..., Any], args: Sequence[Value], widths: Sequence[int]) -> list[Value]:
    results = _as_results(_with_traceable_names(function)(*args), len(widths))
    return [spread(lift(result), width) for result, width in zip(results, widths)]


def _as_results(returned: Any, count: int) -> tuple[Any, ...]:
    if returned is None or (count > 1 and not (isinstance(returned, tuple) and len(returned) == count)):
        raise TypeError(f"it must return {count} direction{'s' * (count > 1)}, but returned {returned!r:.60}")
    return returned if count > 1 else (returned,)


class _Indexable(np.ndarray):
    """One of the user's arrays, which a traced state of a chain can index."""

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        if not isinstance(first, Value):
            return super().__getitem__(key)
        array = np.asarray(self)[(slice(None), *rest)]
        if first.op != "index" or first.data > len(array) or array.ndim > 3:
            raise Untraceable("an index that may be out of range")
        return Matrices(array, first) if array.ndim == 3 else Table(array)[first]


def _with_traceable_names(function: Any) -> Any:
    """A copy of `function` that sees traceable forms of the arrays, helpers and `math` that it names."""
    if isinstance(function, types.MethodType):
        return types.MethodType(_with_traceable_names(function.__func__), function.__self__)
    function = getattr(function, "py_func", function)
    if not isinstance(function, types.FunctionType) or (function.__module__ or "").startswith(("tokenwalk.", "numpy")):
        return function

    def traceable(thing: Any) -> Any:
        if isinstance(thing, np.ndarray):
            return thing.view(_Indexable)
        if isinstance(getattr(thing, "py_func", thing), types.FunctionType):
            return lambda *args, **options: _with_traceable_names(thing)(*args, **options)
        return _TRACEABLE_MATH if thing is math else thing

    names = function.__globals__
    names = names | {name: traceable(names[name]) for name in function.__code__.co_names if name in names}
    cells = tuple(types.CellType(traceable(cell.cell_contents)) for cell in function.__closure__ or ())
    return types.FunctionType(function.__code__, names, function.__name__, function.__defaults__, cells)


def differentiable(function: Callable[..., Any], args: Sequence[Value]) -> Value:
    """`function(*args)`, a number whose derivatives are needed, so that it has to be traced."""
    with in_user_code(function, "It is differentiated, so write it with NumPy's arithmetic and no branches."):
        return trace_only(function, args, [1])[0]

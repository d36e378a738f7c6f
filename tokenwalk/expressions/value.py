"""A node of an expression graph. Plain NumPy-style code builds one when it is called on `Value`s."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import scipy.sparse as sp
from numpy.lib.mixins import NDArrayOperatorsMixin

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "negative", "power")},
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "absolute", "floor")},
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    "less": lambda a, b: 1.0 * (a < b),
    "less_equal": lambda a, b: 1.0 * (a <= b),
    "equal": lambda a, b: 1.0 * (a == b),
    "where": lambda condition, a, b: np.where(condition != 0, a, b),
    "index": lambda x: x,
}


class Untraceable(TypeError):
    """The code needs a number where it was given a `Value`."""


class Table:
    """Numbers that an expression looks up. A kernel is compiled for a table's layout, not for its content."""

    def __init__(self, array: Any) -> None:
        if sp.issparse(array) and array.shape[1] == 1:
            array = array.toarray()
        self.array: Any = array if sp.issparse(array) else np.ascontiguousarray(array, dtype=float)
        if self.array.shape[1:] == (1,):
            self.array = self.array[:, 0]

    @property
    def sparse(self) -> bool:
        return sp.issparse(self.array)

    @property
    def width(self) -> int:
        return 1 if self.array.ndim == 1 else self.array.shape[1]

    @cached_property
    def dense(self) -> Table:
        return Table(self.array.toarray())

    def __getstate__(self) -> dict[str, Any]:
        return {"array": self.array}

    def __getitem__(self, index: Any) -> Value:
        return node("lookup", (lift(index),), self, self.width)


class Value(NDArrayOperatorsMixin):
    """A number (width 1) or a vector. Equal expressions are one object, so shared work is done once.

    `loops` holds the sets of rows that the value still varies over: a mean over one removes it.
    """

    op: str
    args: tuple[Value, ...]
    data: Any
    width: int
    loops: frozenset[Hashable]

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Value:
        from tokenwalk.expressions.functions import call_ufunc

        # `x += y` passes out=(x,), and rebinds the name to what is returned.
        if method != "__call__" or options or (out is not None and not isinstance(out[0], Value)):
            raise Untraceable(f"{ufunc.__name__}.{method}")
        return call_ufunc(ufunc.__name__, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Value:
        from tokenwalk.expressions.functions import call_function

        return call_function(function.__name__, *args, **options)

    def __bool__(self) -> bool:
        raise Untraceable("a branch on a value; use numpy.where")

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        boxed = np.empty((self.width,) if self.width > 1 else (), dtype=object)
        for position, item in enumerate(self):
            boxed.flat[position] = item
        return boxed

    def __getitem__(self, key: Any) -> Value:
        chosen = range(self.width)[key]
        if isinstance(chosen, int):
            return part(self, chosen, 1)
        if chosen.step != 1 or not chosen:
            raise Untraceable("a slice with a stride")
        return part(self, chosen.start, len(chosen))

    def __iter__(self) -> Iterator[Value]:
        return (self[position] for position in range(self.width))

    def __len__(self) -> int:
        return self.width

    @property
    def shape(self) -> tuple[int]:
        return (self.width,)

    @property
    def size(self) -> int:
        return self.width

    def sum(self) -> Value:
        return dot(self, constant(1.0, self.width))

    def mean(self) -> Value:
        return self.sum() / self.width

    def dot(self, other: Any) -> Value:
        return self @ other

    def copy(self) -> Value:
        return self

    def is_constant(self, number: float) -> bool:
        return self.op == "constant" and self.data == number


_nodes: WeakValueDictionary[Hashable, Value] = WeakValueDictionary()
_nodes_lock = threading.Lock()


def node(op: str, args: tuple[Value, ...] = (), data: Any = None, width: int = 1) -> Value:
    key = (op, tuple(map(id, args)), data, width)
    with _nodes_lock:
        if (value := _nodes.get(key)) is None:
            value = _nodes[key] = Value()
            value.op, value.args, value.data, value.width = op, args, data, width
            value.loops = frozenset().union(*(arg.loops for arg in args))
            if op in ("row", "slot"):
                value.loops |= {data}
            elif op in ("visit", "mean", "total"):
                value.loops -= {data}
        return value


def constant(number: float, width: int = 1) -> Value:
    return node("constant", (), float(number), width)


def variable(name: str, width: int = 1) -> Value:
    return node("variable", (), name, width)


def index(value: Value, size: int) -> Value:
    """`value`, known to be a whole number below `size`, so that users' code may look it up in their arrays."""
    return node("index", (value,), size)


def lift(thing: Any) -> Value:
    """A number, a vector, or a list of numbers and `Value`s, as a `Value`."""
    if isinstance(thing, Value):
        return thing
    items = np.asarray(thing)
    if items.ndim == 2 and items.shape[1] == 1 and items.dtype == object:
        items = items[:, 0]
    if items.ndim > 1 or items.size == 0 or items.dtype.kind not in "biufO":
        raise Untraceable(f"an array of shape {items.shape} and type {items.dtype}")
    if items.dtype != object:
        return constant(items.flat[0], items.size) if (items == items.flat[0]).all() else Table(items[None])[0]
    if not all(isinstance(item, Value | int | float | np.number) for item in items.flat):
        raise Untraceable(f"{thing!r:.60} in place of numbers")
    return sum((lift(item) * unit for item, unit in zip(items.flat, np.eye(items.size))), constant(0, items.size))


def apply(op: str, *operands: Any) -> Value:
    """An elementwise operation, with constants folded and zeros and ones dropped."""
    args = tuple(map(lift, operands))
    width = max(arg.width for arg in args)
    if any(arg.width not in (1, width) for arg in args):
        raise ValueError(f"vectors of lengths {', '.join(str(arg.width) for arg in args)} cannot be combined")
    if all(arg.op == "constant" for arg in args):
        with np.errstate(all="ignore"):
            return constant(ELEMENTWISE[op](*(np.float64(arg.data) for arg in args)), width)
    first, last = args[0], args[-1]
    if (op in ("multiply", "divide") and first.is_constant(0)) or (op == "multiply" and last.is_constant(0)):
        return constant(0, width)
    if last.is_constant({"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "power": 1}.get(op, np.nan)):
        return spread(first, width)
    if first.is_constant({"add": 0, "multiply": 1}.get(op, np.nan)):
        return spread(last, width)
    if op == "subtract" and first.is_constant(0):
        return spread(-last, width)
    if op == "negative" and first.op == "negative":
        return first.args[0]
    return node(op, args, None, width)


def spread(value: Value, width: int) -> Value:
    """`value` as a vector of that width."""
    if value.width == width:
        return value
    if value.width != 1:
        raise ValueError(f"a vector of length {value.width} stands where one of length {width} is needed")
    return (
        constant(value.data, width)
        if value.op == "constant"
        else node("multiply", (value, constant(1, width)), None, width)
    )


def dot(a: Value, b: Value) -> Value:
    if a.width != b.width:
        raise ValueError(f"vectors of lengths {a.width} and {b.width} have no inner product")
    if a.is_constant(0) or b.is_constant(0):
        return constant(0)
    return a * b if a.width == 1 else node("dot", (a, b))


def part(vector: Value, offset: int, width: int) -> Value:
    if width == vector.width:
        return vector
    return (
        constant(vector.data, width)
        if vector.op == "constant"
        else node("part", (vector, constant(offset)), None, width)
    )


def matvec(matrices: np.ndarray, which: Any, vector: Value) -> Value:
    """`matrices[which] @ vector`."""
    if matrices.shape[2] != vector.width:
        raise ValueError(f"a matrix of shape {matrices.shape[1:]} cannot multiply a vector of length {vector.width}")
    if vector.width == 1:
        return Table(matrices[:, :, 0])[which] * vector
    if matrices.shape[1] == 1:
        return dot(Table(matrices[:, 0])[which], vector)
    return node("matvec", (lift(which), vector), Table(matrices), matrices.shape[1])


def ordered(outputs: Iterable[Value], known: Callable[[Value], bool] = lambda _: False) -> list[Value]:
    """The nodes that `outputs` need, each after its arguments. Those that are `known` are left out, unopened."""
    done: dict[Value, None] = {}
    stack = [(output, False) for output in reversed(list(outputs))]
    while stack:
        value, opened = stack.pop()
        if opened:
            done[value] = None
        elif value not in done and not known(value):
            stack += [(value, True), *((arg, False) for arg in reversed(value.args))]
    return list(done)


def rebuild(value: Value, args: tuple[Value, ...]) -> Value:
    """The same operation on other arguments."""
    if all(new is old for new, old in zip(args, value.args)):
        return value
    if value.op in ELEMENTWISE and value.op != "index":
        return apply(value.op, *args)
    if value.op == "dot":
        return dot(*args)
    return node(value.op, args, value.data, value.width)


def rewrite(outputs: Iterable[Value], rule: Callable[[Value], Value | None]) -> list[Value]:
    """Offer `rule` each node, with its arguments already rewritten. None keeps the node."""
    outputs = list(outputs)
    new: dict[Value, Value] = {}
    for value in ordered(outputs):
        rebuilt = rebuild(value, tuple(new[arg] for arg in value.args))
        replacement = rule(rebuilt)
        new[value] = rebuilt if replacement is None else replacement
    return [new[output] for output in outputs]


def flatten(outputs: Iterable[Value]) -> tuple[list[tuple[str, tuple[int, ...], Any, int]], list[int]]:
    """The graph as a list that pickles at any depth, and the positions of the outputs in it."""
    outputs = list(outputs)
    position = {value: place for place, value in enumerate(ordered(outputs))}
    listed = [(value.op, tuple(position[arg] for arg in value.args), value.data, value.width) for value in position]
    return listed, [position[output] for output in outputs]


def unflatten(listed: list[tuple[str, tuple[int, ...], Any, int]], outputs: list[int]) -> list[Value]:
    values: list[Value] = []
    for op, args, data, width in listed:
        values.append(node(op, tuple(values[arg] for arg in args), data, width))
    return [values[output] for output in outputs]

"""Expressions evaluated with NumPy, at many points and for many agents at once.

Every array has four axes: points, then agents or their rows, then all rows, then coordinates.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from tokenwalk.expressions.rows import OWN_ROWS
from tokenwalk.expressions.value import ELEMENTWISE, Value, ordered


@dataclass(frozen=True)
class Visits:
    """Visits to `agents`, of which the k-th reads the next `counts[k]` of `rows`."""

    agents: np.ndarray
    counts: np.ndarray | None = None
    rows: np.ndarray | None = None

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.counts)])  # type: ignore[arg-type]


def evaluate(
    outputs: Sequence[Value],
    variables: Mapping[str, np.ndarray],
    visits: Visits | None = None,
    row_count: int = 0,
    random: np.random.Generator | None = None,
) -> np.ndarray:
    """The outputs side by side, of shape (points, visits, total width).

    A variable has shape (points, width), or (points, visits, width) where it differs between visits.
    """
    evaluation = _Evaluation(variables, visits, row_count, random)
    needed = ordered(outputs)
    uses = Counter([arg for value in needed for arg in value.args] + list(outputs))
    with np.errstate(all="ignore"):
        for value in needed:
            if is_matrix_row(value):
                continue
            evaluation.known[value] = evaluation.compute(value)
            for arg in value.args:
                uses[arg] -= 1
                if not uses[arg]:
                    evaluation.known.pop(arg, None)
        arrays = [evaluation[output][:, :, 0] for output in outputs]
    points = max([len(array) for array in variables.values()], default=1)
    shape = (points, 1 if visits is None else len(visits.agents))
    return np.concatenate([np.broadcast_to(a, (*shape, o.width)) for a, o in zip(arrays, outputs)], axis=-1)


def is_matrix_row(value: Value) -> bool:
    """Rows of data are multiplied as a matrix where that is possible, and copied out only where it is not."""
    return value.op == "lookup" and value.width > 1 and value.args[0].op == "row"


class _Evaluation:
    def __init__(self, variables: Mapping[str, np.ndarray], visits: Any, row_count: int, random: Any) -> None:
        self.variables, self.visits, self.row_count, self.random = variables, visits, row_count, random
        self.known: dict[Value, np.ndarray] = {}

    def __getitem__(self, value: Value) -> np.ndarray:
        if value not in self.known:
            self.known[value] = self.compute(value)
        return self.known[value]

    def per_row(self, value: Value) -> np.ndarray:
        """`value`, repeated for each of its agent's rows."""
        array = self[value]
        if OWN_ROWS in value.loops or array.shape[1] == 1 or len(self.visits.rows) == array.shape[1]:
            return array
        return np.repeat(array, self.visits.counts, axis=1)

    def compute(self, value: Value) -> np.ndarray:
        match value.op:
            case "constant":
                return np.full((1, 1, 1, value.width), value.data)
            case "variable":
                given = self.variables[value.data]
                return given[:, None, None] if given.ndim == 2 else given[:, :, None]
            case "agent":
                return self.visits.agents[None, :, None, None]
            case "row" if value.data == OWN_ROWS:
                return self.visits.rows[None, :, None, None]
            case "row":
                return np.arange(self.row_count)[None, None, :, None]
            case "uniform":
                return self.random.random((1, len(self.visits.agents), 1, value.width))
            case "lookup":
                return self.lookup(value)
            case "mean":
                return self.mean(value)
            case "dot":
                for row, vector in (value.args, value.args[::-1]):
                    if is_matrix_row(row) and (product := self.matrix_dot(row, vector)) is not None:
                        return product
        args = [self.per_row(arg) if OWN_ROWS in value.loops else self[arg] for arg in value.args]
        match value.op:
            case "dot":
                return np.einsum("...i,...i->...", *args)[..., None]
            case "part":
                return args[0][..., int(value.args[1].data) :][..., : value.width]
            case "matvec":
                return (value.data.array[args[0][..., 0].astype(np.intp)] @ args[1][..., None])[..., 0]
            case "call":
                return value.data.map(args)
        return ELEMENTWISE[value.op](*args)

    def lookup(self, value: Value) -> np.ndarray:
        index, table = value.args[0], value.data.array
        if index.op == "row" and index.data != OWN_ROWS and not value.data.sparse:
            return table.reshape(1, 1, -1, value.width)
        positions = self[index]
        found = table[positions.ravel().astype(np.intp, copy=False)]
        return (found.toarray() if value.data.sparse else found).reshape(*positions.shape[:3], value.width)

    def matrix(self, row: Value) -> Any:
        return row.data.array[self.visits.rows] if OWN_ROWS in row.loops else row.data.array

    def matrix_dot(self, row: Value, vector: Value) -> np.ndarray | None:
        if vector.loops or (OWN_ROWS in row.loops and self[vector].shape[1] > 1):
            return None
        points, agents = self[vector].shape[:2]
        product = self[vector].reshape(-1, row.width) @ self.matrix(row).T
        return product.reshape((points, -1, 1, 1) if OWN_ROWS in row.loops else (points, agents, -1, 1))

    def mean(self, value: Value) -> np.ndarray:
        coefficient, vector = value.args
        if value.data != OWN_ROWS:
            weights = self[coefficient]
            if not is_matrix_row(vector):
                return (weights * self[vector]).mean(axis=2, keepdims=True)
            flat = np.broadcast_to(weights[..., 0], (*weights.shape[:2], self.row_count)).reshape(-1, self.row_count)
            return (flat @ self.matrix(vector)).reshape(*weights.shape[:2], 1, -1) / self.row_count
        weights, visits = self.per_row(coefficient), self.visits
        if is_matrix_row(vector) and weights.shape[0] == weights.shape[2] == 1:
            entries = np.broadcast_to(weights.ravel(), len(visits.rows)).astype(float)
            picker = sp.csr_array((entries, visits.rows, visits.offsets), (len(visits.agents), self.row_count))
            totals = picker @ vector.data.array
            totals = (totals.toarray() if vector.data.sparse else totals)[None, :, None]
        else:
            totals = np.add.reduceat(weights * self.per_row(vector), visits.offsets[:-1], axis=1)
        return totals / visits.counts[:, None, None]

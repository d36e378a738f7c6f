"""The long-run covariance U of the update directions at the root."""

from functools import cached_property

import numpy as np

from tokenwalk.chains.base import Chain, Covariance
from tokenwalk.dynamics import Dynamics
from tokenwalk.expressions.evaluation import Visits, evaluate
from tokenwalk.expressions.rows import AGENT, OWN_ROWS, average
from tokenwalk.expressions.value import Table, Value, node, ordered, rewrite
from tokenwalk.theory.mean_field import CELLS_AT_ONCE, per_visit

_DRAWS = 200_000


class Noise:
    """The walk's part, from its Poisson equation, plus what is drawn afresh at each step."""

    def __init__(self, dynamics: Dynamics, chain: Chain, root: np.ndarray) -> None:
        self.dynamics, self.chain, self.root = dynamics, chain, root
        self.visits = per_visit(dynamics)
        values = self.visits.by_agent(root, np.arange(dynamics.agents))
        self.size = float(np.sqrt(chain.law @ np.einsum("ij,ij->i", values, values)))
        # Half the columns are constant for most rules, and need no solve.
        self.varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
        self.values, self._constants = values[:, self.varying], values[0].copy()

    def covariance(self, discount: float = 1.0) -> Covariance:
        within, stderr = self.within_visits
        if not len(self.varying):
            return Covariance(within, stderr)
        along = self.chain.covariance(self.values, discount)
        if along.matrix is None:
            return along
        errors = [error for error in (stderr, along.stderr) if error is not None]
        return Covariance(
            self._spread(along.matrix) + within, float(np.linalg.norm(errors)) if errors else None, along.note
        )

    @cached_property
    def single_step(self) -> np.ndarray:
        """The covariance of one step's directions, which is U for independent visits."""
        centred = self.values - self.chain.law @ self.values
        return self._spread(centred.T @ (self.chain.law[:, None] * centred)) + self.within_visits[0]

    def whole(self, values: np.ndarray) -> np.ndarray:
        """Rows over the varying columns, with zeros in the others."""
        whole = np.zeros((len(values), len(self.root)))
        whole[:, self.varying] = values
        return whole

    def _spread(self, matrix: np.ndarray) -> np.ndarray:
        return self.whole(self.whole(matrix).T)

    def _deviations(self, sampled: np.ndarray, agents: np.ndarray) -> np.ndarray:
        means = np.tile(self._constants, (len(agents), 1))
        means[:, self.varying] = self.values[agents]
        return sampled - means

    @cached_property
    def within_visits(self) -> tuple[np.ndarray, float | None]:
        """The mean covariance given the agent, and the standard error of its trace if it had to be estimated."""
        dynamics = self.dynamics
        added = np.zeros((len(self.root),) * 2) if dynamics.noise is None else dynamics.noise
        if any(value.op == "visit" and value.data != OWN_ROWS for value in ordered(dynamics.rule.directions)):
            matrix, stderr = self._by_drawing()
            return added + matrix, stderr
        return added + (self._row_by_row() / dynamics.batch if dynamics.draws_rows else 0), None  # type: ignore[operator]

    def _row_by_row(self) -> np.ndarray:
        dynamics, total = self.dynamics, np.zeros((len(self.root),) * 2)
        rows, ones = np.arange(dynamics.row_count), np.ones(dynamics.row_count, dtype=int)
        for piece in self.visits.pieces(rows, ones):
            agents = dynamics.owners[piece]
            sampled = evaluate(
                self.visits.outputs,
                dynamics.rule.named(self.root[None]),
                Visits(agents, ones[piece], rows[piece]),
                len(rows),
            )
            deviations = self._deviations(sampled[0], agents)
            total += deviations.T @ ((self.chain.law / dynamics.counts)[agents, None] * deviations)
        return total

    def _by_drawing(self) -> tuple[np.ndarray, float]:
        dynamics, random, weight = self.dynamics, np.random.default_rng(0), Table(self.dynamics.weights)[AGENT]

        def draw(value: Value) -> Value | None:
            if value.op == "row" and value.data != OWN_ROWS:
                return np.floor(node("uniform", (), value.data) * dynamics.row_count)
            if value.op == "visit":
                return weight * average(value.args[0], OWN_ROWS) if value.data == OWN_ROWS else value.args[0]
            return None

        directions, total, squares = rewrite(dynamics.rule.directions, draw), np.zeros((len(self.root),) * 2), []
        read = dynamics.batch if dynamics.draws_rows else int(dynamics.counts.mean())
        for agents in np.array_split(
            random.choice(dynamics.agents, _DRAWS, p=self.chain.law),
            1 + _DRAWS * read * len(self.root) // CELLS_AT_ONCE,
        ):  # type: ignore[operator]
            visits = dynamics.drawn_visits(agents, random) if dynamics.draws_rows else dynamics.full_visits(agents)
            sampled = evaluate(directions, dynamics.rule.named(self.root[None]), visits, dynamics.row_count, random)
            deviations = self._deviations(sampled[0], agents)
            total += deviations.T @ deviations
            squares.append((deviations**2).sum(axis=1))
        return total / _DRAWS, float(np.concatenate(squares).std() / np.sqrt(_DRAWS))

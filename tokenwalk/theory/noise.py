"""The long-run covariance U of the update directions at the root."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tokenwalk.algorithms.dynamics import Dynamics
from tokenwalk.core.roots import Root
from tokenwalk.expressions import ops
from tokenwalk.expressions.choices import with_choices_made
from tokenwalk.expressions.evaluation import Visits, evaluate
from tokenwalk.expressions.rows import AGENT, OWN_ROWS, as_sampled
from tokenwalk.expressions.value import Table, Value, node, rewrite
from tokenwalk.theory.mean_field import CELLS_AT_ONCE, per_visit
from tokenwalk.walks.chains.base import REPLICATES, Chain, Covariance

_DRAWS = 10_000
_MOST_AGENTS = 4096


class VisitNoise:
    """The walk's part, from its Poisson equation, plus what is drawn afresh at each step. Flat parts are left out."""

    def __init__(self, dynamics: Dynamics, chain: Chain, root: Root, seed: int = 0) -> None:
        self.dynamics, self.chain, self.root, self.seed = dynamics, chain.seeded(seed), root.point, seed
        self.visits, self._roots = per_visit(dynamics), root
        values = self.away(0 * self.root)
        self.size = float(np.sqrt(chain.law @ np.einsum("ij,ij->i", values, values)))
        # Half the columns are constant for most rules, and need no solve.
        self.varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
        self.values, self._constants = values[:, self.varying], values[0].copy()
        self._discounted: dict[float, Covariance] = {}

    def away(self, error: np.ndarray) -> np.ndarray:
        """The mean directions of a visit to each agent, this far from the root."""
        return self._roots.from_nearest(self.visits.by_agent(self.root + error, np.arange(self.dynamics.agents)))

    def covariance(self, discount: float = 1.0) -> Covariance:
        """U, with replicates if any part of it was simulated. Any `sums` are at the `visited` agents."""
        if discount == 1 or (discount and (1 - discount) * self._long_run.window <= 1):
            return self._long_run
        if discount not in self._discounted:
            self._discounted[discount] = self._covariance(discount)
        return self._discounted[discount]

    @cached_property
    def visited(self) -> tuple[np.ndarray, np.ndarray]:
        """The agents and their chances: all of them, or a sample of the law."""
        if len(law := self.chain.law) <= _MOST_AGENTS:
            return np.arange(len(law)), law
        return np.random.default_rng(0).choice(len(law), _MOST_AGENTS, p=law), np.full(_MOST_AGENTS, 1 / _MOST_AGENTS)

    def past(self, discount: float) -> tuple[np.ndarray, bool]:
        """The discounted sum of the directions up to a visit to each `visited` agent, and whether it was solved for.

        Where no linear system gives it, it is regressed on the agent's own directions.
        """
        agents = self.visited[0]
        if self._backwards is self.chain and (sums := self.covariance(discount).sums) is not None:
            return self.whole(sums), True
        if len(self.varying) and (sums := self._backwards.accumulate(self.values, discount)) is not None:
            return self.whole(sums[agents]), True
        own = self.whole(self.values[agents] - self.chain.law @ self.values)
        along = self.covariance(discount).matrix - self.within_visits
        return (own + own @ self._precision @ along) / 2, False

    @cached_property
    def _backwards(self) -> Chain:
        return self.chain.backwards()

    @cached_property
    def _precision(self) -> np.ndarray:
        return np.linalg.pinv(self.between_agents, 1e-10, hermitian=True)

    @cached_property
    def _long_run(self) -> Covariance:
        return self._covariance(1.0)

    def _covariance(self, discount: float) -> Covariance:
        along = self.chain.covariance(self.values, discount) if len(self.varying) else Covariance(np.zeros((0, 0)))
        if along.matrix is None:
            return along
        matrix = self._spread(along.matrix) + self.within_visits
        deviations = [self._spread(replicate - along.matrix) for replicate in along.replicates]
        if self.replicates:
            drawn = np.array(self.replicates)
            deviations = list(drawn - drawn.mean(axis=0) + (deviations or 0))
        sums = None if along.sums is None else along.sums[self.visited[0]]
        return replace(along, matrix=matrix, replicates=[matrix + deviation for deviation in deviations], sums=sums)

    @cached_property
    def single_step(self) -> np.ndarray:
        """The covariance of one step's directions, which is U for independent visits."""
        return self.between_agents + self.within_visits

    @cached_property
    def between_agents(self) -> np.ndarray:
        """The covariance of the visited agent's mean directions."""
        centred = self.values - self.chain.law @ self.values
        return self._spread(centred.T @ (self.chain.law[:, None] * centred))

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
        return self._roots.from_nearest(sampled) - means

    @cached_property
    def within_visits(self) -> np.ndarray:
        """The mean covariance given the agent."""
        dynamics = self.dynamics
        added = np.zeros((len(self.root),) * 2) if dynamics.noise is None else self._roots.across(dynamics.noise)
        if self.replicates:
            return added + np.mean(self.replicates, axis=0)
        return added + self._row_by_row() / dynamics.rows_drawn if dynamics.rows_drawn else added

    @cached_property
    def replicates(self) -> list[np.ndarray]:
        """Independent estimates of that covariance, where the rule multiplies draws and it has no closed form."""
        random = np.random.default_rng(self.seed)
        return [self._by_drawing(random) for _ in range(REPLICATES * self.dynamics.draws_from_all)]

    def _row_by_row(self) -> np.ndarray:
        dynamics, total = self.dynamics, np.zeros((len(self.root),) * 2)
        rows, ones = np.arange(dynamics.row_count), np.ones(dynamics.row_count, dtype=int)
        for piece in self.visits.pieces(ones):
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

    @cached_property
    def _drawn_directions(self) -> list[Value]:
        dynamics, weight = self.dynamics, Table(self.dynamics.weights)[AGENT]

        def draw(value: Value) -> Value | None:
            if value.op is ops.ROW and value.data != OWN_ROWS:
                return np.floor(node(ops.UNIFORM, (), value.data) * dynamics.row_count)
            return as_sampled(value, weight) if value.op is ops.VISIT else None

        return rewrite(with_choices_made(dynamics.rule.directions), draw)

    def _by_drawing(self, random: np.random.Generator) -> np.ndarray:
        dynamics, directions, total = self.dynamics, self._drawn_directions, np.zeros((len(self.root),) * 2)
        visited = random.choice(dynamics.agents, _DRAWS, p=self.chain.law)
        cells = _DRAWS * (dynamics.rows_drawn or int(dynamics.counts.mean())) * len(self.root)
        for agents in np.array_split(visited, min(_DRAWS, 1 + cells // CELLS_AT_ONCE)):
            visits = dynamics.drawn_visits(agents, random) if dynamics.rows_drawn else dynamics.full_visits(agents)
            sampled = evaluate(directions, dynamics.rule.named(self.root[None]), visits, dynamics.row_count, random)
            deviations = self._deviations(sampled[0], agents)
            total += deviations.T @ deviations
        return total / _DRAWS

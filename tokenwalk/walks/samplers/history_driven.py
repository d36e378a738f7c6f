from dataclasses import replace

import numpy as np
from pydantic import Field

from tokenwalk.inputs.graph import Graph
from tokenwalk.walks.chains.feedback import VisitFeedback
from tokenwalk.walks.movers.alias import alias_table
from tokenwalk.walks.movers.descriptions import Random, StepMover
from tokenwalk.walks.samplers.base import Walk
from tokenwalk.walks.samplers.mh import MetropolisHastings, metropolis, metropolis_chain


class HistoryDriven(MetropolisHastings):
    """mh towards its `target` times (visits / target)^−`alpha`, in constant time a step.

    The counts start at N times the target. The covariance of the visits is `mh`'s over 2 alpha + 1 (Hu, Ma and Eun
    2025). The counts change on the timescale 1/n, so in the limit only an iterate with step power 1 gains.

        samplers = ["mh", { name = "history-driven", alpha = 5 }]
    """

    name = "history-driven"

    alpha: float = Field(default=1.0, ge=0, le=25)

    def walk(self, graph: Graph) -> Walk:
        plain, edges = super().walk(graph), graph.adjacency
        law = plain.law
        thresholds, aliases = np.empty(0, np.uint32), np.empty(0, np.int64)
        if graph.weighted:
            thresholds, aliases = alias_table(edges.indptr[:-1], graph.degree, edges.data)
        by_agent = np.column_stack([law / edges.sum(axis=1), 1 / (graph.size * law)])
        alpha = int(self.alpha) if self.alpha.is_integer() else self.alpha  # a whole power is a few products
        constants = by_agent, alpha, edges.indptr, thresholds, aliases
        # As the counts even out, it moves as often as mh.
        mover = StepMover(
            _step, law, edges.indptr, graph.heads, np.ones(graph.size), constants, True, plain.move_chance
        )
        chain = metropolis_chain(metropolis(edges, law)[0], law)
        chain.feedback = VisitFeedback(law, chain.flow, self.alpha)
        return replace(plain, mover=mover, chain=chain)


def _step(
    agent: int,
    neighbours: np.ndarray,
    excess: np.ndarray,
    random: Random,
    by_agent: np.ndarray,
    alpha: float,
    first: np.ndarray,
    thresholds: np.ndarray,
    aliases: np.ndarray,
) -> int:
    """`excess` is visits / target. `by_agent` holds target / strength, and what one visit adds to the excess."""
    here = np.uint32(agent)
    excess[here] = mine = excess[here] + by_agent[here, 1]
    bits = random.integers(len(neighbours) << 32)  # one draw serves twice, at the resolution that mh has
    choice, coin = bits >> 32, (bits & 0xFFFFFFFF) * 2.0**-32
    if len(aliases) and random.random() * 2.0**32 >= thresholds[first[here] + choice]:
        choice = aliases[first[here] + choice] - first[here]
    there = np.uint32(neighbours[np.uint32(choice)])
    theirs = excess[there]
    if alpha != 1:
        mine, theirs = (mine / theirs) ** alpha, 1.0
    accepted = coin * by_agent[here, 0] * theirs < by_agent[there, 0] * mine
    return int(there if accepted else here)

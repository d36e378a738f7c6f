import numpy as np

from tokenwalk.chains.non_backtracking import NonBacktrackingChain
from tokenwalk.inputs.graph import Graph
from tokenwalk.samplers.base import Sampler, Walk
from tokenwalk.walking.movers import TableMover


class NonBacktrackingWalk(Sampler):
    """The non-backtracking walk: a uniform neighbour other than the last, unless there is no other.

    It has the law of `srw`, and no larger a variance for any function (Neal 2004; Lee, Xu and Eun 2012).

        samplers = ["nbrw"]
    """

    name = "nbrw"

    def walk(self, graph: Graph) -> Walk:
        chain = NonBacktrackingChain(graph)
        return Walk(chain.law, "local", _mover(graph), chain, self.notices(graph))


def _mover(graph: Graph) -> TableMover:
    """A state is the edge that leads back. With each agent's edges listed twice, the others follow it."""
    edges = np.arange(len(graph.heads), dtype=np.int32)
    degree = np.repeat(graph.degree, graph.degree)
    listed_at = edges + np.repeat(graph.adjacency.indptr[:-1], graph.degree)
    successors = np.empty(2 * len(edges), np.int32)
    successors[listed_at] = successors[listed_at + degree] = graph.reverse
    law = np.full(len(edges), 1 / len(edges))
    return TableMover(law, graph.tails, listed_at + 1, np.maximum(degree - 1, 1), successors)

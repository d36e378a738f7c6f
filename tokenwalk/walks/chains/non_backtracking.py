"""The non-backtracking walk lives on directed edges, but its Poisson equation reduces to one on nodes."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from tokenwalk.inputs.graph import Graph
from tokenwalk.walks.chains.base import Chain
from tokenwalk.walks.chains.centring import centre
from tokenwalk.walks.chains.network import Network


class NonBacktrackingChain(Chain):
    """With discount λ, let g_ij be the sum accumulated from arriving at j from i, and c_j = λ / (d_j − 1).

    Then g_ij = a_j − c_j g_ji, where a_j = f_j + c_j Σ_k g_jk; a leaf has c = 0 and a = f + λ g. Solving each pair
    of opposite edges leaves a network for a / (1 + c), with conductances λ (1 + c_i)(1 + c_j) / (1 − c_i c_j).
    """

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph.degree / graph.degree.sum())
        self._graph = graph
        self._onward = np.maximum(graph.degree - 1, 1)
        # On a cycle or a path it never chooses, and goes round.
        self.exact_zero = self.repeats = bool(graph.degree.max() <= 2)
        self.one_round = (graph.size if graph.degree.min() == 2 else len(graph.heads)) * self.exact_zero

    def _accumulate(self, centred: np.ndarray, discount: float) -> np.ndarray | None:
        network, groups = self._cached(discount, self._network)
        gain = 1 + self._echo(discount)
        mass = gain * self._onward
        values = centre(centred, mass)
        averaging = sp.csr_array((mass / np.bincount(groups, mass)[groups], (groups, np.arange(len(groups)))))
        potentials = network.potentials(averaging @ values)
        if potentials is None:
            return None
        later = (gain[:, None] * potentials[groups] - values) * (self._onward / self._graph.degree)[:, None]
        return centre(values + later, self.law)

    def _echo(self, discount: float) -> np.ndarray:
        return discount * (self._graph.degree > 1) / self._onward

    def _network(self, discount: float) -> tuple[Network, np.ndarray]:
        """The network, and the node of it that stands for each agent."""
        graph, echo = self._graph, self._echo(discount)
        mass = (1 + echo) * self._onward
        at_tail, at_head = echo[graph.tails], echo[graph.heads]
        resistance = (1 - at_tail * at_head) / ((1 + at_tail) * (1 + at_head))
        shorted = resistance == 0
        if not shorted.any():
            conductance = sp.csr_array((discount / resistance, graph.heads, graph.adjacency.indptr))
            return Network(conductance, mass, 1 - discount), np.arange(graph.size)
        # At λ = 1 an edge between two nodes of degree 2 has no resistance, so its ends are one node.
        shorts = sp.coo_array((shorted[shorted], (graph.tails[shorted], graph.heads[shorted])), graph.adjacency.shape)
        count, groups = connected_components(shorts, directed=False)
        tails, heads = groups[graph.tails], groups[graph.heads]
        apart = tails != heads
        conductance = sp.csr_array((discount / resistance[apart], (tails[apart], heads[apart])), (count, count))
        return Network(conductance, np.bincount(groups, mass), 1 - discount), groups

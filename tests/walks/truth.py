"""Dense, slow and obvious versions of each chain, written from the definitions."""

from pathlib import Path

import networkx as nx
import numpy as np
from hypothesis import strategies

from tokenwalk.inputs.graph_sources import GraphOptions, load_graph
from tokenwalk.native.streams import trial_keys
from tokenwalk.study.sample_agents import with_sample_agents
from tokenwalk.walks.movers.walker import Walker
from tokenwalk.walks.samplers import SAMPLERS, StepSampler

SHAPES = {
    "karate": nx.karate_club_graph(),
    "edge": nx.path_graph(2),
    "path": nx.path_graph(7),
    "even cycle": nx.cycle_graph(6),
    "odd cycle": nx.cycle_graph(5),
    "star": nx.star_graph(5),
    "bipartite": nx.complete_bipartite_graph(2, 4),
    "barbell": nx.barbell_graph(4, 3),
    "tadpole": nx.tadpole_graph(5, 3),
    "petersen": nx.petersen_graph(),
}


def graph_of(source, **options):
    return with_sample_agents(load_graph(GraphOptions(source=source, **options), Path()))


def walk_of(name, graph, **options):
    return SAMPLERS.build({"name": name, **options}).walk(graph)


def noise(rows, columns=3):
    return np.random.default_rng(0).standard_normal((rows, columns)) + 1


def paths_of(walk, steps, trials, seed=0):
    walker = Walker(walk.mover)
    paths = np.empty((steps, trials), np.int32)
    walker.advance(walker.start(trial_keys(trials, seed)), paths)
    return paths


def standard_errors_off(samples, expected):
    return abs(samples.mean(axis=0) - expected) / (samples.std(axis=0, ddof=1) / np.sqrt(len(samples)))


@strategies.composite
def connected_graphs(draw):
    size = draw(strategies.integers(2, 10))
    graph = nx.Graph((node, draw(strategies.integers(0, node - 1))) for node in range(1, size))
    nodes = strategies.integers(0, size - 1)
    graph.add_edges_from(draw(strategies.lists(strategies.tuples(nodes, nodes), max_size=12)))
    return graph_of(graph)


def srw_matrix(graph):
    adjacency = graph.adjacency.toarray()
    return adjacency / adjacency.sum(axis=1, keepdims=True)


def mh_matrix(graph, target=None):
    proposal = srw_matrix(graph)
    target = np.ones(graph.size) if target is None else target
    matrix = np.zeros_like(proposal)
    for i, j in zip(*proposal.nonzero()):
        matrix[i, j] = proposal[i, j] * min(1, target[j] * proposal[j, i] / (target[i] * proposal[i, j]))
    return matrix + np.diag((1 - matrix.sum(axis=1)).clip(0))


def _on_edges(graph, moves):
    """The chain on pairs (last agent, agent). `moves(i, j)` lists (probability, next pair)."""
    pairs = {pair: state for state, pair in enumerate(zip(graph.tails.tolist(), graph.heads.tolist()))}
    matrix = np.zeros((len(pairs), len(pairs)))
    for pair, state in pairs.items():
        for chance, following in moves(*pair):
            matrix[state, pairs[following]] += chance
    return matrix, graph.heads


def nbrw_chain(graph):
    srw = srw_matrix(graph)

    def moves(i, j):
        onward = [(srw[j, k] / max(1 - srw[j, i], 1 - srw[j, k]), (j, k)) for k in graph.neighbours(j) if k != i]
        return [*onward, (round(1 - sum(chance for chance, _ in onward), 14), (j, i))]

    return _on_edges(graph, moves)


def mhda_chain(graph):
    mh = mh_matrix(graph)

    def moves(i, j):
        others = [k for k in graph.neighbours(j) if k != i]
        diverted = [(mh[j, i] / len(others) * min(1, (mh[j, k] / mh[j, i]) ** 2), (j, k)) for k in others]
        back = max(0, mh[j, i] - sum(chance for chance, _ in diverted))
        return [(mh[j, j], (i, j)), (back, (j, i)), *diverted, *((mh[j, k], (j, k)) for k in others)]

    return _on_edges(graph, moves)


def dense_chain(name, graph):
    """The transition matrix, and the agent of each state."""
    if name in ("nbrw", "mhda"):
        return nbrw_chain(graph) if name == "nbrw" else mhda_chain(graph)
    matrices = {
        "iid": np.full((graph.size, graph.size), 1 / graph.size),
        "srw": srw_matrix(graph),
        "mh": mh_matrix(graph),
        "lazy": (np.eye(graph.size) + srw_matrix(graph)) / 2,
    }
    return matrices[name], np.arange(graph.size)


def long_run_matrix(matrix):
    """The Cesàro limit of the matrix's powers."""
    limit = (np.eye(len(matrix)) + matrix) / 2
    for _ in range(40):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    return limit


def dense_theory(matrix, agents, values, discount=1.0):
    """The law on agents, the accumulated values and the covariance, by the fundamental matrix."""
    limit = long_run_matrix(matrix)
    state_law = limit.mean(axis=0)
    law = np.bincount(agents, state_law)
    centred = (values - law @ values)[agents]
    solution = np.linalg.solve(np.eye(len(matrix)) - discount * (matrix - limit), centred)
    weighted = state_law[:, None] * centred
    accumulated = np.eye(len(law))[agents].T @ (state_law[:, None] * solution) / law[:, None]
    return law, accumulated, weighted.T @ solution + solution.T @ weighted - weighted.T @ centred


class Hesitant(StepSampler):
    """A user's version of lazy, with a hold of 0.7."""

    name = "hesitant"

    def law(self, graph):
        return graph.degree

    @staticmethod
    def step(agent, neighbours, memory, random):
        return neighbours[random.integers(len(neighbours))] if random.random() < 0.3 else agent

"""`predict` and graph loading: beside dense algebra, and at a million nodes."""

import resource
import tempfile
from pathlib import Path

import numpy as np
import scipy.linalg
from timing import Row, best_seconds, speed_ratio

import tokenwalk as tw
from tokenwalk.inputs.graph_sources import graph_from


def scale_free(nodes: int) -> tw.Graph:
    return graph_from({"source": "barabasi-albert", "n": nodes, "m": 5, "seed": 1})


def momentum_on(graph: tw.Graph, sampler: str) -> tw.Experiment:
    random = np.random.default_rng(0)
    features = random.standard_normal((graph.size, 10))
    labels = features.sum(axis=1) + random.standard_normal(graph.size) > 0
    return tw.Experiment(
        graph=graph, data=(features, labels), problem="logistic", optimizer="momentum", samplers=sampler
    )


def beside_dense() -> Row:
    graph = scale_free(5000)
    transitions, law = (graph.adjacency / graph.degree[:, None]).toarray(), graph.degree / graph.degree.sum()
    matrix = np.eye(graph.size) - transitions + law
    ratio = speed_ratio(momentum_on(graph, "srw").predict, lambda: scipy.linalg.inv(matrix), repeats=3)
    return "predict at 5,000 nodes: speed over the dense fundamental matrix's", ratio, ">= 20"


def growth(what: str, works: list) -> Row:
    small, large = best_seconds(*works, repeats=2)
    return f"{what}: time at 10^6 nodes ({large:.1f} s) over that at 10^5", large / small, "<= 15"


def measure() -> list[Row]:
    rows, graphs = [beside_dense()], [scale_free(10**5), scale_free(10**6)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{graph.size}.txt") for graph in graphs]
        for graph, path in zip(graphs, paths):
            np.savetxt(path, np.column_stack([graph.tails, graph.heads])[graph.tails < graph.heads], "%d")
        rows.append(growth("loading an edge list", [lambda path=path: graph_from(path) for path in paths]))
    for sampler in ("srw", "nbrw"):
        rows.append(growth(f"predict for {sampler}", [momentum_on(graph, sampler).predict for graph in graphs]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [*rows, ("peak memory of all these, GB", peak, "<= 4")]

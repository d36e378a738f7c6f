"""Bare walks: beside QuantEcon, beside a user's twin, and through a hub. Run it directly to print the rows."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from quantecon import MarkovChain

from tokenwalk.inputs.graph import Graph
from tokenwalk.inputs.graph_sources import GraphOptions, load_graph
from tokenwalk.samplers import SAMPLERS, MatrixSampler, Walk
from tokenwalk.walking.streams import trial_keys
from tokenwalk.walking.walker import Walker

TRIALS, STEPS, REPEATS = 32, 2**16, 7
HUB_DEGREE = 100_000


class UsersSimpleWalk(MatrixSampler):
    name = "users-srw"

    def transitions(self, graph: Graph) -> sp.sparray:
        return graph.adjacency / graph.degree[:, None]


def graph_of(source: str, **arguments: int) -> Graph:
    return load_graph(GraphOptions(source=source, **arguments), Path())


def walking(walk: Walk) -> Callable[[], object]:
    """Like `MarkovChain.simulate`, it draws the starts and returns whole paths in a new array."""
    walker, keys = Walker(walk.mover), trial_keys(TRIALS, seed=0)
    return lambda: walker.advance(walker.start(keys), np.empty((STEPS, TRIALS), np.int32))


def speed_ratio(ours: Callable[[], object], theirs: Callable[[], object]) -> float:
    """From the best time of each. They take turns, so that a busy machine slows both."""
    seconds = np.empty((REPEATS, 2))
    for repeat in range(REPEATS):
        for side, work in enumerate((ours, theirs)):
            began = time.perf_counter()
            work()
            seconds[repeat, side] = time.perf_counter() - began
    return float(seconds[:, 1].min() / seconds[:, 0].min())


def hub_cost(name: str) -> float:
    """A step on a star, over one on a graph with as many edges and no hub. Paying the degree would give thousands."""
    star = graph_of("star", n=HUB_DEGREE)
    level = graph_of("random-regular", d=4, n=HUB_DEGREE // 2, seed=1)
    return 1 / speed_ratio(*(walking(SAMPLERS.build(name).walk(graph)) for graph in (star, level)))


def measure() -> list[tuple[str, float, str]]:
    graph = graph_of("barabasi-albert", n=5000, m=5, seed=1)
    built_in = walking(SAMPLERS.build("srw").walk(graph))
    rival = MarkovChain(sp.csr_matrix(UsersSimpleWalk().transitions(graph)))
    beside_rival = speed_ratio(built_in, lambda: rival.simulate(STEPS, num_reps=TRIALS, random_state=0))
    beside_twin = speed_ratio(walking(UsersSimpleWalk().walk(graph)), built_in)
    worst_hub = max(hub_cost(name) for name in ("srw", "nbrw", "shuffled-walk"))  # at the hub every other step
    return [
        ("speed of a bare srw walk, over QuantEcon's on a sparse chain", beside_rival, ">= 3"),
        ("speed of a bare srw walk written as a user's matrix, over the built-in's", beside_twin, ">= 0.8"),
        ("cost of a step with a hub of 10^5 neighbours, over none (worst of three samplers)", worst_hub, "<= 3"),
    ]


if __name__ == "__main__":
    for description, ratio, target in measure():
        print(f"{ratio:8.2f}  {target:7} {description}")

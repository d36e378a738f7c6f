"""How often `predict` gives a slow forecast on random experiments, and how often trials show it to be wrong.

    python benchmarks/forecast_audit.py [--wide | --real] [first seed] [last seed]

The plain audit varies the graph, the data, three optimizers and seven walks. The wide one has other graphs, walks,
problems and rules, and adds batches, local steps, tokens and failures. The real one has the bundled data sets, weighted
graphs, classes, games and nested problems, far starts, and steps that are slow to forget.
"""

import argparse
import logging
from collections import Counter
from functools import partial
from unittest.mock import patch

import networkx as nx
import numpy as np

import tokenwalk as tw
from tokenwalk.theory.forecast import Forecaster

GRAPHS = {
    "ring": lambda n, seed: nx.cycle_graph(n),
    "grid": lambda n, seed: nx.convert_node_labels_to_integers(nx.grid_2d_graph(n // 5, 5)),
    "scale-free": lambda n, seed: nx.barabasi_albert_graph(n, 2, seed=seed),
    "small-world": lambda n, seed: nx.connected_watts_strogatz_graph(n, 4, 0.2, seed=seed),
    "barbell": lambda n, seed: nx.barbell_graph(n // 2 - 2, 4),
    "caves": lambda n, seed: nx.connected_caveman_graph(n // 5, 5),
    "tree": lambda n, seed: nx.random_labeled_tree(n, seed=seed),
}
OTHER_GRAPHS = {
    "wheel": lambda n, seed: nx.wheel_graph(n),
    "ladder": lambda n, seed: nx.circular_ladder_graph(n // 2),
    "lollipop": lambda n, seed: nx.lollipop_graph(n - 5, 5),
    "cliques": lambda n, seed: nx.ring_of_cliques(n // 6, 6),
    "clustered": lambda n, seed: nx.powerlaw_cluster_graph(n, 3, 0.5, seed=seed),
    "shortcuts": lambda n, seed: nx.newman_watts_strogatz_graph(n, 2, 0.3, seed=seed),
    "bipartite": lambda n, seed: nx.complete_bipartite_graph(n // 3, n - n // 3),
}


def one_of(random, *choices):
    return choices[random.integers(len(choices))]


def experiment(seed, wide=False):
    random = np.random.default_rng([seed, 1] if wide else seed)
    pick = partial(one_of, random)
    n = pick(15, 30, 60, 120) if wide else pick(20, 40, 80)
    graph, width = pick(*(OTHER_GRAPHS if wide else GRAPHS).values())(n, seed), pick(2, 4, 8)
    x = random.normal(size=(len(graph) * pick(1, 3 + 2 * wide), width)) * np.geomspace(1, pick(1, 0.3), width)
    signal = x @ random.normal(size=width)
    problem = {"name": pick("logistic", "huber" if wide else "logistic", "least-squares"), "l2": pick(1, 0.1, 0.01)}
    y = signal + random.normal(size=len(x))
    optimizer = {"name": pick("momentum", "averaged", "sgd")}
    if pick(False, False, True):
        optimizer = {"name": "sgd", "slow": {"scale": pick(0.002, 0.02), "power": 0}}
    sampler = {"name": pick("srw", "nbrw", "mh", "iid", "srw", "shuffled-walk", "shuffle", "lazy")}
    steps = pick(3000, 30_000, 100_000)
    data = {"source": (x, y > 0 if problem["name"] == "logistic" else y), "partition": pick("random", "sorted")}
    if wide:
        constant = {"name": "momentum", "slow": {"scale": 0.005, "power": 0}, "fast": {"scale": 0.1, "power": 0}}
        optimizer = pick(
            optimizer, optimizer, optimizer, constant, {"name": "sgd", "slow": {"power": 0.7, "scale": 0.2}}
        )
        optimizer |= pick({}, {}, {"batch": 1}, {"batch": 2})
        optimizer |= pick({}, {}, {}, {"tokens": 3}, {"tokens": 4, "average_every": 20})
        name = pick(
            "srw", "nbrw", "mh", "mhda", "lazy", "iid", "shuffled-walk", "rotor", "shuffle", "reshuffle", "tour"
        )
        sampler, steps = (
            {"name": name} | pick({}, {}, {}, {"failure": 0.3}, {"local_steps": 4}),
            pick(2500, 11_111, 54_321),
        )
        if name in ("iid", "shuffle", "reshuffle"):
            sampler.pop("failure", None)
    return tw.Experiment(graph=graph, data=data, problem=problem, optimizer=optimizer, samplers=[sampler], steps=steps)


def real_experiment(seed):
    random = np.random.default_rng([seed, 2])
    pick = partial(one_of, random)
    graph = pick(
        {"source": "karate"},
        {"source": "karate", "weighted": True},
        {"source": nx.convert_node_labels_to_integers(nx.florentine_families_graph())},
        {"source": nx.random_regular_graph(3, 24, seed=seed)},
        {"source": nx.hypercube_graph(5)},
    )
    source, problem, rules = pick(
        ("breast-cancer", "logistic", ["sgd", "momentum", "averaged"]),
        ("breast-cancer", "logistic", ["sgd", "momentum", "averaged"]),
        ("diabetes", "least-squares", ["sgd", "momentum", "averaged"]),
        ("iris", "softmax", ["sgd", "momentum"]),
        ("wine", "softmax", ["sgd", "momentum"]),
        ("quadratic-game", "quadratic-game", ["sgda"]),
        ("breast-cancer", "penalty-tuning", ["bilevel"]),
    )
    data, optimizer = {"source": source, "rows": 136, "seed": seed}, {"name": pick(*rules)}
    if problem not in ("quadratic-game", "penalty-tuning"):
        data |= {"standardize": True, "partition": pick("random", "sorted")}
        problem = {"name": problem, "l2": pick(1, 1, 0.1, 0.01)}
        optimizer |= pick({}, {}, {"batch": 2}, {"start": {"slow": 0.5}})
        if optimizer["name"] != "averaged":
            optimizer |= pick({}, {}, {"slow": {"scale": pick(0.6, 2) / problem["l2"], "offset": 100 / problem["l2"]}})
    sampler = {"name": pick("srw", "nbrw", "mh", "iid", "shuffled-walk", "rotor", "shuffle", "reshuffle", "tour")}
    if sampler["name"] == "tour":
        graph.pop("weighted", None)
    if sampler["name"] in ("srw", "nbrw", "shuffled-walk") and graph["source"] == "karate":
        sampler |= pick({}, {"start": 11})
    steps = pick(2000, 20_000, 100_000)
    return tw.Experiment(graph=graph, data=data, problem=problem, optimizer=optimizer, samplers=[sampler], steps=steps)


def predicted(study):
    """Whether the forecast is given, and its value even if it is withheld."""
    found, forecast = [], Forecaster.forecast

    def watched(*arguments):
        found.append(forecast(*arguments))
        return found[-1]

    with patch.object(Forecaster, "forecast", watched):
        given = study.predict().cases[0].slow.forecast
    parts = found and found[-1]["slow"].parts
    return given is not None, sum(parts.values()) if given is None and parts else given


def verdict(given, value, estimate, stderr):
    """A forecast is wrong if it misses by more than a tenth and three standard errors."""
    right = None not in (value, estimate) and abs(value - estimate) <= estimate / 10 + 3 * stderr
    return (("rightly withheld", "needlessly withheld"), ("wrong", "right"))[given][bool(right)]


def audit(study, trials=512):
    # The prediction comes first, since a later one would reuse the run's theory unwatched.
    forecast = predicted(study)
    measured = study.run(trials=trials, progress=False).cases[0].slow
    return verdict(*forecast, measured.estimate, measured.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wide", action="store_const", dest="family", const=partial(experiment, wide=True))
    parser.add_argument("--real", action="store_const", dest="family", const=real_experiment)
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 150])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    verdicts = {seed: audit((options.family or experiment)(seed)) for seed in range(*options.seeds)}
    counts = Counter(verdicts.values())
    print(f"given {counts['right'] + counts['wrong']} of {len(verdicts)}")
    print(f"wrong {counts['wrong']}", [seed for seed, found in verdicts.items() if found == "wrong"])
    print(f"needlessly withheld {counts['needlessly withheld']}")

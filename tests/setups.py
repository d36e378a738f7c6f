"""Small experiments, and plain dense versions of what the library computes."""

import re

import networkx as nx
import numpy as np
from sklearn.datasets import load_breast_cancer

import tokenwalk as tw
from tokenwalk.study.plan import Plan

TUMOURS = {"source": "breast-cancer", "standardize": True}
# Four rows for each of karate's agents, which is quick to simulate.
FEW_TUMOURS = TUMOURS | {"rows": 136}


def on_karate(optimizer, samplers="srw", problem="logistic", data=FEW_TUMOURS, **run):
    return tw.Experiment(graph="karate", data=data, problem=problem, optimizer=optimizer, samplers=samplers, **run)


def on_a_ring(optimizer, sampler="srw", agents=60, steps=20_000):
    """Neighbours hold like labels, so a slow walk's memory is felt."""
    graph, data = nx.cycle_graph(agents), {"source": "diabetes", "standardize": True, "partition": "sorted"}
    return tw.Experiment(
        graph=graph, data=data, problem="least-squares", optimizer=optimizer, samplers=sampler, steps=steps
    )


def assert_estimate_agrees(figures, expected=None, precision=0.07):
    """Within 4 standard errors, each small enough for that to mean something."""
    expected = figures.forecast if expected is None else expected
    assert expected is not None, figures.note
    assert figures.stderr <= precision * expected
    assert abs(figures.estimate - expected) <= 4 * figures.stderr


def tumours():
    features, labels = load_breast_cancer(return_X_y=True)
    return (features - features.mean(axis=0)) / features.std(axis=0), labels.astype(float)


def karate_walk():
    """The simple random walk's transition matrix and stationary law."""
    adjacency = nx.to_numpy_array(nx.karate_club_graph(), weight=None)
    return adjacency / adjacency.sum(axis=1, keepdims=True), adjacency.sum(axis=1) / adjacency.sum()


def stationary_law(transitions):
    size = len(transitions)
    return np.linalg.solve((np.eye(size) - transitions + 1).T, np.ones(size))


def long_run_covariance(transitions, values):
    """From the fundamental matrix."""
    law = stationary_law(transitions)
    centred = values - law @ values
    half = centred.T @ (law[:, None] * np.linalg.solve(np.eye(len(law)) - transitions + law, centred))
    return half + half.T - centred.T @ (law[:, None] * centred)


def sigmoid(margin):
    return 1 / (1 + np.exp(-margin))


def study_of(experiment):
    return Plan("test", experiment.specifications, experiment.base).study()


def remedies(text):
    """The alternatives that a text offers, each as changes by dotted key."""
    found = [re.findall(r"(\w+(?:\.\w+)+) = (true|[\d_.e+-]*\d)", part) for part in re.split("; or |Or else", text)]
    return [{key: parsed(value) for key, value in own} for own in found if own]


def parsed(value):
    return value == "true" or (int(value) if value.replace("_", "").isdigit() else float(value))

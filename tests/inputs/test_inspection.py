import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from inputs.reading import graph_of

from tokenwalk.inputs import inspection
from tokenwalk.inputs.data_sources import DataOptions
from tokenwalk.inputs.graph_sources import GraphOptions


def as_json(reading):
    return json.loads(json.dumps(reading, allow_nan=False))


@pytest.mark.parametrize(("n", "bipartite"), [(7, False), (8, True), (2000, True)])
def test_a_cycle(n, bipartite):
    reading = as_json(inspection.inspect_graph(GraphOptions(source="cycle", n=n), Path()))
    assert (reading["nodes"], reading["edges"], reading["bipartite"]) == (n, n, bipartite)
    assert reading["spectral_gap"] == pytest.approx(1 - np.cos(2 * np.pi / n))


def test_the_gap_of_a_graph_too_wide_to_factor(monkeypatch):
    monkeypatch.setattr(inspection, "_FACTOR_WORK", 0)
    assert inspection.spectral_gap(graph_of("hypercube", n=9)) == pytest.approx(2 / 9, rel=1e-4)


def test_a_disconnected_graph_is_described_not_refused():
    source = nx.Graph([(1, 2), (3, 4), (4, 5), (5, 3)])
    source.add_node(6)
    reading = as_json(inspection.inspect_graph(GraphOptions(source=source), Path()))
    assert (reading["component_sizes"], reading["bipartite"], reading["names"]) == ([3, 2, 1], False, list("123456"))
    assert reading["degrees"] == {"min": 0, "median": 1.5, "mean": 8 / 6, "max": 2, "leaves": 2}
    assert reading["spectral_gap"] == pytest.approx(1.5)


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_scales_and_labels(convert):
    source = convert([[0.0, 5.0], [-2000.0, 5.0]]), ["well", "ill"]
    reading = as_json(inspection.inspect_data(DataOptions(source=source), Path()))
    assert reading["scales"][0] == {"name": "1", "mean": -1000, "deviation": 1000, "min": -2000, "max": 0}
    assert (reading["labels"]["counts"], reading["labels"]["positive"]) == ({"ill": 1, "well": 1}, "well")
    assert (reading["constant_features"], reading["nonzeros"]) == (1, 3)
    assert "standardize = true" in reading["notices"][-1]

"""What the tests of the inputs share."""

import os
from pathlib import Path

import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, settings

from tokenwalk.inputs.data_sources import DataOptions, load_data
from tokenwalk.inputs.graph_sources import GraphOptions, read_graph

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
DATA = Path(os.environ.get("TOKENWALK_DATA", "no-such-folder")).resolve()
needs_data = pytest.mark.skipif(not (DATA / "a9a").is_file(), reason="TOKENWALK_DATA does not hold the paper's data")


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def graph_of(source, **keys):
    return read_graph(GraphOptions(source=source, **keys), Path())


def data_of(source, **keys):
    return load_data(DataOptions(source=source, **keys), Path())


def links(graph):
    """Each edge's weight, by the names of its ends as text."""
    names = [str(name) for name in graph.names]
    ends = zip(graph.tails, graph.heads, graph.adjacency.data)
    return {frozenset((names[tail], names[head])): weight for tail, head, weight in ends}


def drawn(edges):
    """The links that a string such as "a-b b-c:2.5" stands for."""
    parts = (edge.partition(":") for edge in edges.split())
    return {frozenset(ends.split("-")): float(weight or 1) for ends, _, weight in parts}


def rows_of(dataset):
    return (dataset.features.toarray() if sp.issparse(dataset.features) else dataset.features).tolist()

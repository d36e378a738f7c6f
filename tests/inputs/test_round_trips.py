import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from inputs.reading import SEEDED, data_of, graph_of, links, rows_of
from inputs.writers import DATA_WRITERS, INTEGER_GRAPH_WRITERS, MATRIX_WRITERS, NAMED_GRAPH_WRITERS, UNWEIGHTED_WRITERS

from tokenwalk.errors import InputError

QUICK = settings(SEEDED, max_examples=25)
INTEGERS = st.integers(-5, 40) | st.integers(0, 10**15)
WORDS = st.sampled_from(["NA", "null", "nan", "True", "New York", "Portland, OR", "a;b", "O'Hare", "Zürich", "<b>&"])
NAMES = WORDS | st.text("abuvwXYé_", min_size=1, max_size=4)


@st.composite
def graphs(draw, names):
    """Connected, with weights that every writer spells exactly."""
    nodes = draw(st.lists(names, min_size=2, max_size=12, unique=True))
    tree = [(node, draw(st.sampled_from(nodes[: index + 1]))) for index, node in enumerate(nodes[1:])]
    chords = draw(st.lists(st.tuples(st.sampled_from(nodes), st.sampled_from(nodes)), max_size=12))
    weights = st.integers(1, 8000).map(lambda quarters: quarters / 4)
    return nx.Graph([(tail, head, {"weight": draw(weights)}) for tail, head in tree + chords if tail != head])


def assert_reads_as(path, graph):
    try:
        found = graph_of(path, weighted=True)
    except InputError as error:
        # Three weighted edges make a square table, and a first edge may equal the counts. Both are asked about.
        assert "may be a matrix" in str(error) or "may be an edge or the counts" in str(error)
        found = graph_of(path, weighted=True, format="edge-list", header=False)
    assert found.size == len(graph)
    assert links(found) == {frozenset(map(str, ends)): weight for *ends, weight in graph.edges(data="weight")}
    return found


@pytest.mark.parametrize("name", NAMED_GRAPH_WRITERS)
@QUICK
@given(graph=graphs(NAMES))
def test_named_graphs(tmp_path, name, graph):
    NAMED_GRAPH_WRITERS[name](graph, tmp_path / name)
    assert_reads_as(tmp_path / name, graph)


@pytest.mark.parametrize("name", NAMED_GRAPH_WRITERS | INTEGER_GRAPH_WRITERS)
@QUICK
@given(graph=graphs(INTEGERS))
def test_numbered_graphs(tmp_path, name, graph):
    (NAMED_GRAPH_WRITERS | INTEGER_GRAPH_WRITERS)[name](graph, tmp_path / name)
    assert assert_reads_as(tmp_path / name, graph).names.tolist() == sorted(graph)


@pytest.mark.parametrize("name", MATRIX_WRITERS)
@QUICK
@given(graph=graphs(INTEGERS))
def test_matrices(tmp_path, name, graph):
    first, write = MATRIX_WRITERS[name]
    write(nx.to_numpy_array(graph), tmp_path / name)
    assert_reads_as(tmp_path / name, nx.convert_node_labels_to_integers(graph, first))


@pytest.mark.parametrize("name", UNWEIGHTED_WRITERS)
@QUICK
@given(graph=graphs(INTEGERS))
def test_unweighted_graphs(tmp_path, name, graph):
    graph = nx.convert_node_labels_to_integers(graph)
    nx.set_edge_attributes(graph, 1, "weight")
    UNWEIGHTED_WRITERS[name](graph, tmp_path / name)
    assert_reads_as(tmp_path / name, graph)


@pytest.mark.parametrize("name", DATA_WRITERS)
@QUICK
@given(
    features=arrays(
        float,
        st.tuples(st.integers(2, 8), st.integers(1, 5)),
        elements=st.floats(-1e30, 1e30, allow_subnormal=False) | st.integers(-9, 9),
    ),
    classes=st.lists(st.integers(-3, 9), min_size=2, max_size=2, unique=True),
)
def test_tables(tmp_path, name, features, classes):
    labels = np.resize(classes, len(features))
    DATA_WRITERS[name](features, labels, tmp_path / name)
    # LIBSVM's format does not record trailing columns of zeros, and scikit-learn writes 16 digits.
    dataset = data_of(tmp_path / name, **({"features": features.shape[1]} if name == "d.svm" else {}))
    np.testing.assert_allclose(rows_of(dataset), features, rtol=1e-15)
    assert dataset.labels.tolist() == labels.tolist()

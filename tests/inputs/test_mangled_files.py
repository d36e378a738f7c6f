"""A mangled file ends in a sound reading or in InputError: never in another exception, a warning or a hang."""

import json
import time
from contextlib import suppress
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs.reading import SEEDED, data_of, graph_of, rows_of, saved
from inputs.writers import DATA_WRITERS, INTEGER_GRAPH_WRITERS, MATRIX_WRITERS, NAMED_GRAPH_WRITERS

from tokenwalk.errors import InputError
from tokenwalk.inputs.data_sources import DataOptions
from tokenwalk.inputs.inspection import inspect_data

pytestmark = pytest.mark.filterwarnings("error")

PIECES = st.sampled_from(
    [
        piece.encode()
        for piece in [*"\n\r\t ,;|\"'#%:*[]{}<>-+.e019a\0\x0b\x1b\xa0\u2003²٣", "", "nan", "1e999", "9" * 25]
    ]
)
EDITS = st.lists(st.tuples(st.integers(0, 999), st.sampled_from([0, 0, 1, 3, 20, 10**6]), PIECES), max_size=4)
SOUP = st.lists(PIECES | st.sampled_from([b"1,2\n", b"2 3\n", b"a,b\n", b"1 1:1\n", b"\n", b"\xff"])).map(b"".join)
KEYS = st.fixed_dictionaries(
    {},
    optional={
        "header": st.booleans(),
        "comments": st.booleans(),
        "skip": st.integers(0, 3),
        "separator": st.sampled_from(", ;|.\\"),
        "decimal": st.sampled_from(".,"),
    },
)
GRAPH_WRITERS = NAMED_GRAPH_WRITERS | INTEGER_GRAPH_WRITERS


def mangled(path, edits):
    content = path.read_bytes()
    for place, length, piece in edits:
        start = place * len(content) // 1000
        content = content[:start] + piece + content[start + length :]
    return saved(path, content)


def check_graph(path, **keys):
    with suppress(InputError):
        graph = graph_of(path, **keys)
        assert len(set(graph.names)) == graph.size
        assert (graph.adjacency != graph.adjacency.T).nnz == 0 and not graph.adjacency.diagonal().any()
        assert np.isfinite(graph.adjacency.data).all() and graph.adjacency.data.min() > 0


def check_data(path, **keys):
    with suppress(InputError):
        dataset = data_of(path, **keys)
        assert np.isfinite(rows_of(dataset)).all() and np.isfinite(dataset.labels).all()
        assert json.loads(json.dumps(inspect_data(DataOptions(source=path, **keys), Path())))["rows"] == dataset.rows


@pytest.mark.parametrize("name", GRAPH_WRITERS | MATRIX_WRITERS)
@settings(SEEDED, max_examples=40)
@given(edits=EDITS, weighted=st.booleans())
def test_graph_files(tmp_path, name, edits, weighted):
    graph = nx.Graph([(node, (node + 1) % 5, {"weight": node + 0.5}) for node in range(5)])
    if name in GRAPH_WRITERS:
        GRAPH_WRITERS[name](graph, tmp_path / name)
    else:
        MATRIX_WRITERS[name][1](nx.to_numpy_array(graph), tmp_path / name)
    check_graph(mangled(tmp_path / name, edits), weighted=weighted)


@pytest.mark.parametrize("name", DATA_WRITERS)
@settings(SEEDED, max_examples=40)
@given(edits=EDITS)
def test_data_files(tmp_path, name, edits):
    DATA_WRITERS[name](np.arange(12).reshape(4, 3) / 4, np.array([1, 0, 0, 1]), tmp_path / name)
    check_data(mangled(tmp_path / name, edits))


@settings(SEEDED, max_examples=300)
@given(content=SOUP, keys=KEYS, format=st.sampled_from([None, "edge-list", "adjacency", "adjacency-list"]))
def test_any_text_under_any_keys(tmp_path, content, keys, format):
    check_graph(saved(tmp_path / "soup", content), format=format, **keys)
    check_data(tmp_path / "soup", **keys)


@pytest.mark.parametrize("piece", [" ", "\n", ",", '"', "1", "1.", "#", " #", " {'", "1:", "graph ", "\n*"])
def test_long_runs_of_one_mark_take_linear_time(tmp_path, piece):
    path = saved(tmp_path / "run", "1 2\n" + piece * 50_000 + "x\n2 3\n")
    start = time.process_time()
    check_graph(path)
    check_data(path)
    assert time.process_time() - start < 5

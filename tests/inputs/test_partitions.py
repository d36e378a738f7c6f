from pathlib import Path

import numpy as np
import pytest
from inputs.reading import graph_of

from tokenwalk.errors import InputError
from tokenwalk.inputs.data_sources import DataOptions, load_data
from tokenwalk.inputs.partitions import assign_rows


def assigned(labels, agents, **keys):
    options = DataOptions(source=(np.ones((len(labels), 1)), labels), **keys)
    return assign_rows(load_data(options, Path()), graph_of("path", n=agents), options)


def test_contiguous_is_array_split():
    assignment = assigned(np.zeros(23), 5)
    for agent, rows in enumerate(np.array_split(np.arange(23), 5)):
        assert np.flatnonzero(assignment == agent).tolist() == rows.tolist()


def test_sorted_keeps_the_order_within_a_label():
    assert assigned([1, 0, 1, 0, 0, 1], 3, partition="sorted").tolist() == [1, 0, 2, 0, 1, 2]


def test_random_is_even():
    assert np.bincount(assigned(np.zeros(23), 5, partition="random")).tolist() == [5, 5, 5, 4, 4]


@pytest.mark.parametrize("partition", ["random", "dirichlet"])
def test_the_seed_decides(partition):
    first, again, other = (assigned(np.arange(60) % 2, 5, partition=partition, seed=s).tolist() for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("alpha", [1e-300, 0.01, 1, 1e300])
@pytest.mark.parametrize("labels", [np.arange(30) % 2, np.arange(300) % 3, np.linspace(0, 1, 40)])
def test_dirichlet_leaves_no_agent_empty(alpha, labels):
    assert set(assigned(labels, 30, partition="dirichlet", alpha=alpha)) == set(range(30))


def test_a_small_alpha_separates_the_classes():
    labels = np.arange(20_000) % 2

    def spread_of_shares(alpha):
        assignment = assigned(labels, 50, partition="dirichlet", alpha=alpha)
        return np.std(np.bincount(assignment, labels) / np.bincount(assignment))

    # An agent's share of one class is near Beta(alpha, alpha), whose deviation is 0.35 at 0.5 and 0.01 at 1000.
    assert spread_of_shares(0.5) > 0.25 and spread_of_shares(1000) < 0.05


def test_a_column_names_the_agents():
    options, graph = DataOptions(source="machine-faults"), graph_of("two-offices")
    dataset = load_data(options, Path())
    assert graph.names[assign_rows(dataset, graph, options)].tolist() == dataset.owners.tolist()


def test_a_list_names_the_agents():
    assert assigned(np.zeros(5), 3, partition=[2, "0", 1.0, 2, 7], rows=4).tolist() == [2, 0, 1, 2]


@pytest.mark.parametrize(
    ("rows", "partition", "message"),
    [
        (2, "contiguous", r"fewer rows \(2\) than the graph has agents \(3\)"),
        (4, [0, 1, 2], "for 3 rows, but the data has 4"),
        (3, [0, 1, 9], "row 3 of the data is not on the graph"),
        (3, [0, 1, 1], r"hold no rows, such as \[2\]"),
    ],
)
def test_refusals(rows, partition, message):
    with pytest.raises(InputError, match=message):
        assigned(np.zeros(rows), 3, partition=partition)

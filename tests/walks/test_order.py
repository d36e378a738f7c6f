import networkx as nx
import numpy as np
import pytest
from inputs.reading import needs_data
from walks.truth import dense_chain, dense_theory, graph_of

from tokenwalk.errors import InputError
from tokenwalk.theory.order import order
from tokenwalk.walks.samplers import SAMPLERS, StepSampler


def order_of(source, a, b):
    return order(graph_of(source), SAMPLERS.build(a), SAMPLERS.build(b))


@needs_data
@pytest.mark.parametrize(
    ("a", "b", "verdict", "least", "most"),
    [
        ("nbrw", "srw", "better", 0.0, 0.9803922),
        ("nbrw", "mh", "better", 0.0, 0.7284089),
        ("srw", "mh", "incomparable", 0.0300436, 3.2778403),
        ("iid", "srw", "incomparable", 0.0064636, 23.4467335),
    ],
)
def test_wiki_vote(a, b, verdict, least, most):
    result = order_of("wiki-vote", a, b)
    assert result.verdict == verdict
    assert (result.min_ratio, result.max_ratio) == pytest.approx((least, most), rel=1e-5)


@pytest.mark.parametrize(
    ("source", "a", "b", "verdict", "least", "most"),
    [
        ("petersen", "nbrw", "srw", "better", 1 / 3, 1 / 3),
        ("petersen", "srw", "nbrw", "worse", 3, 3),
        ("petersen", "srw", "mh", "equal", 1, 1),
        ("petersen", "srw", "iid", "incomparable", 1 / 5, 2),  # (1 + ρ) / (1 − ρ) at ρ = −2/3 and 1/3
        ("karate", "shuffled-walk", "iid", "better", 0, 0),
        ("karate", "iid", "tour", "worse", None, None),
        ("karate", "shuffle", "rotor", "equal", 1, 1),
        (nx.path_graph(2), "srw", "nbrw", "equal", 1, 1),
        (nx.cycle_graph(6), "nbrw", "srw", "better", 0, 0),
        (nx.path_graph(300), "nbrw", "srw", "better", 0, 0),
        (nx.path_graph(300), "srw", "srw", "equal", 1, 1),
        (nx.complete_bipartite_graph(4, 4), "nbrw", "srw", "better", 1 / 2, 1 / 2),
    ],
)
def test_closed_forms(source, a, b, verdict, least, most):
    result = order_of(source, a, b)
    assert result.verdict == verdict
    assert [result.min_ratio, result.max_ratio] == [end and pytest.approx(end, rel=1e-6) for end in (least, most)]
    assert (result.favours_a is None) == (verdict != "incomparable")


def test_the_favoured_functions_attain_the_ratios():
    graph, result = graph_of("karate"), order_of("karate", "srw", "iid")

    def variance(name, function):
        law = graph.degree / graph.degree.sum() if name == "srw" else 1 / 34
        return dense_theory(*dense_chain(name, graph), (function / (34 * law))[:, None])[2].item()

    for function, ratio in ((result.favours_a, result.min_ratio), (result.favours_b, result.max_ratio)):
        assert function.sum() == pytest.approx(0, abs=1e-9)
        assert variance("srw", function) / variance("iid", function) == pytest.approx(ratio)
    assert "laws differ" in result.note


def test_srrw_is_ranked_on_running_means_with_a_warning():
    result = order_of("petersen", {"name": "srrw", "alpha": 3}, "mh")
    assert (result.min_ratio, result.max_ratio) == pytest.approx((1 / 9, 1 / 3))  # 1 / (2 alpha (1 + ρ) + 1)
    assert "does not carry over" in result.note


def test_an_estimated_covariance_and_a_large_graph_are_refused():
    class Mine(StepSampler):
        name = "mine"
        step = staticmethod(lambda agent, neighbours, memory, random: neighbours[random.integers(len(neighbours))])

        def law(self, graph):
            return np.array(graph.degree)

    with pytest.raises(InputError, match="mine is only estimated"):
        order_of("karate", Mine(), "srw")
    with pytest.raises(InputError, match="past the limit of 5,000"):
        order_of(nx.path_graph(5001), "nbrw", "srw")


def test_a_bottleneck_does_not_hide_the_functions_that_a_walk_is_good_at():
    """Across the weak edge srw is 10^10 times worse than iid. Within a triangle it is better."""
    graph = nx.barbell_graph(3, 0)
    nx.set_edge_attributes(graph, 1.0, "weight")
    graph.edges[2, 3]["weight"] = 1e-10
    result = order(graph_of(graph, weighted=True), SAMPLERS.build("srw"), SAMPLERS.build("iid"))
    assert result.verdict == "incomparable"
    assert result.min_ratio == pytest.approx(1 / 3, rel=1e-3)

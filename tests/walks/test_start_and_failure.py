import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from walks.truth import Hesitant, dense_chain, dense_theory, graph_of, noise, paths_of, standard_errors_off

import tokenwalk as tw
from tokenwalk.native.streams import trial_keys
from tokenwalk.walks.movers.visits import visit_counts
from tokenwalk.walks.movers.walker import Walker
from tokenwalk.walks.samplers import SAMPLERS

GRAPH = graph_of(nx.lollipop_graph(4, 2))
LOCAL = ["srw", "nbrw", "mh", "lazy", "tour", "rotor", "shuffled-walk", "mhda", "srrw", "history-driven"]


def walk(name, **keys):
    return SAMPLERS.build({"name": name, **keys}).on(GRAPH)


def failing(name, failure, steps=1):
    """The dense chain on pairs of a state and the steps taken there."""
    matrix, agents = dense_chain(name, GRAPH)
    same = np.eye(len(matrix))
    hop = failure * same + (1 - failure) * matrix
    return np.kron(same, np.eye(steps, k=1)) + np.kron(hop, np.eye(steps, k=1 - steps)), np.repeat(agents, steps)


@pytest.mark.parametrize("name", ["srw", "nbrw", "mh", "lazy", "mhda"])
@pytest.mark.parametrize(("failure", "steps"), [(0.3, 1), (0.9, 1), (0.4, 3)])
def test_the_theory_is_that_of_the_dense_chain(name, failure, steps):
    chain, values = walk(name, failure=failure, local_steps=steps, start=5).chain, noise(GRAPH.size)
    long_run = chain.covariance(values)
    for discount in (1, 0.999, 0.8, 0.1, 0):
        _, accumulated, covariance = dense_theory(*failing(name, failure, steps), values, discount)
        assert_allclose(chain.accumulate(values, discount), accumulated, atol=1e-6)
        assert_allclose(chain.covariance(values, discount).matrix, covariance, atol=1e-6)
        assert abs(np.trace(long_run.matrix - covariance)) <= max(1 - discount, 1e-9) * long_run.sensitivity


@pytest.mark.parametrize(("name", "steps"), [*((name, 1) for name in LOCAL), ("rotor", 3), ("srrw", 3)])
def test_sums_along_the_walk_have_its_covariance(name, steps):
    own, values = walk(name, failure=0.4, local_steps=steps, start=5), noise(GRAPH.size)
    sums = visit_counts(own.mover, GRAPH.size, 6000, 768) @ (values - own.law @ values)
    squares = (sums**2).sum(axis=1) / 6000

    def trace(chain):
        return np.trace(chain.feedback.covariance(values) if chain.feedback else chain.covariance(values).matrix)

    assert standard_errors_off(squares, trace(own.chain)) < 4
    assert standard_errors_off(squares, trace(walk(name, local_steps=steps).chain)) > 6


@pytest.mark.parametrize("name", LOCAL)
def test_a_failed_hop_spends_its_message(name):
    own = walk(name, failure=0.4)
    walker, paths = Walker(own.mover), np.empty((8000, 40), np.int32)
    walker.advance(state := walker.start(trial_keys(40, 0)), paths)
    assert own.move_chance == walk(name).move_chance
    # A repellent walk nears its long-run share of hops slowly, so the truth is its own over as many successes.
    hops = (np.diff(paths_of(walk(name), 4801, 40, seed=1), axis=0) != 0).mean(axis=0)
    excess = state["moves"] / 8000 - hops
    assert abs(excess.mean()) <= 4 * excess.std() / np.sqrt(39)
    assert standard_errors_off((np.diff(paths, axis=0) != 0).mean(axis=0) - 0.6 * hops, 0) < 4


def test_a_failure_leaves_the_memory_alone():
    for name in ("nbrw", "rotor"):
        for path in tw.walk("petersen", {"name": name, "failure": 0.5}, steps=2000, trials=9).nodes:
            hops = path[np.diff(path, prepend=-1) != 0]
            if name == "nbrw":
                assert (hops[2:] != hops[:-2]).all()
            else:
                dealt = hops[1:][hops[:-1] == 0]
                assert_array_equal(dealt[3:], dealt[:-3])


@pytest.mark.parametrize("sampler", ["nbrw", "mh", "shuffled-walk", Hesitant])
@pytest.mark.parametrize("steps", [1, 4])
def test_a_trial_does_not_depend_on_its_batch_or_its_pauses(sampler, steps):
    own = type(SAMPLERS.build(sampler))(failure=0.3, start=4, local_steps=steps).on(GRAPH)
    whole, walker, paths = paths_of(own, 98, 43), Walker(own.mover), np.empty((98, 15), np.int32)
    state = walker.start(trial_keys(43, 0)[::-3])
    for block in np.split(paths, [0, 1, 2, 2, 5, 10, 23, 24, 61]):
        walker.advance(state, block)
        state = {key: array.copy() for key, array in state.items()}
    assert_array_equal(paths, whole[:, ::-3])
    assert (whole[:steps] == 4).all()
    assert (whole[steps] != 4).any()
    assert sum(array.nbytes for array in state.values()) == 15 * own.mover.memory_bytes


@pytest.mark.parametrize("name", ["nbrw", "mh", "tour"])
def test_the_written_out_states_give_the_law_of_each_step(name):
    own = walk(name, failure=0.3, start=3, local_steps=2)
    states, paths = own.states(), paths_of(own, 12, 20_000)
    law = states.first_law
    for visited in paths[:: states.steps]:
        expected, seen = np.bincount(states.agents, law), np.bincount(visited, minlength=GRAPH.size) / 20_000
        assert (abs(seen - expected) <= 4 * np.sqrt(expected / 20_000)).all()
        law = law @ states.transitions
    assert walk("rotor").states() is None


@pytest.mark.parametrize(
    ("graph", "start", "name"),
    [
        ("les-miserables", "Valjean", "Valjean"),
        (nx.cycle_graph([30, 10, 20]), 20, 20),
        (nx.cycle_graph([30, 10, 20]), "20", 20),
        (nx.cycle_graph([30, 10, 20]), np.int64(30), 30),
        (nx.cycle_graph(["a", "01", "1"]), 1, "1"),
        (nx.grid_2d_graph(2, 2), (1, 0), "(1, 0)"),
    ],
)
def test_the_start_is_a_name_and_not_a_position(graph, start, name):
    visits = tw.walk(graph, {"name": "srw", "start": start}, steps=2, trials=9)
    assert visits.names[visits.nodes[:, 0]].tolist() == [name] * 9


def test_defaults_are_no_keys_at_all():
    plain = tw.walk("karate", "srw", steps=50).nodes
    assert_array_equal(tw.walk("karate", {"name": "srw", "failure": 0, "start": None}, steps=50).nodes, plain)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ({"name": "srw", "start": "Valjen"}, "start of srw is not on the graph.*Valjean"),
        ({"name": "srw", "start": 0}, "not on the graph"),
        ({"name": "srw", "start": True}, "start"),
        ({"name": "srw", "failure": 1}, "failure"),
        ({"name": "srw", "failure": -0.1}, "failure"),
        ({"name": "iid", "failure": 0.1}, "iid needs random access.*failure"),
        ({"name": "shuffle", "start": "Valjean"}, "shuffle needs random access.*start"),
    ],
)
def test_refusals(sampler, message):
    with pytest.raises(tw.InputError, match=message):
        tw.walk("les-miserables", sampler)


def test_a_samplers_own_failure_is_not_applied_twice():
    with pytest.raises(tw.InputError, match="Lossy cannot declare it"):

        class Lossy(tw.MatrixSampler):
            failure: float = 0.2


def experiment(graph, samplers):
    data = {"source": "diabetes", "standardize": True, "rows": 34}
    problem = {"name": "least-squares", "l2": 5}
    return tw.Experiment(graph=graph, data=data, problem=problem, optimizer="sgd", samplers=samplers)


def test_estimates_agree_with_the_limit_and_a_budget_pays_for_failed_hops():
    samplers = [{"name": name, "failure": 0.3, "start": 16} for name in ("nbrw", "rotor")]
    for case in experiment("karate", samplers).run(budget={"messages": 20_000}, trials=768).cases:
        assert abs(case.slow.estimate - case.slow.limit) <= 4 * case.slow.stderr <= 0.12 * case.slow.limit
        assert case.slow.forecast == pytest.approx(case.slow.limit, rel=0.05)
        assert (case.steps, case.cost["messages"]) == (20_000, 19_999)


def test_there_is_no_forecast_while_the_error_shows_the_start():
    # After 2,000 steps from the tail's end, 32,768 trials gave 1.15 times the stationary forecast.
    tailed = experiment({"source": "lollipop", "m": 20, "n": 6}, ["mh", {"name": "mh", "start": 25}])
    drawn, named = (case.slow for case in tailed.predict(steps=2000).cases)
    assert (drawn.forecast is None, named.forecast is None, named.limit) == (False, True, pytest.approx(drawn.limit))
    assert "how the walk began. Remove the sampler's start." in named.noted[0].text
    drawn, named = (case.slow.forecast for case in tailed.predict(steps=50_000).cases)
    assert named == pytest.approx(drawn)

"""Forecasts against the step-by-step recursion and against simulation, and where they must be withheld."""

import networkx as nx
import numpy as np
import pytest
from scipy.linalg import toeplitz
from setups import FEW_TUMOURS, TUMOURS, assert_estimate_agrees, on_a_ring, on_karate

import tokenwalk as tw
from tokenwalk.results.record import Figures
from tokenwalk.results.statistics import add_estimate
from tokenwalk.theory.mean_field import MeanField
from tokenwalk.theory.second_order import Expansion
from tokenwalk.walks.chains.reversible import ReversibleChain

MARKOV = ["iid", "srw", "nbrw", "mh", "lazy", "mhda"]
SETTINGS = {
    "momentum": ("logistic", FEW_TUMOURS, {"slow": {"power": 1}, "fast": {"power": 0.501}}),
    "averaged": ("logistic", FEW_TUMOURS, {"fast": {"power": 0.75, "offset": 100}}),
    "sgd": ("least-squares", FEW_TUMOURS, {}),
    "sgda": ("quadratic-game", "quadratic-game", {}),
    "bilevel": (
        "penalty-tuning",
        TUMOURS,
        {"slow": {"power": 0.7, "offset": 100}, "fast": {"power": 0.6, "offset": 100}},
    ),
}


def step_by_step(case, noise):
    """The linearised mean and covariance, with no blocks."""
    split, size = len(case["K"]), len(case["Q"])
    mean, covariance = -case["root"], np.zeros((size, size))
    for update in range(1, case.steps + 1):
        slow, fast = (step["scale"] * (update + step["offset"]) ** -step["power"] for step in case.step_sizes.values())
        sizes = np.where(np.arange(size) < split, slow, fast)
        factor = np.eye(size) + sizes[:, None] * case["Q"]
        mean, covariance = factor @ mean, factor @ covariance @ factor.T + np.outer(sizes, sizes) * noise
    squares = np.diag(covariance) + mean**2
    return squares[:split].sum() / slow, squares[split:].sum() / fast


@pytest.mark.parametrize("steps", [1, 37, 3000])
@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize(
    ("slow", "fast"), [({"power": 1}, {"power": 0.6}), ({"power": 0, "scale": 1e-3}, {"power": 0, "scale": 0.01})]
)
def test_blocks_of_steps_match_single_steps(steps, coupled, slow, fast):
    random = np.random.default_rng(0)
    drift = np.array([[-1.0, 0.4], [-0.3 if coupled else 0.4, -0.8]])
    noise = np.cov(random.standard_normal((4, 9)))
    recursion = tw.Recursion(
        lambda slow, fast, _: drift @ slow + 0.5 * fast + 0.3,
        lambda slow, fast, _: -0.4 * slow - fast + 1,
        start={"slow": [0, 0], "fast": [0, 0]},
        slow=slow,
        fast=fast,
    )
    case = tw.Experiment(optimizer=recursion, samplers=tw.Noise(noise)).predict(steps=steps).case()
    assert (case.slow.forecast, case.fast.forecast) == pytest.approx(step_by_step(case, noise), rel=0.005)


def test_the_forecast_nears_the_limit():
    case = on_karate("momentum").predict(steps=10**12).case()
    assert (case.slow.forecast, case.fast.forecast) == pytest.approx((case.slow.limit, case.fast.limit), rel=1e-3)


@pytest.mark.parametrize("optimizer", SETTINGS)
def test_each_optimizer_meets_its_forecast_with_each_markov_sampler(optimizer):
    problem, data, steps = SETTINGS[optimizer]
    samplers = MARKOV[:4] if data is TUMOURS else MARKOV
    result = on_karate({"name": optimizer} | steps, samplers, problem, data).run(steps=100_000, trials=384)
    for case in result.cases:
        for figures in case.timescales.values():
            assert_estimate_agrees(figures)
    # The test can tell one walk from another.
    assert result.case("srw").slow.estimate - result.case("nbrw").slow.forecast > 4 * result.case("srw").slow.stderr


def test_drawn_rows_add_their_own_noise():
    result = on_karate({"name": "momentum", "batch": 2}, ["srw", "shuffled-walk"]).run(steps=50_000, trials=384)
    for case in result.cases:
        assert_estimate_agrees(case.slow)
        assert_estimate_agrees(case.fast)


@pytest.mark.parametrize(
    "graph",
    [nx.complete_bipartite_graph(3, 5), nx.cycle_graph(8), nx.path_graph(6), nx.star_graph(6), nx.path_graph(2)],
    ids=str,
)
def test_periodic_and_degenerate_graphs(graph):
    data = {"source": "quadratic-game", "rows": 16}
    experiment = tw.Experiment(
        graph=graph, data=data, problem="quadratic-game", optimizer="sgda", samplers=["iid", "srw", "nbrw"]
    )
    result = experiment.run(steps=20_000, trials=512)
    for case in result.cases:
        if case.slow.limit > 0:
            assert_estimate_agrees(case.slow)
        else:
            assert case.slow.forecast is None or case.slow.forecast == pytest.approx(case.slow.estimate, rel=0.15)
            assert case.slow.estimate < result.case("iid").slow.estimate / 100
    assert result.case("iid").slow.limit > 0
    # Without a branch, a non-backtracking walk goes round and round.
    assert (result.case("nbrw").slow.limit == 0) == (max(degree for _, degree in graph.degree) <= 2)


def test_the_weights_remove_the_bias():
    samplers = ["srw", {"name": "srw", "weights": "none", "label": "biased"}]
    weighted, biased = on_karate("momentum", samplers).run(steps=30_000, trials=64).cases
    for case, is_biased in ((weighted, False), (biased, True)):
        errors = case["slow_errors"]
        assert (np.abs(errors.mean(axis=0) / errors.std(axis=0) * 8).max() > 4) == is_biased
    assert biased.slow.limit is None
    assert "biased" in biased.slow.note


def test_a_slowly_mixing_walk_is_felt_less_than_in_the_long_run():
    data = {"source": "quadratic-game", "rows": 24}
    optimizer = {"name": "sgda", "fast": {"power": 0.55}}
    case = (
        tw.Experiment(graph=nx.path_graph(24), data=data, problem="quadratic-game", optimizer=optimizer, samplers="mh")
        .run(steps=20_000, trials=1024)
        .case()
    )
    assert_estimate_agrees(case.fast)
    assert step_by_step(case, case["U"])[1] > case.fast.estimate + 4 * case.fast.stderr


def test_a_remembered_start_on_a_nonlinear_problem_follows_the_true_path():
    optimizer, problem = {"name": "averaged", "fast": {"power": 0.75, "offset": 100}}, {"name": "logistic", "l2": 0.01}
    experiment = on_karate(optimizer, problem=problem, data=TUMOURS, steps=20_000)
    predicted, case = experiment.predict().case(), experiment.run(trials=16).case()
    assert predicted.slow.forecast == pytest.approx(case.slow.estimate, rel=0.05)
    assert abs(step_by_step(case, case["U"])[0] / case.slow.estimate - 1) > 0.15


def test_unstable_early_steps_name_the_offset_that_mends_them():
    diabetes = {"source": "diabetes", "standardize": True}
    experiment = on_karate(
        {"name": "averaged", "batch": 1, "fast": {"power": 0.75}}, problem="least-squares", data=diabetes
    )
    predicted = experiment.predict().case().slow
    assert predicted.forecast is None
    assert "One trial carries" in experiment.run().case().slow.note
    offset = int(predicted.note.split("optimizer.fast.offset = ")[1].rstrip("."))
    assert_estimate_agrees(experiment.changed({"optimizer.fast.offset": offset}).run().case().slow)


def test_early_steps_that_overshoot_harmlessly_keep_their_forecast():
    experiment = tw.Experiment.from_file(
        "momentum-karate", {"run.samplers": "nbrw", "run.steps": 3000, "run.trials": 1024}
    )
    assert_estimate_agrees(experiment.run().case().slow)


def test_a_bias_of_the_order_of_the_fast_step_is_added():
    experiment = on_karate(
        {"name": "averaged", "fast": {"power": 0.501, "offset": 200}}, "mh", data=TUMOURS, steps=20_000
    )
    predicted, case = experiment.predict().case(), experiment.run(trials=64).case()
    assert_estimate_agrees(case.slow, predicted.slow.forecast, precision=0.1)
    assert case.slow.estimate > step_by_step(case, case["U"])[0] + 4 * case.slow.stderr


def test_remembered_noise_from_far_off_is_that_along_the_path():
    changes = {"optimizer.slow.scale": 0.3, "run.samplers": "iid", "run.steps": 10_000}
    experiment = tw.Experiment.from_file("momentum-karate", changes)
    predicted, case = experiment.predict().case(), experiment.run(trials=128).case()
    assert_estimate_agrees(case.slow, predicted.slow.forecast)
    assert abs(step_by_step(case, case["U"])[0] - case.slow.estimate) > 4 * case.slow.stderr


def test_constant_steps_on_two_timescales_meet_their_forecast():
    optimizer = {"name": "momentum", "slow": {"power": 0, "scale": 1e-3}, "fast": {"power": 0, "scale": 1e-2}}
    case = on_karate(optimizer).run(steps=20_000, trials=384).case()
    assert_estimate_agrees(case.slow)


def averaged_round_a_ring(agents):
    optimizer = {"name": "averaged", "batch": 1, "fast": {"power": 0.501, "offset": 300}}
    return on_a_ring(optimizer, "shuffled-walk", agents)


def test_a_walk_with_memory_has_such_a_bias_too():
    experiment = averaged_round_a_ring(12)
    predicted, case = experiment.predict().case(), experiment.run().case()
    assert_estimate_agrees(case.slow, predicted.slow.forecast)
    assert case.slow.estimate > step_by_step(case, case["U"])[0] + 4 * case.slow.stderr


def test_a_bias_from_rounds_that_outlast_the_fast_iterates_memory_gives_no_forecast():
    assert "leave a bias" in averaged_round_a_ring(60).predict().case().slow.note


def test_noise_that_strands_trials_gives_no_forecast():
    optimizer = {"name": "tdc", "slow": {"scale": 18, "power": 0.6, "offset": 15}}
    experiment = tw.Experiment(problem={"name": "ring", "value": "sine"}, optimizer=optimizer)
    assert "not linear" in experiment.predict().case().slow.note
    case = experiment.run().case()
    assert np.abs(case["final"]).max() > 2
    assert "several roots" in case.notes[0]


@pytest.mark.parametrize(("forecast", "kept"), [(1.0, True), (1.6, False), (0.6, False)])
def test_a_forecast_that_the_trials_contradict_is_withdrawn(forecast, kept):
    figures = Figures(forecast=forecast)
    add_estimate(figures, np.random.default_rng(0).chisquare(4, 500) / 4, 1.0)
    assert (figures.forecast is not None) == kept


@pytest.mark.parametrize("hold", [0.2, 0.9, 0.999])
@pytest.mark.parametrize("step", [{"scale": 0.01, "power": 0}, {"scale": 2, "power": 1, "offset": 5}])
def test_a_memory_of_any_length_matches_the_double_sum(hold, step):
    steps, flip = 1500, (1 - hold) / 2
    source = tw.MarkovChain([[1 - flip, flip], [flip, 1 - flip]])
    # The cube is too faint to matter, and keeps the exact moments of linear rules out of it.
    recursion = tw.Recursion(
        lambda slow, fast, state: 2 * state - 1 - slow - 1e-9 * slow**3,
        lambda slow, fast, state: -fast,
        start={"slow": [0], "fast": [0]},
        slow=step,
    )
    sizes = step["scale"] * (np.arange(1.0, steps + 1) + step.get("offset", 1.0)) ** -step["power"]
    weights = sizes * np.append(np.cumprod(1 - sizes[:0:-1])[::-1], 1)
    exact = weights @ toeplitz(hold ** np.arange(steps)) @ weights / sizes[-1]
    case = tw.Experiment(optimizer=recursion, samplers=source).predict(steps=steps).case()
    assert case.slow.forecast == pytest.approx(exact, rel=0.02)


def test_walks_whose_limit_is_zero_meet_their_forecasts_early_in_a_round():
    optimizer = {"name": "sgd", "slow": {"scale": 0.002, "power": 0}}
    experiment = on_karate(optimizer, ["shuffle", "reshuffle", "shuffled-walk", "tour"], steps=34 * 300 + 4)
    for predicted, case in zip(experiment.predict().cases, experiment.run(trials=256).cases):
        assert predicted.slow.limit == 0
        assert predicted.slow.forecast == pytest.approx(case.slow.estimate, rel=0.15), case.label
        assert predicted.slow.forecast_stderr < predicted.slow.forecast / 20


def test_each_sampler_of_the_demo_meets_its_forecast():
    experiment = tw.Experiment.from_file("demo")
    predicted, measured = experiment.predict().cases, experiment.run().cases
    assert len(predicted) == 5
    for before, after in zip(predicted, measured):
        allowed = max(after.slow.estimate / 10, 3 * after.slow.stderr)
        assert before.slow.forecast == pytest.approx(after.slow.estimate, abs=allowed), before.label


@pytest.mark.parametrize(
    ("optimizer", "sampler"),
    [
        ({"tokens": 3}, "reshuffle"),
        ({}, {"name": "shuffled-walk", "start": 11}),
        ({}, {"name": "tour", "local_steps": 3}),
    ],
)
def test_rounds_meet_their_forecasts_with_tokens_a_start_or_local_steps(optimizer, sampler):
    experiment = on_karate({"name": "sgd", "step": 0.0005} | optimizer, sampler, steps=20_011, trials=512)
    predicted = experiment.predict().case().slow
    assert predicted.forecast == pytest.approx(experiment.run().case().slow.estimate, rel=0.12)


def test_a_walk_round_a_ring_has_the_error_of_its_two_directions_from_each_start():
    values, steps, step = np.random.default_rng(0).standard_normal(12), 5003, {"scale": 2, "power": 1, "offset": 5}
    experiment = tw.Experiment(
        graph=nx.cycle_graph(12),
        data={"source": (np.ones((12, 1)), values), "partition": "contiguous"},
        problem={"name": "least-squares", "l2": 0},
        optimizer={"name": "sgd", "slow": step},
        samplers="nbrw",
    )
    sizes, models = 2 / (np.arange(1, steps + 1) + 5), np.zeros((2, 12))
    for update, size in enumerate(sizes):
        models -= size * (models - values[np.add.outer([update, -update], range(12)) % 12])
    slow = experiment.predict(steps=steps).case().slow
    assert slow.limit == 0
    assert slow.forecast == pytest.approx(
        ((models - values.mean()) ** 2).mean() / sizes[-1], abs=4 * slow.forecast_stderr
    )


def test_rounding_does_not_swamp_a_zero_limit_in_a_long_run():
    experiment = tw.Experiment.from_file("demo", {"run.samplers": "shuffle"})
    short, long = (experiment.predict(steps=34 * rounds + 9).case().slow for rounds in (30_000, 3_000_000))
    # The error is at most a multiple of the step, so its square over the step falls at least as the step does.
    assert 0 < long.forecast < short.forecast / 100


def test_a_simulated_memory_follows_the_seed():
    optimizer = {"name": "sgd", "slow": {"scale": 0.002, "power": 0}}
    first, again, other = (
        on_karate(optimizer, "reshuffle", steps=9000, seed=seed).predict().case().slow for seed in (1, 1, 2)
    )
    assert first.forecast == again.forecast != other.forecast
    assert abs(first.forecast - other.forecast) < 4 * np.hypot(first.forecast_stderr, other.forecast_stderr)


def test_the_noise_free_path_takes_few_passes_however_long_the_run(monkeypatch):
    passes, value = [], MeanField.value
    monkeypatch.setattr(MeanField, "value", lambda field, point: passes.append(1) or value(field, point))
    experiment = on_karate({"name": "sgd", "step": 0.001}, "iid", {"name": "logistic", "l2": 0.01}, TUMOURS)
    assert experiment.predict(steps=10**10).case().slow.forecast
    assert len(passes) < 150


def test_no_poisson_equation_is_solved_twice(monkeypatch):
    discounts, solve = [], ReversibleChain._accumulate

    def counted(chain, centred, discount):
        discounts.append(discount)
        return solve(chain, centred, discount)

    monkeypatch.setattr(ReversibleChain, "_accumulate", counted)
    assert tw.Experiment.from_file("momentum-karate").predict(samplers=["srw"]).case().slow.forecast
    assert len(discounts) == len(set(discounts)) > 1


@pytest.mark.parametrize("rounds", [3000, 300_000])
def test_reshuffling_for_whole_rounds_matches_the_sum_over_permutations(rounds):
    values, step = np.random.default_rng(0).standard_normal(10), 3 / rounds
    experiment = tw.Experiment(
        graph=nx.cycle_graph(10),
        data=(np.ones((10, 1)), values),
        problem={"name": "least-squares", "l2": 0},
        optimizer={"name": "sgd", "step": step},
        samplers="reshuffle",
    )
    # A round adds its values in a random order, and the later ones are forgotten a little less.
    weights = step * (1 - step) ** np.arange(10)
    settled = 10 * weights.var() * values.var(ddof=1) / (1 - (1 - step) ** 20)
    slow = experiment.predict(steps=10 * rounds).case().slow
    assert slow.forecast == pytest.approx(settled / step, rel=0.1, abs=0)


def test_a_second_order_that_overflows_leaves_no_forecast_and_paths_at_their_limits(monkeypatch):
    probe = Expansion._probe
    monkeypatch.setattr(Expansion, "_probe", lambda *arguments, **keys: np.inf * probe(*arguments, **keys))
    case = on_karate("momentum", paths=True).run(steps=500, trials=8).case()
    assert "overflows" in case.slow.note
    assert np.isfinite(case["cross_covariance"]).all()

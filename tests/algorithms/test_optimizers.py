"""What every optimizer owes, and what is particular to some."""

import numpy as np
import pytest
from setups import FEW_TUMOURS, TUMOURS, assert_estimate_agrees, on_karate, sigmoid

import tokenwalk as tw
from tokenwalk.algorithms.optimizers import OPTIMIZERS
from tokenwalk.algorithms.problems import PROBLEMS
from tokenwalk.algorithms.problems.base import ChainProblem

PAIRS = [
    (optimizer.name, problem)
    for optimizer in OPTIMIZERS
    for problem in PROBLEMS
    if optimizer.__module__.startswith("tokenwalk.")
    and optimizer.powers[0] > 0
    and issubclass(problem, optimizer.solves)
    and problem.name not in ("mdp", "baird", "mlp", "hinge")
]
RANDOM = np.random.default_rng(0)
SMALL = (RANDOM.standard_normal((68, 3)) + np.arange(68)[:, None] % 2, np.arange(68) % 2)


@pytest.mark.parametrize(("optimizer", "problem"), PAIRS, ids=lambda part: getattr(part, "name", part))
def test_default_steps_are_inside_the_theorem_and_converge(optimizer, problem):
    table = {"name": optimizer, "start": {"slow": 0.5}} | (
        {"epsilon": 1} if optimizer in ("sign", "normalised") else {}
    )
    inputs = {} if issubclass(problem, ChainProblem) else {"graph": "karate", "data": SMALL, "samplers": "srw"}
    case = tw.Experiment(problem=problem.name, optimizer=table, **inputs).run(steps=30_000, trials=400).case()
    assert case.diverged == 0
    assert all(figures.limit > 0 for figures in case.timescales.values())
    # The start is forgotten, and what is left is noise of the forecast size.
    assert (case["slow_errors"].mean(axis=0) ** 2).sum() < case["slow_mse"][0, 0] / 10
    assert_estimate_agrees(case.slow, precision=0.08)
    if not issubclass(problem, ChainProblem):
        assert 0 < case["gap"][0, -1] < case["gap"][0, 0] / 10


def test_the_objective_gap_is_the_excess_loss():
    case = on_karate("momentum", data=SMALL).run(steps=500, trials=8).case()

    def loss(x):
        return np.mean(np.log1p(np.exp(-(2 * SMALL[1] - 1) * (SMALL[0] @ x)))) + x @ x / 2

    root = case["root"][:3]
    assert case["gap"][0, -1] == pytest.approx(
        np.mean([loss(root + error) - loss(root) for error in case["slow_errors"]])
    )


@pytest.mark.parametrize("optimizer", ["sign", "normalised"])
def test_the_theorem_covers_only_the_smoothed_forms(optimizer):
    result = on_karate(optimizer, sweep={"optimizer.epsilon": [0, 0.3]}).run(steps=50_000, trials=384)
    rough, smooth = result.cases
    assert rough.slow.limit is None
    assert "epsilon" in rough.slow.note
    assert rough.slow.mse < rough["slow_mse"][0, 0] / 100
    assert_estimate_agrees(smooth.slow)


def test_truncating_the_neumann_series_moves_the_root_as_a_dense_series_says():
    sweep = {"optimizer.depth": [2, 20]}
    shallow, deep = (
        on_karate({"name": "neumann", "rate": 0.3}, problem="penalty-tuning", data=SMALL, sweep=sweep).predict().cases
    )
    (features, labels), (x, w) = SMALL, np.split(shallow["root"], 2)
    chances = sigmoid(features @ w)
    hessian = features[::2].T * (chances * (1 - chances))[::2] @ features[::2] / 34 + np.diag(np.exp(x))
    v = -0.3 * (2 * np.eye(3) - 0.3 * hessian) @ features[1::2].T @ (chances - labels)[1::2] / 34
    assert 0.1 * x + np.exp(x) * w * v == pytest.approx(0, abs=1e-10)
    exact = on_karate("bilevel", problem="penalty-tuning", data=SMALL).predict().case()["root"][:3]
    assert shallow.root_shift == pytest.approx(np.linalg.norm(x - exact))
    assert deep.root_shift < shallow.root_shift / 20


def test_a_series_of_random_length_has_the_sums_root_and_the_noise_of_its_definition():
    (features, labels), depth, rate, random = SMALL, 4, 0.3, np.random.default_rng(1)
    whole, single = (
        on_karate(
            {"name": "neumann", "depth": depth, "rate": rate},
            "iid",
            "penalty-tuning",
            SMALL,
            sweep={"optimizer.series": ["sum", "random-length"]},
        )
        .predict()
        .cases
    )
    assert single["root"] == pytest.approx(whole["root"])
    # Each agent holds one training and one validation row, and a drawn row counts twice or not at all.
    (x, w), draws = np.split(whole["root"], 2), 200_000
    chances, rows = sigmoid(features @ w), 2 * random.integers(34, size=draws) + 1
    terms = [-rate * features[rows] * (chances - labels)[rows, None]]
    for rows in random.integers(68, size=(depth - 1, draws)):
        bend = 2 * (rows % 2 == 0) * (chances * (1 - chances))[rows] * (features[rows] * terms[-1]).sum(axis=1)
        terms.append(terms[-1] - rate * (bend[:, None] * features[rows] + np.exp(x) * terms[-1]))
    one = depth * np.array(terms)[random.integers(depth, size=draws), np.arange(draws)]
    for case, v in ((whole, sum(terms)), (single, one)):
        assert np.trace(case["U"][:3, :3]) == pytest.approx((np.exp(x) * w * v).var(axis=0).sum(), rel=0.04)
    assert np.trace(single["U"][:3, :3]) > 1.2 * np.trace(whole["U"][:3, :3])


WIDER = (RANDOM.standard_normal((68, 8)) + np.arange(68)[:, None] % 2, np.arange(68) % 2)


@pytest.mark.parametrize("series", ["sum", "random-length"])
def test_the_neumann_method_meets_its_forecast(series):
    data = {"source": WIDER}
    optimizer = {
        "name": "neumann",
        "series": series,
        "depth": 4,
        "rate": 0.2,
        "slow": {"scale": 3, "power": 0.8, "offset": 100},
        "fast": {"power": 0.7, "offset": 100},
    }
    case = on_karate(optimizer, "nbrw", "penalty-tuning", data).run(steps=50_000, trials=256).case()
    assert 0 < case.slow.limit_stderr < 0.02 * case.slow.limit
    assert_estimate_agrees(case.slow)


def test_the_slow_rate_does_not_depend_on_the_fast_step():
    sweep = {"optimizer.fast.power": [0.55, 0.65, 0.75]}
    result = on_karate(
        {"name": "momentum", "slow": {"power": 0.9, "offset": 20}}, "iid", data=FEW_TUMOURS, sweep=sweep
    ).run(trials=128)
    for case, power in zip(result.cases, sweep["optimizer.fast.power"]):
        assert case.values == {"optimizer.fast.power": power}
        late = case["steps"] >= 3000
        slow, fast = (
            -np.polyfit(np.log(case["steps"][late]), np.log(case[f"{name}_mse"][0, late]), 1)[0]
            for name in ("slow", "fast")
        )
        assert slow == pytest.approx(0.9, abs=0.1)
        assert fast == pytest.approx(power, abs=0.1)
        assert case.slow.limit == pytest.approx(result.cases[0].slow.limit)


def averaging(l2):
    optimizer = {"name": "averaged", "intervals": True, "fast": {"power": 0.6}}
    return on_karate(optimizer, problem={"name": "logistic", "l2": l2}, data=TUMOURS)


def test_intervals_cover():
    case = averaging(1).run(steps=100_000, trials=1000).case()
    assert 0.92 <= case.coverage["95%"]["lowest"] <= case.coverage["95%"]["highest"] <= 0.98
    assert case.coverage["80%"]["mean"] == pytest.approx(0.8, abs=4 * case.coverage["80%"]["stderr"])
    assert not case.notes


def test_intervals_from_too_short_a_run_are_withheld():
    case = averaging(0.01).run(steps=100_000, trials=96).case()
    assert case.coverage["95%"]["lowest"] < 0.75
    assert "no intervals at this run length" in case.notes[0]
    # The test above shows that the larger penalty works.
    assert case.notes[0].endswith("Raise run.steps, or problem.l2.")
    with pytest.raises(tw.InputError, match=f"{case.coverage['95%']['lowest']:.0%} for the worst coordinate"):
        case.intervals()


def test_intervals_refuse_an_offset_past_any_run():
    with pytest.raises(tw.InputError, match=r"optimizer\.slow\.offset"):
        averaging(1).changed({"optimizer.slow.offset": 1e300}).run(steps=10, trials=2)


def test_the_online_scaling_is_its_definition():
    experiment = averaging(1).changed({"run.trials": 3})
    cases = [experiment.run(steps=steps).case() for steps in range(1, 7)]
    averages, terms = np.array([case["slow_errors"] for case in cases]), np.arange(2, 8)[:, None, None]
    assert cases[-1]["scaling"] == pytest.approx(
        np.sqrt((terms**2 * (averages - averages[-1]) ** 2).sum(axis=0) / 7**3)
    )

"""The functional limit theorem."""

import numpy as np
import pytest
from scipy.linalg import toeplitz
from setups import on_karate, study_of

import tokenwalk as tw


def misses(curve):
    _, mean, stderr, expected = curve
    return np.abs(mean - expected) / stderr


@pytest.fixture(scope="module")
def curved():
    """H(slow) = slow + slow² / 2, K = −1 and Q22 = −2."""
    recursion = tw.Recursion(
        lambda slow, fast, _: -2 * slow + fast - slow**2 / 2,
        lambda slow, fast, _: 2 * (slow + slow**2 / 2 - fast),
        slow={"power": 1, "offset": 10},
        fast={"power": 0.6, "offset": 10},
    )
    source = tw.Noise([[1, 0.5], [0.5, 1]])
    return tw.Experiment(optimizer=recursion, samplers=source, paths=True).run(steps=100_000, trials=4096).case()


def test_autocovariances_are_ornstein_uhlenbecks(curved):
    lags, *_, expected = curved["slow_autocovariance"]
    assert expected == pytest.approx(1.75 * np.exp(-lags / 2), rel=0.06)
    lags, *_, expected = curved["fast_autocovariance"]
    assert expected == pytest.approx(np.exp(-2 * lags) / 4, rel=0.06, abs=2e-3)
    assert misses(curved["fast_autocovariance"]).max() < 4
    assert misses(curved["auxiliary_autocovariance"]).max() < 4
    assert misses(curved["slow_autocovariance"]).max() < 4


def test_an_autocovariance_without_the_shift_is_rejected(curved):
    lags, mean, stderr, _ = curved["slow_autocovariance"]
    for unshifted in (1.75 * np.exp(-lags), 0.875 * np.exp(-lags)):
        assert misses((lags, mean, stderr, unshifted)).max() > 8


def test_the_timescales_decouple(curved):
    _, mean, stderr, _ = curve = curved["cross_covariance"]
    assert misses(curve).max() < 4
    assert mean[0] - mean[-1] > 4 * np.hypot(stderr[0], stderr[-1])
    assert curve[3, -1] < curve[3, 0] / 3


def test_the_same_holds_on_a_token_walk():
    experiment = on_karate("sgda", ["nbrw", "shuffle"], "quadratic-game", "quadratic-game", paths=True)
    walked, shuffled = experiment.changed({"optimizer.fast": {"power": 0.6}}).run(steps=200_000, trials=512).cases
    assert misses(walked["fast_autocovariance"]).max() < 4
    assert misses(walked["slow_autocovariance"]).max() < 4
    assert "No paths" in shuffled.notes[0]


def short_linear_run():
    recursion = tw.Recursion(
        lambda slow, fast, _: fast - slow,
        lambda slow, fast, _: slow / 4 - fast,
        start={"slow": 1.0, "fast": -1.0},
        slow={"power": 1, "offset": 10},
        fast={"power": 0.7, "offset": 10},
    )
    source = tw.Noise([[1, 0.5], [0.5, 1]])
    return tw.Experiment(optimizer=recursion, samplers=source, paths=True).run(steps=2000, trials=8192).case()


def test_a_short_run_meets_its_own_prediction_and_not_the_limit(monkeypatch):
    names = ["slow_autocovariance", "fast_autocovariance", "auxiliary_autocovariance", "cross_covariance"]
    case = short_linear_run()
    assert max(misses(case[name]).max() for name in names) < 4
    monkeypatch.setattr("tokenwalk.theory.paths.FORECAST_DIMENSION", 1)
    wide = short_linear_run()
    lags, *_, limit = wide["slow_autocovariance"]
    assert limit == pytest.approx(wide.slow.limit * np.exp(-lags / 4))
    assert misses(wide["slow_autocovariance"]).max() > 10
    assert "only their limits" in wide.notes[0]


@pytest.mark.parametrize("hold", [0.5, 0.95])
def test_the_autocovariance_under_a_walks_memory_matches_the_double_sum(hold):
    steps, flip = 2000, (1 - hold) / 2
    recursion = tw.Recursion(
        lambda slow, fast, _: fast - slow,
        lambda slow, fast, state: 2 * state - 1 - fast,
        start={"slow": 0.0, "fast": 0.0},
        slow={"power": 1, "offset": 10},
        fast={"scale": 2, "power": 0.6, "offset": 10},
    )
    source = tw.MarkovChain([[1 - flip, flip], [flip, 1 - flip]])
    experiment = tw.Experiment(optimizer=recursion, samplers=source, paths=True, steps=steps, trials=2)
    (theory,) = study_of(experiment)._paths.values()
    sizes, window = 2 * (np.arange(1, steps + 1) + 10.0) ** -0.6, theory.windows["fast"]
    kept = np.cumsum(np.log1p(-sizes))
    weights = sizes * np.exp(kept[window - 1, None] - kept) * (np.arange(steps) < window[:, None])
    weights /= np.sqrt(sizes[window - 1, None])
    exact = weights @ toeplitz(hold ** np.arange(steps)) @ weights[0]
    assert theory.autocovariances["fast"] == pytest.approx(exact, abs=exact[0] / 50)


def test_paths_whose_forecast_is_withheld_are_called_rough():
    optimizer = {"name": "averaged", "batch": 1, "fast": {"power": 0.75}}
    data = {"source": "diabetes", "standardize": True}
    case = on_karate(optimizer, problem="least-squares", data=data, paths=True).run(steps=3000, trials=8).case()
    assert case.slow.forecast is None
    assert any("predictions are rough" in note for note in case.notes)


@pytest.mark.parametrize("steps", [2, 3, 50])
def test_the_shortest_runs_have_paths(steps):
    case = on_karate("momentum", paths=True).run(steps=steps, trials=4).case()
    assert np.isfinite(case["slow_autocovariance"]).all()
    assert case["cross_covariance"][0, -1] == steps

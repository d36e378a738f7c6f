import copy
import re
from dataclasses import replace

import numpy as np
import pytest

import tokenwalk as tw
from tokenwalk.results.views.cautions import cautions
from tokenwalk.results.views.comparisons import Pairs, fitted_rate, mean_ratio, ranking
from tokenwalk.results.views.text import number
from tokenwalk.results.views.words import answer


def about(sampler, result):
    (paragraph,) = [text for text in answer(result)[1:] if text.startswith((f"{sampler}'s", f"{sampler} against"))]
    return paragraph


def test_the_answer_gives_the_estimate_its_interval_and_the_limit(walks):
    nbrw, srw = walks.case("nbrw").slow, walks.case("srw").slow
    assert answer(walks)[0].startswith("shuffled-walk (local) has the lowest estimated slow error after 4,000 steps.")
    text = about("nbrw", walks)
    assert f"nbrw's error is {1 - nbrw.mse / srw.mse:.0%} below srw's (estimated ratio" in text
    assert "95% interval" in text
    assert f"Its limit is {1 - nbrw.limit / srw.limit:.0%} below srw's, and lower in every direction." in text
    assert about("iid", walks).endswith("It needs random access.")


def test_the_order_of_listing_changes_no_claim(walks, experiment):
    backwards = experiment(samplers=["shuffled-walk", "nbrw", "srw", "iid"]).run()
    assert answer(backwards) == answer(walks)
    views = [(Pairs(result), result.case("nbrw"), result.case("srw")) for result in (walks, backwards)]
    assert len({pairs.measured(a, b) for pairs, a, b in views}) == 1
    (span, tests), (other_span, other_tests) = (pairs.details(a, b) for pairs, a, b in views)
    assert span == pytest.approx(other_span)
    assert tests["best_direction"].low == pytest.approx(other_tests["best_direction"].low)


def test_a_smaller_trace_is_not_called_an_ordering(experiment):
    data = {"source": "quadratic-game", "features": 11}
    result = experiment(samplers=["srw", "iid"], data=data).predict()
    assert result.ordering[0]["slow"] == "incomparable"
    assert "in total, but each is lower in some directions" in about("iid", result)
    assert "forecast" in about("iid", result)
    assert "estimated" not in " ".join(answer(result))


def test_overlapping_intervals_are_undecided(experiment):
    result = experiment(samplers=["srw", {"name": "lazy", "hold": 0.001}], trials=16).run()
    assert "though undecided against" in answer(result)[0]
    assert about("lazy", result).startswith("lazy against srw is undecided")


def test_zero_limits_without_forecasts_are_not_ranked_and_trials_only_compare_totals(experiment):
    zeros = experiment(samplers=["shuffle", "shuffled-walk"])
    predicted = zeros.predict()
    assert "shuffle has the lowest forecast" in answer(predicted)[0]
    predicted.case("shuffle").slow.forecast = None
    assert "zero, so only a run can rank them" in answer(predicted)[0]
    result = zeros.run()
    assert Pairs(result).measured(*result.cases) == "lower in total"


def test_a_case_with_diverged_trials_is_not_ranked(walks):
    result = copy.deepcopy(walks)
    result.case("shuffled-walk").diverged = 1
    assert not answer(result)[0].startswith("shuffled-walk")
    assert answer(result)[0].endswith("from all its trials: shuffled-walk.")
    assert ranking(result).unranked == ["shuffled-walk"]
    assert re.search(r"shuffled-walk +local .* diverged", str(result))


def test_an_estimate_that_one_trial_dominates_decides_nothing(walks):
    result = copy.deepcopy(walks)
    nbrw = result.case("nbrw")
    nbrw["slow_squares"][0] *= 1e9
    assert "undecided" in about("nbrw", result)
    assert "resting on one trial" in about("nbrw", result)
    assert Pairs(result).measured(nbrw, result.case("srw")) == "undecided"


def test_each_warning_is_said_once(diverged):
    assert "nothing to rank" in answer(diverged)[0]
    assert " ".join(str(diverged).split()).count("4 of 4 trials diverged") == 1
    assert "diverged" in cautions(diverged)["Warnings"][0]


def test_many_like_warnings_are_said_by_example(board):
    result = copy.deepcopy(board)
    for at, case in enumerate(result.cases):
        case.warn("off", f"Off by {at}.5%.")
    said = [text for text in cautions(result)["Warnings"] if "Off by" in text]
    assert len(said) == 4
    assert said[-1].endswith("of this kind, for lazy and tour at 3 points and srw at 2 points.")


def test_the_fitted_rate_follows_the_slow_power_alone(decoupled):
    for case in decoupled.cases:
        rate, stderr = fitted_rate(case)
        steps, forecast = case["slow_forecast"]
        late = steps >= case.steps / 10
        power = case.values["optimizer.slow.power"]
        expected = np.polyfit(np.log(steps[late]), np.log(forecast[late]), 1)[0] - power
        assert abs(rate - expected) < 4 * stderr < 0.15
        assert round(-rate * 4) / 4 == power
        assert number(rate) in answer(decoupled)[-1]


def test_the_rates_standard_error_matches_a_bootstrap(decoupled):
    case, random = decoupled.cases[0], np.random.default_rng(0)
    late = case["steps"] >= case.steps / 10
    means = [random.choice(case["slow_squares"][:, late], case.trials).mean(axis=0) for _ in range(1000)]
    slopes = np.polyfit(np.log(case["steps"][late]), np.log(means).T, 1)[0]
    assert fitted_rate(case)[1] == pytest.approx(slopes.std(), rel=0.1)


def test_points_that_share_random_numbers_do_not_narrow_an_interval(walks):
    pair = walks.case("nbrw"), walks.case("srw")
    once, repeated = mean_ratio([pair]), mean_ratio([pair] * 4)
    assert once.low < once.value < once.high
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_the_ranking_is_a_geometric_mean_over_the_points(board):
    standings = {standing.sampler: standing for standing in ranking(board).standings}
    assert list(standings) == ["tour", "srw", "lazy"]
    errors = board.summary().query("timescale == 'slow'").groupby("sampler")["mse"].agg(lambda mse: np.log(mse).mean())
    lazy = standings["lazy"]
    assert lazy.ratio.value == pytest.approx(np.exp(errors["lazy"] - errors["srw"]))


@pytest.mark.parametrize("name", ["walks", "averaged", "decoupled", "board", "diverged"])
def test_the_text_fits_80_columns_with_its_numbers_whole(name, request):
    result = request.getfixturevalue(name)
    assert max(map(len, str(result).splitlines())) <= 80
    assert all(("diverged" if case.diverged else number(case.slow.estimate)) in str(result) for case in result.cases)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (0.12, "0.120"),
        (99.99, "100"),
        (12345, "12,300"),
        (3.951e-5, "3.95e-5"),
        (1e10, "1.00e10"),
        (None, "–"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def test_each_trials_intervals_give_the_reported_coverage(experiment):
    case = experiment({"name": "averaged", "intervals": True}, samplers=["srw"], steps=200_000).run().case()
    root = case["root"][:2]
    for level, name in ((0.8, "80%"), (0.95, "95%")):
        low, high = case.intervals(level)
        assert ((low <= root) & (root <= high)).mean() == pytest.approx(case.coverage[name]["mean"])
    np.testing.assert_allclose((low + high) / 2, root + case["slow_errors"])
    with pytest.raises(tw.InputError, match=r"0\.95"):
        case.intervals(0.99)
    with pytest.raises(tw.InputError, match="intervals = true"):
        replace(case, arrays={}).intervals()

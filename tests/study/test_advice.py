"""Each remedy is read from the words, applied, and must help."""

import numpy as np
import pytest
import scipy.sparse as sp
from setups import on_karate, remedies
from sklearn.datasets import load_wine

import tokenwalk as tw
from tokenwalk.results.statistics import common_share
from tokenwalk.results.views.words import answer
from tokenwalk.study.scaling import gain_from_standardising

DIABETES = {"source": "diabetes", "standardize": True}
WALKS = ["srw", "nbrw"]


def ridge(optimizer, samplers=WALKS, data=DIABETES, **run):
    return on_karate(optimizer, samplers, "least-squares", data, **{"steps": 3000, "trials": 32} | run)


def note(case, kind):
    return next((note.text for note in case.noted + case.slow.noted if note.kind == kind), None)


@pytest.mark.parametrize(
    "optimizer",
    [
        {"name": "sgd", "step": 2e-4},
        {"name": "sgd", "slow": {"scale": 0.01}},
        {"name": "sgd", "slow": {"scale": 0.01, "power": 0.6}},
        {"name": "sgd", "slow": {"scale": 1, "offset": 20_000}},
        {"name": "momentum", "slow": {"scale": 1, "offset": 20_000}},
        {"name": "averaged", "fast": {"scale": 0.03, "offset": 20}},
    ],
)
def test_a_run_that_is_mostly_its_start_says_so_first_and_each_remedy_ends_that(optimizer):
    experiment = ridge(optimizer)
    result = experiment.run()
    first = answer(result)[0]
    assert first.startswith("This run cannot tell the walks apart.")
    assert " ".join(str(result).split()).count("left of the start, which") <= 1
    assert answer(experiment.predict())[0].startswith("A run this long cannot tell the walks apart.")
    assert result.case("srw").slow.common_share > 0.5
    assert remedies(first)
    for changes in remedies(first):
        if changes.get("run.steps", 0) > 200_000:
            slow = experiment.changed(changes).predict().case("nbrw").slow
            assert slow.start_part < 0.3 * slow.forecast
            continue
        mended = experiment.changed(changes).run()
        assert "cannot tell" not in answer(mended)[0]
        assert max(case.slow.common_share for case in mended.cases) < 0.35


def test_a_walk_with_no_forecast_does_not_hide_that_the_start_dominates():
    result = ridge({"name": "sgd", "step": 1e-5}, ["srw", "srrw"]).predict()
    assert answer(result)[0].startswith("A run this long cannot tell the walks apart.")


def test_the_parts_add_up_and_the_trials_measure_the_same_share():
    result = ridge({"name": "sgd", "slow": {"scale": 1, "offset": 1000}}, trials=400).run()
    slow = result.case("srw").slow
    assert slow.start_part + slow.noise_part + slow.bias_part == pytest.approx(slow.forecast)
    assert 0.2 < slow.common_share < 0.8
    assert slow.common_share == pytest.approx(1 - slow.noise_part / slow.forecast, abs=0.06)
    assert "What the error is made of" in str(result)
    assert result.summary()["start_part"][0] == slow.start_part


@pytest.mark.parametrize("share", [0.0, 0.3, 0.9])
def test_the_common_share_of_gaussian_errors(share):
    errors = np.sqrt(share) + np.sqrt(1 - share) * np.random.default_rng(0).standard_normal((4, 20_000))
    assert common_share(1e200 * errors) == pytest.approx(share, abs=0.015)


def test_a_settled_run_has_no_such_words():
    result = ridge("sgd", steps=20_000).run()
    assert "lowest" in answer(result)[0]
    assert not any(note(case, "start") or note(case, "far-from-limit") for case in result.cases)


def test_a_bias_is_not_taken_for_the_start():
    case = ridge({"name": "sgd", "step": 0.001}, {"name": "srw", "weights": "none"}, steps=20_000).run().case()
    assert case.slow.common_share > 0.3
    assert note(case, "start") is None


def test_an_estimate_far_from_its_limit_is_remarked_on():
    case = ridge({"name": "sgd", "slow": {"scale": 1, "offset": 20}}, {"name": "srw", "local_steps": 3000}).run().case()
    assert case.slow.estimate < case.slow.limit / 3
    assert "times the limit" in note(case, "far-from-limit")


@pytest.mark.parametrize("optimizer", ["sgd", "averaged"])
def test_unscaled_wine_is_told_to_standardise_which_helps(optimizer):
    experiment = ridge(optimizer, data="wine", steps=100_000, trials=8)
    first = answer(experiment.run())[0]
    assert "times its limit" in first
    assert remedies(first)[0] == {"data.standardize": True}
    slow = experiment.changed(remedies(first)[0]).run().case("srw").slow
    assert slow.estimate < 3 * slow.limit


def one_hot(rows=680):
    """Categories of which some are rare, as in census data."""
    random, chances = np.random.default_rng(0), 0.4 ** np.arange(7)
    features = np.hstack([np.eye(7)[random.choice(7, rows, p=chances / chances.sum())] for _ in range(4)])
    return features, np.sign(features @ random.standard_normal(28) + random.standard_normal(rows))


def test_binary_data_is_not_told_to_standardise_which_would_harm():
    experiment = on_karate("sgd", problem={"name": "logistic", "l2": 1e-4}, data={"source": one_hot()}, steps=1000)
    result = experiment.predict()
    assert "raise problem.l2" in result.notices[-1]
    assert "standardize" not in str(result)
    before, standardised, penalised = (
        experiment.changed(changes).predict().case().step_sizes["slow"]["offset"]
        for changes in ({}, {"data.standardize": True}, {"problem.l2": 1e-3})
    )
    assert penalised < before / 5 < before < standardised


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
@pytest.mark.parametrize("l2", [0.0, 0.5])
def test_the_gain_from_standardising_is_that_of_doing_it(convert, l2):
    raw = load_wine().data
    tables = raw, (raw - raw.mean(axis=0)) / raw.std(axis=0)
    steepest = [(table**2).sum(axis=1).max() + l2 for table in tables]
    flattest = [np.linalg.eigvalsh(table.T @ table / len(raw))[0] + l2 for table in tables]
    gain = gain_from_standardising(convert(np.hstack([raw, np.ones((len(raw), 1))])), l2)
    assert gain.steepness == pytest.approx(steepest[0] / steepest[1])
    assert gain.conditioning == pytest.approx(gain.steepness * flattest[1] / flattest[0], rel=1e-5)


@pytest.mark.parametrize(
    ("optimizer", "samplers"),
    [
        ({"name": "sgd", "step": 3}, "srw"),
        ({"name": "sgd", "slow": {"scale": 3, "power": 0}}, "srw"),
        ({"name": "sgd", "slow": {"scale": 200, "power": 0.6}}, "srw"),
        ({"name": "sgd", "step": 0.15}, {"name": "srw", "local_steps": 100}),
        ({"name": "averaged", "step": 3}, "srw"),
        ({"name": "saga", "step": 0.2}, "srw"),
        ({"name": "gossip", "step": 3}, None),
        ({"name": "gradient-tracking", "step": 0.2}, None),
    ],
)
def test_the_remedy_for_steps_that_blow_up_makes_the_error_fall(optimizer, samplers):
    experiment = ridge(optimizer, samplers, steps=20_000 if samplers else 2000, trials=4)
    case = experiment.run().case()
    (changes,) = remedies(note(case, "diverged") or note(case, "blew-up"))
    mended = experiment.changed(changes).run().case()
    assert not (note(mended, "diverged") or note(mended, "blew-up"))
    assert mended.slow.mse < 2 * (mended["root"][:10] ** 2).sum()


@pytest.mark.parametrize(
    "optimizer",
    [
        {"name": "sgd", "slow": {"power": 0.4, "scale": 0.01}},
        {"name": "sgd", "slow": {"power": 1.5}},
        {"name": "sgd", "slow": {"scale": 0.1}},
        {"name": "momentum", "slow": {"power": 0.5, "scale": 0.01}},
        {"name": "momentum", "slow": {"power": 0.7, "scale": 0.01}, "fast": {"power": 0.8}},
    ],
)
def test_the_remedy_for_steps_with_no_limit_gives_one(optimizer):
    experiment = ridge(optimizer, "srw")
    (changes,) = remedies(note(experiment.predict().case(), "no-limit").partition("Set")[2])
    assert experiment.changed(changes).predict().case().slow.limit > 0


def test_the_remedy_for_a_step_above_the_largest_stable_one_settles():
    experiment = ridge({"name": "sgd", "step": 0.5}, "srw")
    (changes,) = remedies(next(text for text in experiment.predict().notices if "largest stable" in text))
    mended = experiment.changed(changes).run()
    assert mended.case().slow.mse == pytest.approx(mended.case().slow.settled_mse, rel=0.5)
    assert "largest stable step" in str(mended)


def test_walks_whose_limits_are_zero_are_ranked_by_their_forecasts():
    result = ridge("sgd", ["srw", "shuffle", "reshuffle", "tour"]).predict()
    for label, figures in {"shuffle": (2.0, 0.3), "reshuffle": (9.0, None), "tour": (2.6, None)}.items():
        result.case(label).slow.forecast, result.case(label).slow.forecast_stderr = figures
    assert answer(result)[0].endswith(
        "zero. Of those, shuffle has the lowest forecast after 3,000 steps, though undecided against tour "
        "(shuffle 2.00 ± 0.30; tour 2.60 and reshuffle 9.00)."
    )


def test_local_steps_that_compound_an_overshoot_are_named_before_the_run():
    optimizer, held = {"name": "sgd", "step": 0.15}, {"name": "srw", "local_steps": 100}
    assert "overflow" not in ridge(optimizer, "srw", steps=20_000).predict().notices[-1]
    experiment = ridge(optimizer, held, steps=20_000)
    (changes,) = remedies(next(text for text in experiment.predict().notices if "overflow" in text))
    assert "overflow" not in experiment.changed(changes).predict().notices[-1]


def test_a_default_constant_step_is_shared_out_over_local_steps():
    samplers = ["srw", {"name": "srw", "local_steps": 100, "label": "held"}]
    plain, held = ridge("saga", samplers, steps=100_000, trials=4).run().cases
    assert plain.step_sizes == ridge("saga", "srw").predict().case().step_sizes
    unshared = ridge({"name": "saga", "step": plain.step_sizes["slow"]["scale"]}, samplers[1], steps=100_000, trials=4)
    assert held.slow.mse < unshared.run().case().slow.mse / 100


def test_a_noiseless_walk_that_alone_shows_its_start_gets_a_remark_and_no_warning():
    result = tw.Experiment.from_file("demo", {"run.samplers": ["srw", "shuffle"]}).run()
    assert [own.severity for own in result.case("shuffle").noted if own.kind == "start"] == ["remark"]
    assert note(result.case("srw"), "start") is None

"""Where a note says how to get a missing root, limit or forecast, doing so gives it."""

import numpy as np
import pytest
from setups import TUMOURS, on_a_ring, on_karate, remedies

import tokenwalk as tw

SLIGHT_PENALTY = {"name": "logistic", "l2": 0.01}
ONE_POSITIVE, SOME_POSITIVE = ((np.ones((34, 1)), np.arange(34) % every == 0) for every in (34, 4))
HELD = {"name": "iid", "local_steps": 100}


def assert_confirmed(experiment):
    predicted = experiment.predict().case().slow
    assert predicted.forecast, predicted.note
    measured = experiment.run(trials=128).case().slow
    assert predicted.forecast == pytest.approx(measured.estimate, abs=measured.estimate / 10 + 3 * measured.stderr)


@pytest.mark.parametrize(
    ("cause", "experiment"),
    [
        ("leave a bias", on_a_ring({"name": "averaged", "fast": {"power": 0.6, "offset": 300}}, "shuffled-walk")),
        ("rates too unlike", on_a_ring({"name": "sgd", "slow": {"scale": 0.5, "power": 0.6, "offset": 100}})),
        ("not linear", on_karate({"name": "sgd", "step": 1}, "iid", SLIGHT_PENALTY, ONE_POSITIVE, steps=2000)),
        ("rises and falls", on_karate({"name": "sgd", "step": 0.01}, HELD, data=SOME_POSITIVE, steps=5050)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_smaller_steps_bring_back_a_forecast(cause, experiment):
    note = experiment.predict().case().slow.note
    assert cause in note
    assert_confirmed(experiment.changed(remedies(note)[0]))


def test_a_wider_region_brings_back_a_forecast():
    experiment = on_karate({"name": "sgd", "step": 0.02}, "iid", data=SOME_POSITIVE, steps=5000)
    radius = np.linalg.norm(experiment.predict().case()["root"])
    tight, outside = (experiment.changed({"optimizer.project.slow.radius": radius * share}) for share in (1.05, 0.5))
    assert "the projection acts" in tight.predict().case().slow.note
    assert "Widen the region" in outside.predict().case().slow.note
    assert_confirmed(tight.changed({"optimizer.project.slow.radius": 3 * radius}))


def test_a_nearer_start_ends_the_doubt_about_noise_from_far_off():
    experiment = on_karate({"name": "momentum", "fast": {"scale": 0.5}}, "reshuffle", data=TUMOURS)
    case = experiment.predict().case()
    assert "nearer the root" in case.slow.note
    nearer = experiment.changed({"optimizer.start.slow": 0.9 * case["root"][:30]})
    # The start hid a bias, which has a remedy of its own.
    note = nearer.predict().case().slow.note
    assert "leave a bias" in note
    assert_confirmed(nearer.changed(remedies(note)[0]))


def test_a_longer_run_hides_how_the_walk_began():
    failing = on_a_ring("sgd", {"name": "rotor", "failure": 0.3}, steps=3000)
    assert "how the walk began. Run ten times longer." in failing.predict().case().slow.note
    assert_confirmed(failing.changed({"run.steps": 30_000}))


def separable():
    features, labels = np.random.default_rng(0).standard_normal((68, 3)), np.arange(68) % 2
    features[:, 0] = labels
    return features, labels


def repeated_column():
    features, labels = np.random.default_rng(0).standard_normal((68, 3)), np.arange(68) % 2
    return features[:, [0, 0, 1]], labels


class Clipped(tw.GradientRule):
    name = "clipped"

    def direction(self, slow, fast, gradient):
        return fast, -(np.minimum(gradient, 100) + fast)


UNPENALISED = {"name": "logistic", "l2": 0}
BOXED = {"name": "sgd", "project": {"slow": {"radius": 10}}}
CONSTANT_FAST = {"name": "momentum", "fast": {"power": 0, "scale": 0.01}}


@pytest.mark.parametrize(
    ("advice", "experiment", "changes"),
    [
        ("Set problem.l2 above 0", on_karate("sgd", "srw", UNPENALISED, separable()), {"problem.l2": 0.1}),
        ("or add a penalty", on_karate(BOXED, "srw", UNPENALISED, repeated_column()), {"problem.l2": 0.1}),
        ("Remove it", on_karate(BOXED, "srw", UNPENALISED, repeated_column()), {"optimizer.project": {}}),
        ("with power = 0.6", on_karate(CONSTANT_FAST), {"optimizer.fast": {"power": 0.6}}),
        ("Make both steps constant", on_karate(CONSTANT_FAST), {"optimizer.slow": {"power": 0, "scale": 0.001}}),
        ('weights = "importance"', on_karate("sgd", {"name": "srw", "weights": "none"}), {"run.samplers": "srw"}),
        ("Remove batch", on_karate(Clipped(batch=1)), {"optimizer.batch": None}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_advice_for_a_missing_limit_gives_one(advice, experiment, changes):
    before = experiment.predict().case()
    assert before.slow.limit is None
    assert advice in " ".join([*before.notes, before.slow.note or ""])
    assert experiment.changed(changes).predict().case().slow.limit > 0


def test_a_smaller_slow_step_lets_two_constant_steps_settle_together():
    recursion = tw.Recursion(
        lambda slow, fast, _: slow - 2 * fast,
        lambda slow, fast, _: slow - fast,
        slow={"power": 0, "scale": 0.02},
        fast={"power": 0, "scale": 0.01},
    )
    experiment = tw.Experiment(optimizer=recursion, samplers=tw.Noise(np.eye(2)))
    assert "Lower optimizer.slow.scale" in experiment.predict().case().slow.note
    assert experiment.changed({"optimizer.slow.scale": 0.002}).predict().case().slow.limit > 0

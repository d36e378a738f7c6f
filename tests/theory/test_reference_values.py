"""Values from an independent dense solver."""

import numpy as np
import pytest
from inputs.reading import needs_data

import tokenwalk as tw

SAMPLERS = ["iid", "srw", "nbrw", "mh"]
LIMITS = {
    "momentum-a9a": [
        (1.418225399, 1.16113766),
        (5.794391842, 4.662276441),
        (3.892607074, 3.144395883),
        (20.06916387, 16.18997494),
    ],
    "momentum-karate": [
        (0.06516766451, 0.06004741203),
        (0.1451075968, 0.1428247436),
        (0.1032554148, 0.1019305673),
        (0.5412176949, 0.5447482472),
    ],
    "sgda-wiki-vote": [
        (0.001275203183, 5.063883023),
        (0.005772483488, 22.92276362),
        (0.003878961909, 15.40351343),
        (0.01986107693, 78.86913363),
    ],
    "bilevel-karate": [
        (0.002341314948, 0.1192305472),
        (0.004002956826, 0.2629346106),
        (0.002779655647, 0.1869692649),
        (0.01400986252, 0.9621637242),
    ],
}
ROOT_NORMS = {
    "momentum-a9a": 0.32063324657789377,
    "momentum-karate": 0.454238688315768,
    "bilevel-karate": 0.23001278267146819,
}
SGDA_FORECASTS = [
    (0.0006930742148, 5.27676866),
    (0.003137350591, 23.88643658),
    (0.002108219705, 16.05107712),
    (0.01079451532, 82.18479192),
]


def figures(result, kind):
    return np.array([(getattr(case.slow, kind), getattr(case.fast, kind)) for case in result.cases])


@pytest.mark.parametrize(
    "name", [name if "karate" in name else pytest.param(name, marks=needs_data) for name in LIMITS]
)
def test_limits(name):
    result = tw.Experiment.from_file(name, {"run.samplers": SAMPLERS}).predict()
    assert figures(result, "limit") == pytest.approx(np.array(LIMITS[name]), rel=1e-6)
    if name in ROOT_NORMS:
        case = result.cases[0]
        assert np.linalg.norm(case["root"][: len(case["K"])]) == pytest.approx(ROOT_NORMS[name], rel=1e-8)
    else:
        assert figures(result, "forecast") == pytest.approx(np.array(SGDA_FORECASTS), rel=0.02)


def test_gtd_ring():
    result = tw.Experiment.from_file("gtd-ring").predict()
    assert figures(result, "limit") == pytest.approx(np.full((2, 2), 0.125), rel=1e-6)
    # The reference is of the linearised rule under white noise, with no bias and no states' own Jacobians.
    for case, expected in zip(result.cases, [(0.1835427457, 0.127075406), (0.2144029038, 0.1168037146)]):
        linearised = linearised_under_white_noise(case).predict(steps=case.steps).case()
        assert (linearised.slow.forecast, linearised.fast.forecast) == pytest.approx(expected, rel=0.002)


def linearised_under_white_noise(case):
    (q11, q12), (q21, q22) = case["Q"].tolist()
    recursion = tw.Recursion(
        lambda slow, fast, _: q11 * slow + q12 * fast,
        lambda slow, fast, _: q21 * slow + q22 * fast,
        start=dict(zip(("slow", "fast"), (-case["root"]).tolist())),
        **case.step_sizes,
    )
    return tw.Experiment(optimizer=recursion, samplers=tw.Noise(case["U"]))


def test_the_rings_other_value_function_has_the_same_limit():
    result = tw.Experiment.from_file("gtd-ring", {"problem.value": "sine"}).predict()
    assert figures(result, "limit") == pytest.approx(np.full((2, 2), 0.125), rel=1e-6)


def test_drawing_one_row_reverses_an_ordering():
    changes = {"optimizer.batch": 1, "run.samplers": ["shuffled-walk", "iid"]}
    result = tw.Experiment.from_file("momentum-karate", changes).predict()
    assert figures(result, "limit")[:, 0] == pytest.approx([1.161, 0.863], abs=5e-4)


@needs_data
def test_on_a9a_a_smaller_trace_is_no_ordering():
    changes = {"run.samplers": ["iid", "srw", "nbrw", "shuffle", "shuffled-walk"]}
    ordering = tw.Experiment.from_file("momentum-a9a", changes).predict().ordering
    verdicts = {(entry["a"], entry["b"]): (entry["slow"], entry["fast"]) for entry in ordering}
    assert verdicts["srw", "iid"] == ("incomparable", "incomparable")
    assert verdicts["nbrw", "srw"] == verdicts["shuffle", "iid"] == ("better", "better")
    assert verdicts["shuffled-walk", "shuffle"] == ("equal", "equal")


@needs_data
@pytest.mark.parametrize("name", ["momentum-a9a", "sgda-wiki-vote"])
def test_the_first_papers_experiments_rank_the_walks(name):
    result = tw.Experiment.from_file(name).run(trials=64)
    slow = {case.sampler: case.slow for case in result.cases}
    for lower, higher in (("nbrw", "srw"), ("shuffle", "iid")):
        assert slow[higher].estimate - slow[lower].estimate > 4 * np.hypot(slow[higher].stderr, slow[lower].stderr)
    assert 30 * slow["shuffled-walk"].estimate < slow["srw"].estimate

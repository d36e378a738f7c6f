import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from walks.truth import dense_theory, graph_of, mh_matrix, noise, paths_of, standard_errors_off, walk_of

KARATE = graph_of("karate")
DRIFT = np.array([[-1.0, 1.5], [-0.5, -1.5]])
SCALE = 1.5


@pytest.mark.parametrize(
    ("alpha", "expected"), [(0, 8.33543587643178), (1, 1.8095196433682403), (5, 0.4399539011372319)]
)
def test_visit_frequencies_on_karate(alpha, expected):
    feedback = walk_of("srrw", KARATE, alpha=alpha).chain.feedback
    assert np.trace(feedback.covariance(np.eye(34))) == pytest.approx(expected, rel=1e-9)
    assert np.trace(feedback.slow_limit(np.eye(34), -np.eye(34), 1)) == pytest.approx(expected, rel=1e-9)


def test_the_slow_limit_solves_the_joint_lyapunov_equation():
    alpha, matrix, values = 2, mh_matrix(KARATE), noise(34, 2)
    centred = values - values.mean(axis=0)
    response = -alpha * (matrix.T + np.eye(34))
    joint = np.block([[SCALE * DRIFT, SCALE * centred.T @ response], [np.zeros((34, 2)), response - np.eye(34)]])
    source = dense_theory(matrix, np.arange(34), np.hstack([SCALE * values, np.eye(34)]))[2]
    expected = scipy.linalg.solve_continuous_lyapunov(joint + np.eye(36) / 2, -source)[:2, :2] / SCALE
    assert_allclose(walk_of("srrw", KARATE, alpha=alpha).chain.feedback.slow_limit(values, DRIFT, SCALE), expected)


def test_simulation_reaches_the_slow_limit_and_neither_shortcut():
    steps, trials = 20_000, 600
    walk, values = walk_of("srrw", KARATE, alpha=1), noise(34, 2)
    values -= values.mean(axis=0)
    error = np.zeros((trials, 2))
    for n, agents in enumerate(paths_of(walk, steps, trials), start=2):
        error += SCALE / n * (error @ DRIFT.T + values[agents])
    squares = (error**2).sum(axis=1) * n / SCALE
    assert standard_errors_off(squares, np.trace(walk.chain.feedback.slow_limit(values, DRIFT, SCALE))) < 4
    for source in (walk.chain.covariance(values).matrix, walk.chain.feedback.covariance(values)):
        shortcut = scipy.linalg.solve_continuous_lyapunov(DRIFT + np.eye(2) / (2 * SCALE), -source)
        assert standard_errors_off(squares, np.trace(shortcut)) > 4


def test_there_is_no_limit_for_a_weak_drift_or_a_large_graph():
    assert walk_of("srrw", KARATE).chain.feedback.slow_limit(noise(34, 2), DRIFT, 0.3) is None
    feedback = walk_of("srrw", graph_of("cycle", n=5001)).chain.feedback
    assert feedback.slow_limit(noise(5001, 2), DRIFT, SCALE) is None

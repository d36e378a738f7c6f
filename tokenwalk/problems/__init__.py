"""One file for each objective."""

from tokenwalk.options import Registry
from tokenwalk.problems.base import Problem
from tokenwalk.problems.least_squares import LeastSquares
from tokenwalk.problems.logistic import Logistic
from tokenwalk.problems.penalty_tuning import PenaltyTuning
from tokenwalk.problems.policy_evaluation import MDP, Baird, Ring
from tokenwalk.problems.quadratic_game import QuadraticGame
from tokenwalk.problems.tabular_control import TabularControl

PROBLEMS = Registry("problem", Problem)
for _built_in in (Logistic, LeastSquares, QuadraticGame, PenaltyTuning, MDP, Ring, Baird, TabularControl):
    PROBLEMS.add(_built_in)

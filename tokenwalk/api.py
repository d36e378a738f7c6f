"""The public names."""

from tokenwalk.errors import InputError
from tokenwalk.experiment import Experiment
from tokenwalk.expressions.functions import sigmoid, softplus
from tokenwalk.inputs.graph import Graph
from tokenwalk.inputs.graph_sources import register_graph
from tokenwalk.optimizers.base import GradientRule
from tokenwalk.optimizers.recursion import Recursion
from tokenwalk.problems.base import Game, Loss, Nested
from tokenwalk.results.result import Result
from tokenwalk.samplers.base import Sampler
from tokenwalk.samplers.matrix import MatrixSampler
from tokenwalk.samplers.step import StepSampler
from tokenwalk.sources import ChainPair, ControlledChain, IndependentDraws, MarkovChain, Noise

__all__ = [
    "ChainPair",
    "ControlledChain",
    "Experiment",
    "Game",
    "GradientRule",
    "Graph",
    "IndependentDraws",
    "InputError",
    "Loss",
    "MarkovChain",
    "MatrixSampler",
    "Nested",
    "Noise",
    "Recursion",
    "Result",
    "Sampler",
    "StepSampler",
    "register_graph",
    "sigmoid",
    "softplus",
]

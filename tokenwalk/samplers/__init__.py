"""The samplers, one file each. Importing them compiles nothing."""

from tokenwalk.options import Registry
from tokenwalk.samplers.base import Sampler, Walk
from tokenwalk.samplers.iid import Independent
from tokenwalk.samplers.lazy import LazyWalk
from tokenwalk.samplers.matrix import MatrixSampler
from tokenwalk.samplers.mh import MetropolisHastings
from tokenwalk.samplers.mhda import DelayedAcceptance
from tokenwalk.samplers.nbrw import NonBacktrackingWalk
from tokenwalk.samplers.reshuffle import Reshuffle
from tokenwalk.samplers.rotor import Rotor
from tokenwalk.samplers.shuffle import Shuffle
from tokenwalk.samplers.shuffled_walk import ShuffledWalk
from tokenwalk.samplers.srrw import SelfRepellentWalk
from tokenwalk.samplers.srw import SimpleRandomWalk
from tokenwalk.samplers.step import StepSampler
from tokenwalk.samplers.tour import Tour

__all__ = ["SAMPLERS", "MatrixSampler", "Sampler", "StepSampler", "Walk"]

SAMPLERS = Registry("sampler", Sampler)
for _built_in in (
    Independent,
    Shuffle,
    Reshuffle,
    SimpleRandomWalk,
    NonBacktrackingWalk,
    MetropolisHastings,
    ShuffledWalk,
    Rotor,
    Tour,
    LazyWalk,
    DelayedAcceptance,
    SelfRepellentWalk,
):
    SAMPLERS.add(_built_in)

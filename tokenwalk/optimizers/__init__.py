"""One file for each update rule."""

from tokenwalk.optimizers.actor_critic import ActorCritic
from tokenwalk.optimizers.averaged import Averaged
from tokenwalk.optimizers.base import Optimizer
from tokenwalk.optimizers.bilevel import Bilevel, Neumann
from tokenwalk.optimizers.gradient_td import GTD2, TDC
from tokenwalk.optimizers.momentum import Momentum
from tokenwalk.optimizers.normalised import Normalised, Sign
from tokenwalk.optimizers.sgd import SGD
from tokenwalk.optimizers.sgda import SGDA
from tokenwalk.options import Registry

OPTIMIZERS = Registry("optimizer", Optimizer)
for _built_in in (Momentum, Averaged, SGD, Sign, Normalised, SGDA, Bilevel, Neumann, GTD2, TDC, ActorCritic):
    OPTIMIZERS.add(_built_in)

"""The contract: a sampler turns a graph into a walk."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from tokenwalk.chains.base import Chain
from tokenwalk.inputs.graph import Graph
from tokenwalk.options import Component
from tokenwalk.walking.movers import Mover

Needs = Literal["local", "random access", "planned once"]


@dataclass(frozen=True, eq=False)
class Walk:
    """One sampler on one graph: its stationary `law` on agents, its `mover` for simulation, its `chain` for theory."""

    law: np.ndarray
    needs: Needs
    mover: Mover
    chain: Chain
    notices: tuple[str, ...] = ()


class Sampler(Component):
    """A rule for choosing the next agent. Subclass `MatrixSampler` or `StepSampler` to write one."""

    label: str | None = None
    weights: Literal["importance", "none", "inverse-degree"] = "importance"

    uses_edge_weights: ClassVar[bool] = False

    def walk(self, graph: Graph) -> Walk:
        raise NotImplementedError

    def notices(self, graph: Graph) -> tuple[str, ...]:
        if graph.weighted and not self.uses_edge_weights:
            return (f"{self.title} cannot use edge weights, and ignores them.",)
        return ()

    @property
    def title(self) -> str:
        """What messages call this sampler."""
        return self.label or getattr(self, "name", type(self).__name__)

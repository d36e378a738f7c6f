"""How far a run has come."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tokenwalk.engine.simulation import Batch, Simulation


class Span(NamedTuple):
    """Trials `first` up to `stop` of one case."""

    case: int
    first: int
    stop: int


class Ledger:
    """The outputs of the `finished` trials, and the latest state of those that are under way."""

    def __init__(self, simulations: list[Simulation]) -> None:
        self.simulations = simulations
        self.outputs = [
            {name: np.zeros(shape) for name, shape in simulation.output_shapes().items()} for simulation in simulations
        ]
        self.finished: list[Span] = []
        self.paused: dict[Span, Batch] = {}
        self.steps_done = 0
        self.steps_in_all = sum(simulation.steps * simulation.trials for simulation in simulations)

    def record(self, case: int, batch: Batch) -> None:
        """Ctrl-C may land between any two lines here, so trials count as finished only once they are stored."""
        span = Span(case, batch.first, batch.first + batch.count)
        self.steps_done += batch.count * (batch.done - (self.paused[span].done if span in self.paused else 0))
        if batch.done < self.simulations[case].steps:
            self.paused[span] = batch
            return
        for name, array in batch.arrays.items():
            self.outputs[case][name][batch.first : batch.first + len(array)] = array
        self.finished.append(span)
        self.paused.pop(span, None)

    def unstarted(self) -> Iterator[Span]:
        taken: list[list[Span]] = [[] for _ in self.simulations]
        for span in sorted([*self.finished, *self.paused]):
            taken[span.case].append(span)
        for case, simulation in enumerate(self.simulations):
            reached = 0
            for _, first, stop in [*taken[case], Span(case, simulation.trials, simulation.trials)]:
                if reached < first:
                    yield Span(case, reached, first)
                reached = max(reached, stop)

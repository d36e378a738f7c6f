"""The worker's side of every backend: advancing batches for a slice of time."""

import time
import uuid
from dataclasses import dataclass

from tokenwalk.engine.runner import Runner
from tokenwalk.engine.simulation import Batch, Simulation


@dataclass(frozen=True)
class Task:
    """Advance these batches of one case, one after another, for about that long in all."""

    case: int
    batches: list[Batch]
    seconds: float


@dataclass(frozen=True)
class Reply:
    """The first few of a task's batches, of which the last may be unfinished. There was no time for the others."""

    batches: list[Batch]
    worker: str
    compile_s: float
    busy_s: float


class Worker:
    """One for each process. Threads may share it once it has compiled."""

    def __init__(self, simulations: list[Simulation]) -> None:
        self.simulations, self.name = simulations, uuid.uuid4().hex
        self._runners: dict[int, Runner] = {}

    def runner(self, case: int) -> Runner:
        if case not in self._runners:
            self._runners[case] = Runner(self.simulations[case])
        return self._runners[case]

    def perform(self, task: Task) -> Reply:
        began = time.perf_counter()
        runner = self.runner(task.case)
        compiled = time.perf_counter()
        deadline, advanced = compiled + task.seconds, []
        for batch in task.batches:
            advanced.append(runner.advance(batch, deadline - time.perf_counter()))
            if time.perf_counter() >= deadline or advanced[-1].done < runner.simulation.steps:
                break
        return Reply(advanced, self.name, compiled - began, time.perf_counter() - began)

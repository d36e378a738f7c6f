"""Running simulations to their end."""

import os
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import numpy as np

from tokenwalk.engine.runner import Runner
from tokenwalk.engine.simulation import Batch, Simulation

_SLICE_SECONDS = 0.25


def simulate(
    simulations: list[Simulation], workers: int | None
) -> tuple[list[dict[str, np.ndarray]], dict[str, float]]:
    """Each simulation's outputs, and the seconds spent compiling and simulating."""
    workers, began = workers or len(os.sched_getaffinity(0)), time.perf_counter()
    runners = [Runner(simulation) for simulation in simulations]
    compiled = time.perf_counter()
    outputs = [
        {name: np.zeros(shape) for name, shape in simulation.output_shapes().items()} for simulation in simulations
    ]
    waiting = (
        (case, Batch(first, min(size, simulation.trials - first)))
        for case, simulation in enumerate(simulations)
        for size in [simulation.batch_size(workers)]
        for first in range(0, simulation.trials, size)
    )
    with ThreadPoolExecutor(workers) as pool:
        running = {}
        while True:
            for _, (case, batch) in zip(range(workers - len(running)), waiting):
                running[pool.submit(runners[case].advance, batch, _SLICE_SECONDS)] = case
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                case, batch = running.pop(future), future.result()
                if batch.done < simulations[case].steps:
                    running[pool.submit(runners[case].advance, batch, _SLICE_SECONDS)] = case
                    continue
                for name, array in batch.arrays.items():
                    outputs[case][name][batch.first : batch.first + len(array)] = array
    return outputs, {"compile_s": compiled - began, "simulate_s": time.perf_counter() - compiled}

"""Threads of this process. The kernels release the interpreter's lock."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from tokenwalk.backends.pool import Pool
from tokenwalk.backends.worker import Reply, Task, Worker
from tokenwalk.engine.simulation import Simulation


class _Threads(Pool):
    slice_seconds = 0.25

    def __init__(self, simulations: list[Simulation], workers: int) -> None:
        self.workers, self.worker, self.executor = workers, Worker(simulations), ThreadPoolExecutor(workers)
        # On the main thread, where Ctrl-C reaches it.
        began = time.perf_counter()
        for case in range(len(simulations)):
            self.worker.runner(case)
        self.compiled_ahead_s = time.perf_counter() - began

    def submit(self, task: Task) -> Future[Reply]:
        return self.executor.submit(self.worker.perform, task)


@contextmanager
def open_threads(simulations: list[Simulation], workers: int) -> Iterator[Pool]:
    pool = _Threads(simulations, workers)
    try:
        yield pool
    finally:
        pool.executor.shutdown(cancel_futures=True)

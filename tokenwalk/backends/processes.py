"""Processes on this machine, which map the simulations from one file."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
from joblib.externals import loky

from tokenwalk.backends.lifeline import follow_driver
from tokenwalk.backends.parcel import Parcel, pack, perform
from tokenwalk.backends.pool import RETRIES, Pool, workers_keep_dying
from tokenwalk.backends.worker import Reply, Task
from tokenwalk.engine.simulation import Simulation
from tokenwalk.errors import InputError

log = logging.getLogger("tokenwalk")


class _Processes(Pool):
    """Each process has an executor and a thread of its own, because one death ends all the processes of an executor."""

    slice_seconds = 0.5

    def __init__(self, file: Path, workers: int) -> None:
        self.workers, self._file, self._threads = workers, file, ThreadPoolExecutor(workers)
        self._executors: dict[int, loky.ProcessPoolExecutor] = {}
        self._workers_end, self._drivers_end = Pipe(duplex=False)
        self._starting = threading.Lock()

    def submit(self, task: Task) -> Future[Reply]:
        return self._threads.submit(self._see_through, task)

    def _see_through(self, task: Task) -> Reply:
        thread = threading.get_ident()
        for _ in range(1 + RETRIES):
            try:
                with self._starting:
                    if self._drivers_end.closed:
                        break
                    if thread not in self._executors:
                        self._executors[thread] = self._new_executor()
                    future = self._executors[thread].submit(_perform_from_file, self._file, task)
                return future.result()
            except BrokenExecutor:
                self._executors.pop(thread).shutdown()
                if not self._drivers_end.closed:
                    log.warning("A worker died. Its work is being redone.")
        raise workers_keep_dying()

    def _new_executor(self) -> loky.ProcessPoolExecutor:
        return loky.ProcessPoolExecutor(
            1,
            initializer=follow_driver,
            initargs=(self._workers_end, str(self._file.parent)),
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )

    def close(self) -> None:
        with self._starting:
            self._drivers_end.close()
        self._threads.shutdown(cancel_futures=True)
        for executor in self._executors.values():
            executor.shutdown()
        self._workers_end.close()


@cache
def _mapped(file: Path) -> Parcel:
    return joblib.load(file, mmap_mode="r")


def _perform_from_file(file: Path, task: Task) -> Reply:
    return perform(_mapped(file), task)


@contextmanager
def open_processes(simulations: list[Simulation], workers: int) -> Iterator[Pool]:
    with TemporaryDirectory(prefix="tokenwalk-") as scratch:
        file = Path(scratch, "simulations")
        try:
            joblib.dump(pack(simulations), file)
        except OSError as error:
            raise InputError(
                f"The workers' data cannot be written to {file.parent.parent}: {error.strerror or error}. Free some "
                "space there, or set TMPDIR to another folder."
            ) from error
        pool = _Processes(file, workers)
        try:
            yield pool
        finally:
            pool.close()

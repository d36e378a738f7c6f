"""Processes on this machine, which map the simulations from one file."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
from joblib.externals.loky.backend.process import LokyProcess

from tokenwalk.backends.parcel import pack
from tokenwalk.backends.pool import RETRIES, Pool, workers_keep_dying
from tokenwalk.backends.worker import Reply, Task
from tokenwalk.backends.worker_process import serve
from tokenwalk.engine.simulation import Simulation
from tokenwalk.errors import InputError

log = logging.getLogger("tokenwalk")


class _Processes(Pool):
    """Each process has its own pipe and thread.

    An executor would end all its processes when one dies, and wait for ever if that one was sending its reply.
    """

    slice_seconds = 0.5

    def __init__(self, file: Path, workers: int) -> None:
        self.workers, self._file, self._threads = workers, file, ThreadPoolExecutor(workers)
        self._pipes: dict[int, Connection] = {}
        self._processes: list[LokyProcess] = []
        self._workers_end, self._drivers_end = Pipe(duplex=False)
        self._starting, self._closing = threading.Lock(), False

    def submit(self, task: Task) -> Future[Reply]:
        return self._threads.submit(self._see_through, task)

    def _see_through(self, task: Task) -> Reply:
        thread = threading.get_ident()
        for _ in range(1 + RETRIES):
            if thread not in self._pipes:
                self._pipes[thread] = self._start_worker()
            try:
                self._pipes[thread].send(task)
                answer = self._pipes[thread].recv()
            except (EOFError, OSError):
                self._pipes.pop(thread).close()
                if self._closing:
                    raise
                log.warning("A worker died. Its work is being redone.")
                continue
            if isinstance(answer, Exception):
                raise answer
            return answer
        raise workers_keep_dying()

    def _start_worker(self) -> Connection:
        """loky starts a process without running the user's script again."""
        ours, theirs = Pipe()
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        process = LokyProcess(target=serve, args=(theirs, self._workers_end, self._file), env=one_thread)
        with self._starting, theirs:
            process.start()
        self._processes.append(process)
        return ours

    def close(self) -> None:
        self._closing = True
        self._drivers_end.close()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.join()
        for pipe in (*self._pipes.values(), self._workers_end):
            pipe.close()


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

"""Ray tasks, on a private Ray or on a cluster. Each node fetches the simulations once."""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import joblib
import ray
from ray.exceptions import RayError, RayTaskError

from tokenwalk.backends.parcel import pack, perform
from tokenwalk.backends.pool import RETRIES, Pool, workers_keep_dying
from tokenwalk.backends.ray_session import ray_session
from tokenwalk.backends.worker import Reply, Task
from tokenwalk.engine.simulation import Simulation
from tokenwalk.errors import InputError

_COUNT_CORES_SECONDS = 2


class _RayTasks(Pool):
    slice_seconds = 1.0

    def __init__(self, simulations: list[Simulation], workers: int) -> None:
        self.workers, self._parcel = workers, ray.put(pack(simulations))
        self._perform = ray.remote(num_cpus=1, max_retries=RETRIES)(perform)
        self._in_flight: dict[Future[Reply], ray.ObjectRef] = {}

    def submit(self, task: Task) -> Future[Reply]:
        reference = self._perform.remote(self._parcel, task)
        self._in_flight[future := reference.future()] = reference
        return future

    def reply(self, future: Future[Reply]) -> Reply:
        del self._in_flight[future]
        try:
            return future.result()
        except RayTaskError as error:
            raise error.cause from error
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError) as error:
            raise workers_keep_dying() from error
        except RayError as error:
            raise InputError(f"Ray could not finish a task: {error}") from error

    def cancel(self) -> None:
        for reference in self._in_flight.values():
            ray.cancel(reference)


class _ClusterTasks(_RayTasks):
    """Takes at most `limit` cores. With no limit it asks for twice what there are, so an autoscaler adds nodes."""

    def __init__(self, simulations: list[Simulation], limit: int | None) -> None:
        super().__init__(simulations, limit or 1)
        self._limit, self._next_count = limit, 0.0

    @property
    def capacity(self) -> int:
        if not self._limit and time.perf_counter() >= self._next_count:
            self.workers = 2 * max(1, int(ray.cluster_resources().get("CPU", 0)))
            self._next_count = time.perf_counter() + _COUNT_CORES_SECONDS
        return self.workers


@contextmanager
def open_ray(simulations: list[Simulation], workers: int | None, address: str | None) -> Iterator[Pool]:
    cores = workers or joblib.cpu_count()
    with ray_session(address, cores) as private:
        pool = _RayTasks(simulations, cores) if private else _ClusterTasks(simulations, workers)
        try:
            yield pool
        finally:
            pool.cancel()

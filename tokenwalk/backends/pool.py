"""What every backend offers the scheduler."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from tokenwalk.backends.worker import Reply, Task
from tokenwalk.errors import InputError

RETRIES = 3


class Pool(ABC):
    """Workers that know a run's simulations. `slice_seconds` is long enough to outweigh the cost of a task."""

    slice_seconds: float
    workers: int
    compiled_ahead_s = 0.0

    @property
    def capacity(self) -> int:
        """The most tasks in flight. With a second one queued, no worker waits for the driver."""
        return 2 * self.workers

    @abstractmethod
    def submit(self, task: Task) -> Future[Reply]:
        """Start the task. If its worker dies, it is tried again `RETRIES` times."""

    def reply(self, future: Future[Reply]) -> Reply:
        """What a finished task returned, or else the error that it raised."""
        return future.result()


def workers_keep_dying() -> InputError:
    return InputError(
        f"The same trials lost their worker {RETRIES + 1} times in a row. Either memory is short, so use fewer "
        "workers, or a sampler or rule of your own crashes."
    )

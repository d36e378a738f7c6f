"""Keeping a pool's workers busy, with a bounded amount of work in flight."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from queue import Empty, SimpleQueue

from tokenwalk.backends.ledger import Ledger, Span
from tokenwalk.backends.pool import Pool
from tokenwalk.backends.worker import Reply, Task
from tokenwalk.engine.simulation import Batch

_TICK_SECONDS = 0.25
_REPLY_BYTES = 2**20
# A state of this size takes twice the slice, to outweigh being copied.
_HEAVY_STATE_BYTES = 2**24


class _Backlog:
    """The work that no worker has. Paused batches go first, so that few states are held at a time."""

    def __init__(self, ledger: Ledger, pool: Pool) -> None:
        self._simulations, self._pool = ledger.simulations, pool
        self._paused = deque((span.case, batch) for span, batch in ledger.paused.items())
        self._unstarted = deque(ledger.unstarted())
        self._trials: Counter[int] = Counter()
        for case, first, stop in self._unstarted:
            self._trials[case] += stop - first
        self._cuts: dict[tuple[int, int], tuple[int, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._paused or self._unstarted)

    def take(self) -> Task:
        case, batches = self._take_paused() if self._paused else self._take_unstarted()
        state_bytes = sum(array.nbytes for array in batches[0].arrays.values())
        return Task(case, batches, self._pool.slice_seconds * (1 + state_bytes / _HEAVY_STATE_BYTES))

    def _take_paused(self) -> tuple[int, list[Batch]]:
        case, batch = self._paused.popleft()
        return case, [batch]

    def _take_unstarted(self) -> tuple[int, list[Batch]]:
        """Several batches to a task where there are plenty, so that short trials do not swamp the driver."""
        case, first, stop = self._unstarted.popleft()
        size, most = self._cut(case)
        count = max(1, min(most, (stop - first) // (size * self._pool.capacity)))
        if (end := min(stop, first + count * size)) < stop:
            self._unstarted.appendleft(Span(case, end, stop))
        return case, [Batch(start, min(size, end - start)) for start in range(first, end, size)]

    def _cut(self, case: int) -> tuple[int, int]:
        """The trials to a batch, and the most batches to a task."""
        if (key := (case, self._pool.workers)) not in self._cuts:
            simulation = replace(self._simulations[case], trials=self._trials[case])
            size = simulation.batch_size(self._pool.workers, len(self._trials))
            cells = sum(math.prod(shape) for shape in simulation.output_shapes().values())
            self._cuts[key] = size, _REPLY_BYTES * simulation.trials // (8 * cells * size)
        return self._cuts[key]

    def give_back(self, task: Task, reply: Reply) -> None:
        if (last := reply.batches[-1]).done < self._simulations[task.case].steps:
            self._paused.append((task.case, last))
        if left := task.batches[len(reply.batches) :]:
            self._unstarted.appendleft(Span(task.case, left[0].first, left[-1].first + left[-1].count))


def finish(ledger: Ledger, pool: Pool, updates: Sequence[Callable[[], None]], opened: float) -> dict[str, float]:
    """Run the ledger's remaining trials, calling the `updates` often. Returns how the time since `opened` was spent."""
    backlog, first_began = _Backlog(ledger, pool), math.inf
    running: dict[Future[Reply], Task] = {}
    arrived: SimpleQueue[Future[Reply]] = SimpleQueue()
    compile_seconds: dict[str, float] = {}
    while backlog or running:
        while backlog and len(running) < pool.capacity:
            task = backlog.take()
            running[future := pool.submit(task)] = task
            future.add_done_callback(arrived.put)
        for update in updates:
            update()
        try:
            future = arrived.get(timeout=_TICK_SECONDS)
        except Empty:
            continue
        task, reply = running.pop(future), pool.reply(future)
        first_began = min(first_began, time.perf_counter() - reply.busy_s)
        compile_seconds[reply.worker] = compile_seconds.get(reply.worker, 0) + reply.compile_s
        for batch in reply.batches:
            ledger.record(task.case, batch)
        backlog.give_back(task, reply)
    ended = time.perf_counter()
    for update in updates:
        update()
    # Workers compile side by side, so their mean is what the clock on the wall saw.
    compile_s = sum(compile_seconds.values()) / len(compile_seconds)
    return {
        "startup_s": first_began - opened - pool.compiled_ahead_s,
        "compile_s": pool.compiled_ahead_s + compile_s,
        "simulate_s": ended - first_began - compile_s,
    }

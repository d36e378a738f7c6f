"""Simulated walks, and sums along them."""

from collections.abc import Callable, Iterator

import numpy as np

from tokenwalk.native.streams import trial_keys
from tokenwalk.walks.movers.descriptions import HeldMover, Mover
from tokenwalk.walks.movers.walker import Walker

_BLOCK_STEPS = 2**16
_GROUP_TRIALS = 32
_GROUP_BYTES = 2**27
_SETTLING_STEPS, _COUNTED_STEPS = 2**13, 2**15


def visited(mover: Mover, steps: int, keys: np.ndarray, skip: int = 0) -> np.ndarray:
    """The agent that each trial (row) visits at each step (column), after `skip` steps."""
    visits = []
    for tokens in _groups(mover, 1, keys):
        tokens.skip(skip)
        visits.append(tokens.visit(steps))
    return np.concatenate(visits)


def visit_counts(mover: Mover, agents: int, steps: int, trials: int, seed: int = 0) -> np.ndarray:
    """How often each trial (row) visits each agent (column) in its first `steps` steps."""
    groups = _groups(mover, agents, trial_keys(trials, seed))
    return np.concatenate([tokens.count(steps) for tokens in groups]).astype(np.int64)


def share_of_moves(mover: Mover) -> float:
    """The share of steps that try a hop, over a million steps that are the same every time."""
    if isinstance(mover, HeldMover):
        return share_of_moves(mover.visits) / mover.steps
    moves = 0
    for tokens in _groups(mover, 1, trial_keys(_GROUP_TRIALS, seed=0)):
        tokens.skip(_SETTLING_STEPS)
        moves -= tokens.moves
        tokens.skip(_COUNTED_STEPS)
        moves += tokens.moves
    return moves / (_GROUP_TRIALS * _COUNTED_STEPS)


def window_sums(
    mover: Mover, values: np.ndarray, keys: np.ndarray, windows: int, length: int, discount: float = 1.0, skip: int = 0
) -> np.ndarray:
    """Σ discount^(steps left in the window) · values[agent], as [window, trial, column], after `skip` steps."""
    sums = []
    for tokens in _groups(mover, len(values), keys):
        tokens.skip(skip)
        sums.append(np.stack([tokens.sum(values, length, discount) for _ in range(windows)]))
    return np.concatenate(sums, axis=1)


def _groups(mover: Mover, agents: int, keys: np.ndarray) -> Iterator["Tokens"]:
    walker = Walker(mover)
    size = int(np.clip(_GROUP_BYTES // (mover.memory_bytes + 8 * agents), 1, _GROUP_TRIALS))
    return (Tokens(walker, agents, keys[start : start + size]) for start in range(0, len(keys), size))


class Tokens:
    """A few trials, which walk on from one call to the next."""

    def __init__(self, walker: Walker, agents: int, keys: np.ndarray) -> None:
        self._walker, self._agents, self._trials = walker, agents, len(keys)
        self._state = walker.start(keys)
        # A block is at least as long as the tally that it is added to.
        self._buffer = np.empty((max(_BLOCK_STEPS // len(keys), agents), len(keys)), np.int32)

    @property
    def moves(self) -> int:
        return int(self._state["moves"].sum())

    def skip(self, steps: int) -> None:
        for _ in self._blocks(steps):
            pass

    def visit(self, steps: int) -> np.ndarray:
        return np.concatenate([block.T.copy() for block, _ in self._blocks(steps)], axis=1)

    def count(self, steps: int, discount: float = 1.0) -> np.ndarray:
        return self.tally(steps, [None if discount == 1 else lambda steps_left: discount**steps_left])[0]

    def tally(self, steps: int, weighings: list[Callable[[np.ndarray], np.ndarray] | None]) -> np.ndarray:
        """The visits [weighing, trial, agent], each counted once or weighed by the steps that are left after it."""
        offsets = np.arange(self._trials) * self._agents
        tallies = np.zeros((len(weighings), self._trials * self._agents))
        for block, steps_left in self._blocks(steps):
            cells = (block + offsets).ravel()
            for tally, weigh in zip(tallies, weighings):
                tally += np.bincount(cells, weigh and np.repeat(weigh(steps_left), self._trials), len(tally))
        return tallies.reshape(-1, self._trials, self._agents)

    def sum(self, values: np.ndarray, steps: int, discount: float) -> np.ndarray:
        if self._agents <= 8 * steps:
            return self.count(steps, discount) @ values
        block, steps_left = next(self._blocks(steps))
        return np.stack([discount**steps_left @ values[visited] for visited in block.T])

    def _blocks(self, steps: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for left in range(steps, 0, -len(self._buffer)):
            block = self._buffer[:left]
            self._walker.advance(self._state, block)
            yield block, left - 1 - np.arange(len(block))

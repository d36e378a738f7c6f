"""Walking a Markov chain at a constant cost per step, from one table."""

import numba
import numpy as np

from tokenwalk.walking.movers import TableMover
from tokenwalk.walking.streams import draw, random_of

# A cell holds all that a step needs to know of the state that it enters, so a step misses the cache at most once.
_CELL = np.dtype([("first", np.uint32), ("count", np.uint32), ("agent", np.int32)], align=True)


class TableKernel:
    """Each entry of `successors` has one cell, or two where chances differ: its own and its alias."""

    def __init__(self, mover: TableMover) -> None:
        entered = mover.successors
        self._thresholds = None
        if mover.chances is not None:
            self._thresholds, aliases = _alias_table(mover.first, mover.count, mover.chances)
            entered = np.column_stack([entered, entered[aliases]]).ravel()
        self._cells = np.empty(len(entered), _CELL)
        for field, by_state in (("first", mover.first), ("count", mover.count), ("agent", mover.agents)):
            self._cells[field] = by_state[entered]
        self._cell_of_state = np.zeros(len(mover.law), np.uint32)
        self._cell_of_state[entered] = np.arange(len(entered), dtype=np.uint32)

    def start(self, states: np.ndarray) -> dict[str, np.ndarray]:
        return {"cell": self._cell_of_state[states]}

    def advance(self, state: dict[str, np.ndarray], out: np.ndarray) -> None:
        _advance(self._cells, self._thresholds, state["stream"], state["cell"], state["moves"], out)


@numba.njit(nogil=True, _nrt=False, no_cfunc_wrapper=True)
def _advance(
    cells: np.ndarray,
    thresholds: np.ndarray | None,
    streams: np.ndarray,
    places: np.ndarray,
    moves: np.ndarray,
    out: np.ndarray,
) -> None:
    # Trials are the inner loop so that their loads overlap. Unsigned indices skip the test for wraparound.
    for step in range(np.uint64(out.shape[0])):
        for trial in range(np.uint64(out.shape[1])):
            here = cells[places[trial]]
            choice, coin = draw(random_of(streams, trial), here.count)
            place = here.first + choice
            if thresholds is not None:
                place = place + place + np.uint64(coin > thresholds[place])
            agent = cells[place].agent
            moves[trial] += agent != here.agent
            places[trial] = place
            out[step, trial] = agent


def _alias_table(first: np.ndarray, count: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walker's alias method: a uniformly chosen entry gives way to its alias if 64 bits exceed its threshold."""
    first, distinct = np.unique(first, return_index=True)
    count = count[distinct]
    heights = chances * np.repeat(count / np.add.reduceat(chances, first), count)
    aliases = np.arange(len(chances))
    _level(np.append(first, len(chances)).astype(np.int64), heights, aliases)
    return (heights.clip(0, np.nextafter(1, 0)) * 2.0**64).astype(np.uint64), aliases


@numba.njit(nogil=True, _nrt=False, no_cfunc_wrapper=True)
def _level(bounds: np.ndarray, heights: np.ndarray, aliases: np.ndarray) -> None:
    """Top up each entry below the mean height 1 from one above it, in a single sweep of each row."""
    for row in range(len(bounds) - 1):
        donor, end = bounds[row], bounds[row + 1]
        for entry in range(bounds[row], end):
            short = entry
            # A donor that falls below 1 behind the sweep is topped up at once.
            while short <= entry and heights[short] < 1:
                while donor < end and heights[donor] < 1:
                    donor += 1
                if donor == end:
                    break
                aliases[short] = donor
                heights[donor] -= 1 - heights[short]
                short = donor

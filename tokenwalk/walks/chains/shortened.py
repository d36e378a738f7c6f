"""Counts of visits along a walk that evens them out in rounds, for a run of any length."""

from collections.abc import Iterator

import numpy as np

from tokenwalk.walks.chains.base import Chain
from tokenwalk.walks.movers.descriptions import Mover

_TRIALS, _CELLS, _WORK = (64, 1024), 2**15, 2**26
_LEAST_KEPT, _KEPT_OF_MEMORY = 256, 1 / 16


class ShortenedWalks:
    """Whole rounds are left out of the long blocks of steps, so each block ends at its own place in a round.

    Each agent's count stays within a bounded distance of its share, and only that distance is true.
    """

    def __init__(self, chain: Chain, mover: Mover, lengths: np.ndarray, memory: float, columns: int) -> None:
        self._chain, self._mover, self._lengths = chain, mover, lengths
        one_round = chain.one_round or lengths.max() + 1
        rounds = 1 if chain.period else int(np.ceil(max(_LEAST_KEPT, _KEPT_OF_MEMORY * memory) / one_round))
        self._odd = lengths % one_round
        self._kept = np.minimum(lengths, rounds * one_round + self._odd)
        self.trials = int(min(np.clip(_CELLS / max(columns, 1), *_TRIALS), _WORK / (self._kept + len(chain.law)).sum()))
        self.affordable = self.trials >= _TRIALS[0]

    def counts(self, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """After each block, and their mean before each of its steps, as [trial, agent]."""
        from tokenwalk.native.streams import trial_keys
        from tokenwalk.walks.movers.visits import Tokens  # imports LLVM
        from tokenwalk.walks.movers.walker import Walker

        tokens = Tokens(Walker(self._mover), len(self._chain.law), trial_keys(self.trials, seed))
        counts, settled, done = np.zeros((self.trials, len(self._chain.law))), 0.0, 0
        for length, kept, odd in zip(self._lengths, self._kept, self._odd):
            # The rounds that are kept stand for those that are left out too.
            later = np.interp(np.arange(kept), [0, odd, kept], [0, odd / length, 1])
            visits, mean = tokens.tally(kept, [None, later.take])
            mean, counts, done = counts + mean, counts + visits, done + kept
            if not self._chain.repeats:
                # A longer block's mean lies that much nearer to the trial's own. Rounds dealt afresh favour no agent.
                settled += (mean - settled) * (kept / done) * (not self._chain.afresh)
                mean = settled + np.sqrt(kept / length) * (mean - settled)
            yield counts, mean

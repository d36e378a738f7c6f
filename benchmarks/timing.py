"""Timing two pieces of work side by side."""

import time
from collections.abc import Callable

Row = tuple[str, float, str]
Work = Callable[[], object]


def best_seconds(*works: Work, repeats: int = 5) -> list[float]:
    """The best time of each, after one untimed call that compiles. They take turns, so a busy spell slows them all."""
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(1 + repeats):
        for work, own in zip(works, seconds):
            began = time.perf_counter()
            work()
            own.append(time.perf_counter() - began)
    return [min(own[1:]) for own in seconds]


def speed_ratio(ours: Work, theirs: Work, repeats: int = 5) -> float:
    our_seconds, their_seconds = best_seconds(ours, theirs, repeats=repeats)
    return their_seconds / our_seconds

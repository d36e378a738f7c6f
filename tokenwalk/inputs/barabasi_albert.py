"""NetworkX's Barabási-Albert graph, edge for edge, without the dictionaries that make it slow at a million nodes."""

from array import array
from random import Random

import numpy as np

from tokenwalk.inputs.edges import Edges


def barabasi_albert(n: int, m: int, seed: int | None = None) -> Edges:
    if not 1 <= m < n:
        raise ValueError("m must be at least 1 and less than n")
    choose = Random(seed).choice
    # Each node once for each of its edges, in blocks of m, starting from a star.
    ends = array("i", [0] * m + list(range(1, m + 1)))
    for node in range(m + 1, n):
        targets: set[int] = set()
        while len(targets) < m:
            targets.add(choose(ends))
        ends.extend(targets)
        ends.extend([node] * m)
    blocks = np.asarray(ends).reshape(-1, 2, m)
    return Edges(np.arange(n), blocks[:, 0].ravel(), blocks[:, 1].ravel())

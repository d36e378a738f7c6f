from collections.abc import Callable
from typing import Any

import numpy as np

from tokenwalk.dynamics import Rule
from tokenwalk.expressions.rows import OWN_ROWS, visit
from tokenwalk.expressions.tracing import Kind
from tokenwalk.expressions.value import variable
from tokenwalk.optimizers.base import Optimizer
from tokenwalk.problems.base import Data


class Recursion(Optimizer):
    """Any two-timescale recursion, from two plain functions of (slow, fast, sample).

    `start` gives the iterates' shapes: a number, or a list for a vector. The sample is the chain's state or the
    visited agent's number. With data, the functions take (slow, fast, features, label) instead.
    """

    name = "recursion"
    solves = None

    slow_direction: Callable[..., Any]
    fast_direction: Callable[..., Any]

    def __init__(self, slow_direction: Callable[..., Any], fast_direction: Callable[..., Any], **options: Any) -> None:
        super().__init__(slow_direction=slow_direction, fast_direction=fast_direction, **options)

    def rule(self, problem: None, data: Data) -> Rule:
        starts = (self.start.slow, self.start.fast)
        iterates = [variable(name, np.size(start)) for name, start in zip(("slow", "fast"), starts)]
        kinds: list[Kind] = ["vector" if isinstance(start, list) else "number" for start in starts]
        slow, fast = (
            {iterate: visit(data.for_timescale(which).per_row(function, iterates, [iterate.width], OWN_ROWS, kinds)[0])}
            for which, (iterate, function) in enumerate(zip(iterates, (self.slow_direction, self.fast_direction)))
        )
        return Rule(slow, fast)

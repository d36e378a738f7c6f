"""Kernels for rules that nobody tuned them to."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recipes import follow, recipes

from tokenwalk.dynamics import Dynamics, Rule
from tokenwalk.engine.kernel import Kernel
from tokenwalk.engine.layout import Layout, aligned_zeros
from tokenwalk.engine.program import one_update
from tokenwalk.expressions.rows import OWN_ROWS, visit
from tokenwalk.expressions.value import Table, variable
from tokenwalk.optimizers.base import Projection

OFFSETS = np.array([0, 1, 4, 6, 11])


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(recipes, recipes, recipes, st.booleans())
def test_one_step_matches_plain_arrays(per_row, for_slow, for_fast, nested):
    random = np.random.default_rng(0)
    rows, weights = random.uniform(-1, 1, (11, 3)), random.uniform(0.5, 2, 4)

    def directions(slow, fast, mean):
        seen = mean(lambda row: follow(per_row, row, slow * fast))
        again = mean(lambda row: follow(per_row, seen, row)) if nested else seen
        return follow(for_slow, fast, seen), follow(for_fast, again, slow)

    iterates, table = [variable(name, 3) for name in ("slow", "fast")], Table(rows)
    traced = directions(*iterates, lambda function: visit(function(table[OWN_ROWS.row])))
    rule = Rule(*({iterate: direction} for iterate, direction in zip(iterates, traced)))
    layout = Layout(one_update(Dynamics(rule, OFFSETS, weights), Projection()))
    vectors, agents = aligned_zeros(4, layout.stride), np.arange(64, dtype=np.int32) % 4
    views = [layout.view(np.zeros(0), vectors, iterate) for iterate in iterates]
    views[0][:], views[1][:] = before = random.uniform(-1, 1, (2, 4, 3))
    advance = Kernel(layout).bind(4, np.zeros(layout.lanes, np.uint64), np.zeros(0), vectors)
    advance(0, agents[None, :4], np.array([0.3]), np.array([0.7]))
    for agent, held in enumerate(np.split(rows, OFFSETS[1:-1])):

        def mean(function, agent=agent, held=held):
            return weights[agent] * np.mean([function(row) for row in held], axis=0)

        moved = before[:, agent] + [[0.3], [0.7]] * np.array(directions(*before[:, agent], mean))
        assert np.array(views)[:, agent] == pytest.approx(moved, rel=1e-9, abs=1e-11)

"""From a checked specification to its cases: inputs loaded, rule traced, root found and step sizes chosen."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tokenwalk.dynamics import TIMESCALES, Dynamics, Rule
from tokenwalk.errors import InputError
from tokenwalk.expressions.rows import AGENT, linear_in_visits
from tokenwalk.expressions.tracing import trace
from tokenwalk.expressions.value import index
from tokenwalk.inputs.data_sources import load_data
from tokenwalk.inputs.graph import Graph
from tokenwalk.inputs.graph_sources import load_graph
from tokenwalk.inputs.partitions import assign_rows
from tokenwalk.optimizers.base import Optimizer
from tokenwalk.problems.base import ChainProblem, Data, DataProblem
from tokenwalk.samplers.base import Sampler, Walk
from tokenwalk.samplers.matrix import markov_walk
from tokenwalk.sources import ControlledChain, Source
from tokenwalk.specification import Specification, described
from tokenwalk.steps import Step
from tokenwalk.theory.forecast import Forecaster
from tokenwalk.theory.linearisation import Linearisation
from tokenwalk.theory.mean_field import ControlledMeanField, MeanField, mean_field
from tokenwalk.theory.root import find_root
from tokenwalk.theory.stability import VisitRates, choose_steps, curvatures

# The logarithm of a factor whose square is no longer a float.
_OVERFLOWING_GROWTH = 354


class Setting:
    """What the cases with one root share. `law` is the law on agents under which `dynamics` is the true objective."""

    def __init__(
        self, specification: Specification, data: Data, dynamics: Dynamics, law: np.ndarray | None, heaviest: np.ndarray
    ) -> None:
        self.specification, self.optimizer, self.rule = specification, specification.optimizer, dynamics.rule
        self.data, self.dynamics, self.law = data, dynamics, law
        self.start = _start(self.optimizer, self.rule)
        twin = self.optimizer.smooth_twin()
        self.root = find_root(self._field(twin), self.start)
        # A rule with a jump has no curvature of its own.
        measured = twin if self.optimizer.outside_theory() else None
        self.linear = Linearisation(self._field(measured), self.root)
        self.curvatures = curvatures(self.linear.field.dynamics, self.linear, self.start)
        names = list(self.rule.blocks)
        steepest = {name: float(self.curvatures.under(heaviest, name).max()) for name in names}
        given = {name: getattr(self.optimizer, name) for name in names}
        self.steps: dict[str, Step] = choose_steps(
            given, dict(zip(names, self.optimizer.powers)), self.linear, steepest
        )

    def _field(self, twin: Optimizer | None) -> MeanField:
        dynamics = (
            replace(self.dynamics, rule=twin.rule(self.specification.problem, self.data)) if twin else self.dynamics
        )
        return ControlledMeanField(dynamics) if self.law is None else MeanField(dynamics, self.law)

    @property
    def scaling_advice(self) -> str:
        data = self.specification.data
        return (
            " Unscaled data is the usual cause: try data.standardize = true first."
            if data and not data.standardize
            else ""
        )

    def forecaster(self, linear: Linearisation) -> Forecaster:
        return Forecaster(linear, self.steps, self.specification.run.steps, self.start, self.optimizer.project)

    @cached_property
    def shared_forecaster(self) -> Forecaster:
        return self.forecaster(self.linear)

    @cached_property
    def root_shift(self) -> tuple[float, float] | None:
        """The distance from the slow root to the exact rule's, and that one's length."""
        if (twin := self.optimizer.exact_twin()) is None:
            return None
        field, slow = self._field(twin), self.rule.blocks["slow"]
        exact = find_root(field, np.pad(self.root, (0, field.rule.size - self.rule.size)))[slow]
        return float(np.linalg.norm(self.root[slow] - exact)), float(np.linalg.norm(exact))


@dataclass(frozen=True, eq=False)
class Case:
    """One sampler in one setting. `walk` is at the root, where the iterates steer it."""

    label: str
    sampler: Sampler | Source
    setting: Setting
    dynamics: Dynamics
    walk: Walk

    @cached_property
    def forecaster(self) -> Forecaster:
        """The setting's, unless this sampler gives the rule another mean field."""
        exact = getattr(self.sampler, "weights", "importance") == "importance" and linear_in_visits(
            self.dynamics.rule.directions
        )
        if exact or self.setting.law is None:
            return self.setting.shared_forecaster
        return self.setting.forecaster(Linearisation(mean_field(self.dynamics, self.walk.law), self.setting.root))

    @cached_property
    def visits(self) -> VisitRates:
        probed = self.setting.curvatures
        rates = {name: probed.under(self.dynamics.weights, name) for name in self.setting.steps}
        return VisitRates(rates, self.walk.law[probed.agents] * probed.stands_for)

    @property
    def remedy(self) -> str:
        """What would keep the trials from diverging."""
        return self.visits.remedy(self.setting.steps) + self.setting.scaling_advice

    @property
    def may_overflow(self) -> bool:
        setting = self.setting
        return any(
            self.visits.unstable_stretch(name, step, setting.specification.run.steps).typical_growth
            > _OVERFLOWING_GROWTH
            for name, step in setting.steps.items()
            if not getattr(setting.optimizer.project, name)
        )

    @property
    def first_walk(self) -> Walk:
        """What a trial starts from."""
        field = self.setting.linear.field
        return (
            markov_walk(field.transitions(self.setting.start)) if isinstance(field, ControlledMeanField) else self.walk
        )

    @property
    def key(self) -> int:
        """From the seed and the sampler alone, so that adding or reordering cases changes no other."""
        identity = described(self.sampler) | {"label": self.label if isinstance(self.sampler, Source) else None}
        text = json.dumps([self.setting.specification.run.seed, identity], sort_keys=True)
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16])


class Loader:
    """Builds cases. Points of a sweep that name the same graph or data share them, and their walks."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self.notices: dict[str, None] = {}
        self._loaded: dict[Any, Any] = {}

    def _once(self, load: Any, *parts: Any) -> Any:
        key = tuple(
            repr([(name, value if isinstance(value, str | int | float) else id(value)) for name, value in part])
            + repr(type(part))
            if hasattr(part, "model_dump")
            else id(part)
            for part in parts
        )
        if key not in self._loaded:
            self._loaded[key] = load()
            self.notices |= dict.fromkeys(getattr(self._loaded[key], "notices", ()))
        return self._loaded[key]

    def graph(self, specification: Specification) -> Graph | None:
        options = specification.graph
        return None if options is None else self._once(lambda: load_graph(options, self.base), options)

    def cases(self, specification: Specification) -> list[Case]:
        if (graph := self.graph(specification)) is None:
            return [_source_case(specification, label, source) for label, source in specification.samplers.items()]  # type: ignore[arg-type]
        samplers: dict[str, Any] = specification.samplers
        walks = {
            label: self._once(lambda sampler=sampler: sampler.walk(graph), sampler, graph)
            for label, sampler in samplers.items()
        }
        data, counts = self._data(specification, graph)
        shares, optimizer = counts / counts.sum(), specification.optimizer
        rule = optimizer.rule(specification.problem, data)
        dynamics = Dynamics(rule, np.concatenate([[0], np.cumsum(counts)]), np.ones(graph.size), optimizer.batch)
        # Default steps suit the laws of the usual walks, and do not depend on which samplers are listed.
        strength = graph.adjacency.sum(axis=1)
        heaviest = shares * np.maximum(
            graph.size, np.maximum(graph.degree.sum() / graph.degree, strength.sum() / strength)
        )
        setting = Setting(specification, data, dynamics, shares, heaviest)
        cases = []
        for label, walk in walks.items():
            weights = {"importance": shares / walk.law, "none": np.ones(graph.size), "inverse-degree": 1 / graph.degree}
            cases.append(
                Case(label, samplers[label], setting, replace(dynamics, weights=weights[samplers[label].weights]), walk)
            )
        return cases

    def _data(self, specification: Specification, graph: Graph) -> tuple[Data, np.ndarray]:
        """The rows in order of their agents, and how many each holds. With no data, an agent's row is its number."""
        options, problem = specification.data, specification.problem
        if options is None:
            return Data([np.arange(graph.size)]), np.ones(graph.size, dtype=int)
        dataset = self._once(lambda: load_data(options, self.base, graph.size), options, graph)

        def arrange() -> tuple[Data, np.ndarray]:
            columns = (
                problem.columns(dataset) if isinstance(problem, DataProblem) else (dataset.features, dataset.labels)
            )
            owners = assign_rows(dataset, graph, options)
            order = np.argsort(owners, kind="stable") if (np.diff(owners) < 0).any() else slice(None)
            return Data([column[order] for column in columns]), np.bincount(owners)

        return self._once(arrange, dataset, problem, graph)


def _source_case(specification: Specification, label: str, source: Source) -> Case:
    problem, optimizer, samples = specification.problem, specification.optimizer, source.samples()
    if optimizer.batch:
        raise InputError("batch draws from an agent's rows, and this experiment has none. Remove it.")
    walk = None if isinstance(source, ControlledChain) else source.walk()
    data = Data(problem.columns()) if isinstance(problem, ChainProblem) else Data(samples, len(samples) > 1)
    rule, states = optimizer.rule(problem, data), len(samples[0])
    dynamics = Dynamics(rule, np.arange(states + 1), np.ones(states), noise=source.noise_covariance(rule.size))
    if isinstance(source, ControlledChain):
        kinds = [
            "vector" if problem or isinstance(getattr(optimizer.start, name), list) else "number" for name in TIMESCALES
        ]
        (transitions,) = trace(source.transitions, [*rule.variables, index(AGENT, states)], [*kinds, "index"], [states])  # type: ignore[list-item]
        dynamics = replace(dynamics, transitions=transitions)
    setting = Setting(specification, data, dynamics, walk and walk.law, dynamics.weights)  # type: ignore[arg-type]
    return Case(
        label, source, setting, dynamics, walk or markov_walk(ControlledMeanField(dynamics).transitions(setting.root))
    )


def _start(optimizer: Optimizer, rule: Rule) -> np.ndarray:
    """The first point, once every key that holds coordinates is known to have the right number of them."""
    pieces = []
    for name, block in rule.blocks.items():
        size, start, region = block.stop - block.start, getattr(optimizer.start, name), getattr(optimizer.project, name)
        sides = {f"project.{name}.{side}": getattr(region, side) for side in ("low", "high") if region}
        for key, given in ({f"start.{name}": start} | sides).items():
            if isinstance(given, list) and len(given) != size:
                raise InputError(
                    f"optimizer.{key} has {len(given)} numbers, but the {name} iterate has {size}. Give that many, or one."
                )
        pieces.append(np.broadcast_to(start, size))
    return np.concatenate(pieces, dtype=float)

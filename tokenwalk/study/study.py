"""An experiment worked out: its cases, their theory, what to simulate, and the result."""

import logging
import math
import platform
import time
from functools import cache, cached_property, partial
from importlib.metadata import version
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from tokenwalk.core import limits, phases
from tokenwalk.core.notes import Note
from tokenwalk.engine.simulation import Simulation, Snapshots
from tokenwalk.expressions.tracing import fallbacks_noted
from tokenwalk.inputs.graph import Graph
from tokenwalk.measures.metric import Metric
from tokenwalk.results.result import Result
from tokenwalk.study import advice, measuring, on_graph, outcomes
from tokenwalk.study.cases import Case, lack_of_theory
from tokenwalk.study.diagnosis import diagnose
from tokenwalk.study.entries import Entry
from tokenwalk.study.linear_cases import LinearCase
from tokenwalk.study.loader import Loader
from tokenwalk.study.simulations import pilot, simulation_of
from tokenwalk.study.specification import Specification
from tokenwalk.study.tuning import Tuning, score, tuning_metric
from tokenwalk.theory.limit import are_constant
from tokenwalk.theory.noise import VisitNoise
from tokenwalk.theory.paths import PathTheory
from tokenwalk.theory.prediction import Prediction, predict

_DRAWN_EDGES = 20_000
_LIBRARIES = ("tokenwalk", "numpy", "scipy", "numba", "llvmlite", "networkx", "pandas", "scikit-learn")

log = logging.getLogger("tokenwalk")
_blas = cache(ThreadpoolController)


class Study:
    """Linear algebra runs on one thread: its last bits vary with the number of threads, and the root's must not."""

    def __init__(
        self, name: str, specifications: list[Specification], loader: Loader, tunings: dict[Entry, Tuning] | None = None
    ) -> None:
        self.name, self.specifications, self._loader, self._tunings = name, specifications, loader, tunings or {}
        began = time.perf_counter()
        with _blas().limit(limits=1):
            self._worked = loader.worked(specifications)
            self.points, self._linear = self._worked.points, self._worked.linear
            self.cases = [case for point in self.points for case in point]
            with fallbacks_noted(self._loader.fallbacks):
                self.metrics = measuring.chosen_metrics(self.cases, loader.to_run)
        unstable = [linear.instability for linear in self._linear.values()]
        self.notices = [
            *(Note.remark("input", text) for text in self._loader.inputs.notices),
            *(Note.warning("law", text) for text in dict.fromkeys(case.walk.caution for case in self.cases) if text),
            *(Note.remark("compiled", text) for text in self._loader.fallbacks),
            *(Note.warning("steps", text) for text in dict.fromkeys(map(advice.step_notice, self.points)) if text),
            *(Note.warning("steps", text) for text in dict.fromkeys(unstable) if text),
        ]
        for text in [notice.text for notice in self.notices if notice.text not in loader.logged]:
            log.warning(text)
            loader.logged.add(text)
        matrices = sum(3 * len(own.root) ** 2 for case in self.cases if (own := case.setting.anchor.own) and own.dense)
        limits.require(
            8 * matrices, limits.RESULT_BYTES, "Bytes of matrices in the result", "Use fewer cases or features."
        )
        self._theory_seconds = time.perf_counter() - began

    @cached_property
    def predictions(self) -> dict[Case, Prediction]:
        began = time.perf_counter()
        with _blas().limit(limits=1):
            known, predictions = self._worked.predictions, {}
            for place, case in enumerate(phases.counted("Working out the theory", self.cases)):
                key = case.key if case.theory_draws else None
                if place not in known or known[place][0] != key:
                    known[place] = key, _prediction(case, self._linear.get(case))
                predictions[case] = known[place][1]
        self._theory_seconds += time.perf_counter() - began
        return predictions

    @cached_property
    def _paths(self) -> dict[Case, PathTheory]:
        paths = {}
        for case in self.cases:
            if case.setting.specification.run.paths:
                prediction = self.predictions[case]
                found = {
                    name: limit.matrix
                    for name, limit in prediction.limits.items()
                    if not isinstance(limit, str) and limit.matrix.any()
                }
                if (
                    len(found) == len(prediction.limits)
                    and not case.walk.chain.feedback
                    and case.length > 1
                    and not are_constant(case.setting.steps)
                    and case.setting.optimizer.tokens == 1
                ):
                    with _blas().limit(limits=1):
                        noise = VisitNoise(case.dynamics, case.walk.chain, case.forecaster.linear.roots, case.key)
                        paths[case] = PathTheory(case.forecaster, found, noise, case.walk.mover)
        return paths

    @cached_property
    def simulations(self) -> list[Simulation]:
        """One for each case."""
        cases = phases.counted("Preparing the trials", self.cases)
        simulations = [simulation_of(case, self._graph(case.setting.specification)) for case in cases]
        for case, simulation in zip(self.cases, simulations):
            if followed := measuring.followed(case, self.metrics[case], simulation.records):
                simulation.snapshots[measuring.FOLLOWED] = followed
            if paths := self._paths.get(case):
                simulation.snapshots["paths"] = Snapshots(paths.snapshots, limits.TRIALS, len(simulation.root))
        cells = sum(math.prod(shape) for simulation in simulations for shape in simulation.output_shapes().values())
        limits.require(8 * cells, limits.RESULT_BYTES, "Bytes in the result", "Use fewer trials, cases or features.")
        return simulations

    def _graph(self, specification: Specification) -> Graph | None:
        return self._loader.inputs.graph(specification.graph) if specification.graph else None

    def _on_graph(self, case: Case) -> dict[str, np.ndarray]:
        """Any design and, where the graph is small enough to draw, the data and the law."""
        specification, design = case.setting.specification, case.route.design
        if specification.graph is None:
            return {}
        inputs = self._loader.inputs.inputs(specification.graph, specification.data)
        arrays = {} if design is None else on_graph.design_arrays(inputs.graph, design)
        if inputs.graph.edge_count > _DRAWN_EDGES:
            return arrays
        in_classes = getattr(case.setting.objective.problem, "labels", None) == "classes"
        arrays |= self._loader.inputs.once(
            partial(on_graph.data_arrays, inputs, in_classes), Result, inputs, in_classes
        )
        return arrays | ({"law": case.walk.law} if case.entry.sampler else {})

    def _as_seen(self, outputs: list[dict[str, np.ndarray]]) -> tuple[dict[Case, Case], dict[Case, list[Metric]]]:
        """Each case as its trials show it, and its metrics: there is no error where they settle at other roots."""
        seen = {case: case for case in self.cases}
        seen |= {case: case.after(trials["final"]) for case, trials in zip(self.cases, outputs)}
        if all(seen[case] is case for case in seen):
            return seen, self.metrics
        return seen, dict(zip(seen, measuring.chosen_metrics(list(seen.values()), to_run=False).values()))

    def scores(self, outputs: list[dict[str, np.ndarray]]) -> dict[Entry, tuple[Metric, dict[str, Any]]]:
        """Of a pilot: what tunes each setting, and how it did."""
        with _blas().limit(limits=1):
            phases.begin("Choosing the settings")
            seen, metrics = self._as_seen(outputs)
            chosen = {case: tuning_metric(case, metrics[case]) for case in self.cases}
            return {
                case.entry: (chosen[case], score(seen[case], chosen[case], simulation, trials))
                for case, simulation, trials in zip(self.cases, self.simulations, outputs)
            }

    def result(
        self, outputs: list[dict[str, np.ndarray]] | None = None, timing: dict[str, float] | None = None
    ) -> Result:
        """The prediction; with each case's `outputs`, the estimates too. The result takes those arrays over."""
        with _blas().limit(limits=1):
            phases.begin("Gathering the result")
            seen, metrics = self._as_seen(outputs or [])
            predictions = self.predictions | {case: _prediction(own) for case, own in seen.items() if own is not case}
            results = {
                case: outcomes.predicted(seen[case], predictions[case], at)
                for at, point in enumerate(self.points)
                for case in point
            }
            for case, result in results.items():
                # The originals serve the next run.
                result.arrays = {name: np.copy(own) for name, own in (result.arrays | self._on_graph(case)).items()}
            simulated = list(zip(self.cases, self.simulations, outputs)) if outputs else []
            for case, simulation, trials in phases.counted("Measuring", simulated):
                outcomes.add_trials(results[case], seen[case], simulation, trials, self._paths.get(case))
                measuring.add_measures(results[case], seen[case], metrics[case], simulation, trials)
                outcomes.add_errors(results[case], seen[case], simulation, trials["final"])
                if "law" in results[case].arrays:
                    # Points of a sweep mostly walk the same walks.
                    walks = case.walk, simulation.key, simulation.steps, simulation.trials * simulation.copies
                    visits = self._loader.inputs.once(partial(on_graph.visit_counts, case, simulation), Case, *walks)
                    results[case].arrays["visits"] = visits.copy()
                if found := self._tunings.get(case.entry):
                    results[case].tuning = found.record
                    results[case].noted += found.notes
                if case.setting.specification.run.paths and case not in self._paths:
                    results[case].remark(
                        "no-paths",
                        "No paths: they need falling steps, a limit above zero on each timescale, one token, and a "
                        "walk whose memory fades.",
                    )
            for point in phases.counted("Comparing the cases", self.points):
                diagnose([(seen[case], results[case], predictions[case]) for case in point])
            ordering = [
                entry
                for point in self.points
                for entry in outcomes.ordering([results[case] for case in point], [predictions[case] for case in point])
            ]
        timing = {"compile_s": 0.0, "theory_s": self._theory_seconds, "simulate_s": 0.0} | (timing or {})
        graphs = [_drawable(graph) if graph else None for graph in map(self._graph, self.specifications)]
        return Result(
            self.name,
            self.describe(),
            list(results.values()),
            ordering,
            self.notices,
            timing,
            dict(_versions()),
            graphs,
            {
                metric.name: {"title": metric.title or metric.name, "better": metric.better}
                for own in metrics.values()
                for metric in own
            },
        )

    def describe(self) -> list[dict]:
        """Each point's tables, with every default filled in."""
        described = [specification.describe() for specification in self.specifications]
        for tables, point in zip(described, self.points):
            alike = all(case.setting.steps == point[0].setting.steps for case in point)
            for method, case in zip(tables.get("methods", [tables] * alike), point):
                method["optimizer"].pop("step", None)
                method["optimizer"] |= {name: step.model_dump() for name, step in case.setting.steps.items()}
        return described


def _prediction(case: Case, linear: LinearCase | None = None) -> Prediction:
    anchor, optimizer = case.anchor, case.setting.optimizer
    if reason := lack_of_theory(anchor, optimizer):
        return Prediction.nothing(list(case.setting.steps), reason)
    moments = linear.moments() if linear else None
    general = predict(
        case.dynamics,
        case.walk.chain,
        case.forecaster,
        case.visits,
        partial(pilot, case),
        case.key,
        mover=case.walk.mover,
        tokens=optimizer.tokens,
        average_every=optimizer.average_every,
        limits_only=bool(moments or (linear and linear.instability)),
    )
    return linear.added_to(general, moments) if linear else general


def _drawable(graph: Graph) -> dict[str, np.ndarray] | None:
    if graph.edge_count > _DRAWN_EDGES:
        return None
    drawable = {"edges": graph.edges, "names": np.array([str(name) for name in graph.names])}
    return drawable | ({"directed": np.array([True])} if graph.directed else {})


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), "machine": platform.machine()} | {
        name: version(name) for name in _LIBRARIES
    }

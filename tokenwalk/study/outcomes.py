"""Filling in a case's result: from its prediction, and from its trials."""

import itertools
from typing import Any

import numpy as np

from tokenwalk.core.roots import Root
from tokenwalk.engine.simulation import Simulation
from tokenwalk.results.intervals import interval_fault
from tokenwalk.results.record import CaseResult
from tokenwalk.results.statistics import add_estimate, coverage, mean_and_stderr, measured_ratio
from tokenwalk.study.advice import remedy
from tokenwalk.study.cases import Case
from tokenwalk.theory.forecast import Forecast
from tokenwalk.theory.loewner import compare
from tokenwalk.theory.paths import PathTheory
from tokenwalk.theory.prediction import Limit, Prediction

_DRAWN_PATHS = 8
_CELLS_AT_ONCE = 2**14


def predicted(case: Case, prediction: Prediction, point: int) -> CaseResult:
    setting, specification = case.setting, case.setting.specification
    step_sizes = {name: step.model_dump() for name, step in setting.steps.items()}
    result = CaseResult(
        case.label,
        _sampler_name(case),
        setting.optimizer.name,
        case.needs,
        point,
        specification.values,
        case.length,
        step_sizes,
    )
    result.tuned, result.largest_stable_step = case.entry.tuned, prediction.largest_stable_step
    if case.route.used_root:
        result.remark(
            "used-root",
            "This walk was designed from the root, which a real network does not know. Read its error as a bound on "
            "what a practical walk of its kind can do.",
        )
    if case.root is None:
        result.remark("no-root", f"No root, and so no error, gap, limit or forecast. {case.anchor.lack}")
        return result
    result.arrays |= {"root": case.root, **prediction.matrices}
    if case.anchor.root and (flat := case.anchor.root.part(slice(case.algorithm.model.width)).flat) is not None:
        shape = "a line" if flat.shape[1] == 1 else f"a plane of {flat.shape[1]:,} dimensions"
        result.remark("flat-roots", f"The roots form {shape}, and errors are measured from the nearest.")
    if "fast" not in step_sizes:
        result.fast.remark("one-timescale", f"{result.optimizer} has one timescale.")
    for name, figures in result.timescales.items():
        limit, forecast = prediction.limits[name], prediction.forecasts[name]
        if isinstance(limit, Limit):
            figures.limit, figures.limit_stderr = max(0.0, float(np.trace(limit.matrix))), limit.stderr
            figures.remark(
                "simulated",
                prediction.note
                or (None if limit.stderr is None else "The sampling covariance is estimated by simulation."),
            )
            result.arrays[f"V_{name}"] = limit.matrix
        if isinstance(forecast, Forecast):
            figures.forecast, figures.forecast_stderr = float(forecast.curve[-1]), forecast.stderr
            result.arrays[f"{name}_forecast"] = np.array([forecast.steps, forecast.curve])
            result.arrays[f"{name}_axis"] = forecast.axis
            result.arrays[f"{name}_gaussian"] = np.array([forecast.mean, forecast.variance])
        if exact := prediction.exact.get(name):
            figures.squared_bias, figures.settled_mse = exact.squared_bias, exact.settled_mse
        if prediction.unstable:
            figures.warn("unstable", "At this step the mean squared error grows without bound, whatever trials show.")
        if isinstance(limit, str):
            figures.remark("no-limit", limit)
        if isinstance(forecast, str) and forecast not in (figures.note or ""):
            figures.remark("no-forecast", forecast)
    if shift := setting.root_shift:
        result.root_shift = shift[0]
        result.warn(
            "root-shift",
            f"Truncation moves the slow root by {shift[0]:.3g}; the exact root has length {shift[1]:.3g}. Errors are "
            "measured from the moved root.",
        )
    return result


def _sampler_name(case: Case) -> str | None:
    if (sampler := case.entry.sampler) is None:
        return None
    return sampler.label or sampler.name if case.setting.specification.listed else case.label


def add_trials(
    result: CaseResult, case: Case, simulation: Simulation, outputs: dict[str, np.ndarray], paths: PathTheory | None
) -> None:
    arrays, records, root = result.arrays, simulation.records, Root(simulation.root, simulation.flat)
    stayed = np.isfinite(outputs["squares"].max(axis=(1, 2)))
    result.trials, result.diverged = len(stayed), int((~stayed).sum())
    arrays |= {"steps": records, "diverged": ~stayed}
    if result.diverged:
        left = f" survivors_estimate is of the other {stayed.sum():,} alone, and so too low."
        left *= bool(stayed.any() and case.root is not None)
        note = f"{result.diverged:,} of {result.trials:,} trials diverged, so there is no estimate.{left} "
        note += remedy(case)
        result.warn("diverged", note)
        for figures in result.timescales.values():
            figures.warn("diverged", note)
    if case.setting.specification.graph and case.entry.sampler:
        arrays["moves"] = outputs["moves"]
        result.messages_per_step = float(outputs["moves"].mean() / (result.steps * simulation.copies))
    kept = stayed if result.diverged else slice(None)
    arrays |= {f"{name}_step_size": step.at(records) for name, step in case.setting.steps.items()}
    for which, name in enumerate(case.rooted_timescales):
        figures, sizes = result.timescales[name], arrays[f"{name}_step_size"]
        arrays[f"{name}_squares"] = outputs["squares"][:, :, which]
        if stayed.any():
            squares = arrays[f"{name}_squares"][kept]
            arrays[f"{name}_mse"] = _curve(squares)
            add_estimate(figures, squares[:, -1], sizes[-1], case.visits.remedy(case.setting.steps))
        if result.diverged:
            figures.set_survivors_apart()
        if figures.forecast is None or result.diverged:
            figures.forecast = figures.forecast_stderr = None
            for part in ("forecast", "axis", "gaussian"):
                arrays.pop(f"{name}_{part}", None)
    if not stayed.any():
        return
    if "scaling" in outputs and case.root is not None:
        arrays["scaling"] = outputs["scaling"]
        result.coverage = coverage(root.errors(outputs["final"])[:, : simulation.split], outputs["scaling"], stayed)
        result.warn("no-intervals", interval_fault(result.coverage, result.trials))
    if paths and case.root is not None:
        arrays |= _path_arrays(paths, root.errors(outputs["paths"][kept]))
        if paths.at_limit:
            result.remark("paths-at-limit", "Past the forecast's reach, the paths' predictions are only their limits.")
        elif any(figures.forecast is None for figures in result.timescales.values()):
            result.remark("paths-rough", "The paths' predictions are rough, for the reason that a forecast is missing.")


def add_errors(result: CaseResult, case: Case, simulation: Simulation, finals: np.ndarray) -> None:
    """The errors overwrite `finals`, so that no more is held than is stored. Whatever reads those comes first."""
    if not case.rooted_timescales:
        return
    root = Root(simulation.root, simulation.flat)
    result.arrays["final"] = finals[:, : simulation.split].copy()
    for piece in np.array_split(finals, min(len(finals), 1 + finals.size // _CELLS_AT_ONCE)):
        piece[:] = root.errors(piece)
    for name, errors in zip(case.rooted_timescales, np.split(finals, [simulation.split], axis=1)):
        result.arrays[f"{name}_errors"] = errors


def _curve(squares: np.ndarray) -> np.ndarray:
    """Each column's mean and standard error. Many trials go a column at a time, which needs no copy of them all."""
    pieces = np.array_split(squares, min(squares.shape[1], 1 + squares.size // _CELLS_AT_ONCE), axis=1)
    return np.hstack([mean_and_stderr(np.asfortranarray(piece)) for piece in pieces])


def _path_arrays(theory: PathTheory, errors: np.ndarray) -> dict[str, np.ndarray]:
    """Curves of four rows: where they are measured, the mean, its standard error, and the prediction."""
    arrays, paths = {}, theory.rescaled(errors, theory.snapshots)
    for name, path in paths.items():
        timescale = "slow" if name == "auxiliary" else name
        window, clock = path[:, np.searchsorted(theory.snapshots, theory.windows[timescale])], theory.clock(timescale)
        products = np.einsum("tsc,tc->ts", window, window[:, 0])
        arrays[f"{name}_autocovariance"] = np.array([clock, *mean_and_stderr(products), theory.autocovariances[name]])
        arrays[f"{name}_paths"] = window[:_DRAWN_PATHS] @ np.linalg.eigh(theory.limits[timescale])[1][:, -1]
    if "fast" in paths:
        slow_axis, fast_axis, expected = theory.cross_covariance()
        products = ((paths["slow"] @ slow_axis) * (paths["fast"] @ fast_axis))[
            :, np.searchsorted(theory.snapshots, theory.cross_steps)
        ]
        arrays["cross_covariance"] = np.array([theory.cross_steps, *mean_and_stderr(products), expected])
    return arrays


def ordering(results: list[CaseResult], predictions: list[Prediction]) -> list[dict[str, Any]]:
    """Each sampler of one point against each that is listed before it."""
    entries = []
    for (b, of_b), (a, of_a) in itertools.combinations(zip(results, predictions), 2):
        entry: dict[str, Any] = {
            "a": a.label,
            "b": b.label,
            "point": a.point,
            "values": a.values,
            "slow": None,
            "fast": None,
        }
        entry |= {"ratios": {}, "measured": {}, "note": None}
        # A limit is over the step size, so it ranks the errors only of cases that take the same steps.
        alike = (a.optimizer, a.step_sizes, a.steps) == (b.optimizer, b.step_sizes, b.steps)
        for name in [name for name in a.timescales if name in b.timescales and (alike or name == "slow")]:
            limit_a, limit_b, directions = of_a.limits[name], of_b.limits[name], None
            if not alike:
                entry["note"] = "Theory orders only cases with the same optimizer, step sizes and number of steps."
            elif isinstance(limit_a, Limit) and isinstance(limit_b, Limit):
                typical = limit_a.independent + limit_b.independent
                comparison = compare(limit_a.matrix, limit_b.matrix, typical, _errors_of_difference(limit_a, limit_b))
                entry[name], directions = comparison.verdict, comparison.directions
                entry["ratios"][name] = {"min": comparison.min_ratio, "max": comparison.max_ratio}
                if comparison.margin is not None:
                    entry["ratios"][name]["margin"] = comparison.margin
                if directions is None:
                    entry["note"] = "Both limits are zero, so theory cannot rank them. See the estimates."
            else:
                entry["note"] = "There is no ordering in theory without both limits."
            if a.trials and f"{name}_squares" in a.arrays and f"{name}_squares" in b.arrays:
                entry["measured"][name] = _measured(a, b, name, directions)
        entries.append(entry)
    return entries


def _errors_of_difference(a: Limit, b: Limit) -> list[np.ndarray]:
    """Matrices that are distributed about as the error that simulation leaves in a − b."""
    count = max(len(a.replicates), len(b.replicates))
    pairs = zip(a.replicates or [a.matrix] * count, b.replicates or [b.matrix] * count)
    return [(of_a - a.matrix - of_b + b.matrix) / np.sqrt(count - 1) for of_a, of_b in pairs]


def _measured(a: CaseResult, b: CaseResult, name: str, directions: np.ndarray | None) -> dict[str, Any]:
    """The ratio of squared errors in all, and along the directions that theory says favour `a` most and least."""
    samples = {"trace": [case[f"{name}_squares"][:, -1] for case in (a, b)]}
    with np.errstate(all="ignore"):
        for key, direction in zip(("best_direction", "worst_direction"), () if directions is None else directions):
            samples[key] = [(case[f"{name}_errors"] @ direction) ** 2 for case in (a, b)]
    tests = {key: measured_ratio(of_a, of_b, len(samples)) for key, (of_a, of_b) in samples.items()}
    # A smaller trace alone is no ordering.
    verdicts = set() if directions is None else {test["verdict"] for test in tests.values()}
    if {"lower", "higher"} <= verdicts:
        return tests | {"verdict": "incomparable"}
    return tests | {
        "verdict": "better" if verdicts == {"lower"} else "worse" if verdicts == {"higher"} else "undecided"
    }

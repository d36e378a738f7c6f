"""What a run's trials depend on, so that a resumed run can name what has changed."""

import hashlib
import json
import sys
import types
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel

from tokenwalk.backends.parcel import is_users_module
from tokenwalk.expressions.value import Table
from tokenwalk.study import Study

_NAMED_CHANGES = 5


def fingerprint(study: Study) -> dict[str, Any]:
    """The `settings` by dotted key, and `digests` in order of cause: a change in one group moves the later ones."""
    simulations, points = study.simulations, study.describe()
    settings = {"the version of tokenwalk": version("tokenwalk"), "the number of points in the sweep": len(points)}
    for at, point in enumerate(points):
        point["run"].pop("trials")
        samplers = point["run"]["samplers"]
        point["run"]["samplers"] = [sampler["name"] for sampler in samplers]
        point["run"] |= {f"samplers[{position}]": sampler for position, sampler in enumerate(samplers)}
        settings |= {key + f" at point {at + 1} of the sweep" * (at > 0): value for key, value in _dotted(point)}
    inputs = {
        "the graph, or a sampler's code or numbers": [simulation.mover for simulation in simulations],
        "the data, or which agent holds it": [
            (case.setting.data.tables, case.dynamics.offsets) for case in study.cases
        ],
    }
    rule = {
        "the code of the problem or the update rule, or numbers that it reads": [
            (simulation.program.structure, simulation.program.resources) for simulation in simulations
        ]
    }
    rest = {
        "the root or the start (the root's last bits differ between kinds of processor)": [
            (simulation.root, simulation.start, simulation.step_sizes, simulation.key, simulation.snapshots)
            for simulation in simulations
        ]
    }
    digest = _Digests()
    digests = [{name: digest(thing) for name, thing in group.items()} for group in (inputs, rule, rest)]
    return json.loads(json.dumps({"settings": settings, "digests": digests}))


def changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """What differs, in words."""
    was, now = old["settings"], new["settings"]
    found = [
        f"{key} was {_shown(was.get(key))} and is now {_shown(now.get(key))}"
        for key in was | now
        # Later points mostly repeat the first.
        if was.get(key) != now.get(key) and (" at point " not in key or _is_first_change(key, was, now))
    ]
    for position, (before, after) in enumerate(zip(old["digests"], new["digests"])):
        # A changed setting explains the digests, except for step sizes, whose defaults follow from inputs and rule.
        only_steps = all(line.startswith(("optimizer.slow", "optimizer.fast")) for line in found)
        if not found or (only_steps and position < len(new["digests"]) - 1):
            found = [f"{name} changed" for name in after if before.get(name) != after[name]] + found
    return found[:_NAMED_CHANGES]


def _is_first_change(key: str, was: dict[str, Any], now: dict[str, Any]) -> bool:
    first = key.partition(" at point ")[0]
    return was.get(first) == now.get(first)


def _shown(value: Any) -> str:
    return "not set" if value is None else f"{json.dumps(value):.200}"


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


class _Digests:
    """Digests by content, the same in every process. A pickle would not do: it holds paths and line numbers."""

    def __init__(self) -> None:
        # Holding each thing keeps its id from being used again.
        self._known: dict[int, tuple[Any, str]] = {}

    def __call__(self, thing: Any) -> str:
        if id(thing) not in self._known:
            self._known[id(thing)] = thing, "recursive"
            self._known[id(thing)] = thing, hashlib.sha256(self._content(thing)).hexdigest()
        return self._known[id(thing)][1]

    def _content(self, thing: Any) -> Any:
        if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            numbers = hashlib.sha256(np.ascontiguousarray(thing).data).hexdigest()
            return f"{thing.dtype} {thing.shape} {numbers}".encode()
        if thing is None or isinstance(thing, str | bytes | int | float | complex | np.generic):
            return repr(thing).encode()
        return " ".join(map(self, _parts(thing))).encode()


def _parts(thing: Any) -> list[Any]:
    thing = getattr(thing, "py_func", thing)
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(map(repr, thing))
    if isinstance(thing, Mapping):
        return list(thing.items())
    if isinstance(thing, Table):
        return [thing.array]
    if sp.issparse(thing):
        rows = thing.tocsr()
        return [rows.shape, rows.data, rows.indices, rows.indptr]
    if isinstance(thing, types.MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, types.CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names]
    if isinstance(thing, types.FunctionType) and not _is_installed(thing):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, cells, _named_by(thing.__code__, thing.__globals__)]
    if isinstance(thing, BaseModel):
        return list(thing)
    if is_dataclass(thing) and not isinstance(thing, type):
        return [getattr(thing, field.name) for field in fields(thing)]
    return [getattr(thing, "__name__", type(thing).__name__)]


def _is_installed(function: types.FunctionType) -> bool:
    module = sys.modules.get(function.__module__)
    return function.__module__ != "__main__" and hasattr(module, "__file__") and not is_users_module(module)


def _named_by(code: types.CodeType, names: dict[str, Any]) -> list[Any]:
    """The globals that the code names, and what it names within the user's own modules."""
    named = [names[name] for name in code.co_names if name in names]
    modules = [vars(thing) for thing in named if is_users_module(thing)]
    inner = [_named_by(constant, names) for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return [*named, *(module[name] for module in modules for name in code.co_names if name in module), *inner]

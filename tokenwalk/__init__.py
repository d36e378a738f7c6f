"""Which walk is best for a two-timescale token algorithm, by how much, and how surely."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokenwalk.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The public names load on first use, so that `tokenwalk --help` does not wait for SciPy."""
    api = import_module("tokenwalk.api") if name == "__all__" or not name.startswith("_") else None
    if api is None or (name != "__all__" and name not in api.__all__):
        raise AttributeError(f"module 'tokenwalk' has no attribute {name!r}")
    return getattr(api, name)


def __dir__() -> list[str]:
    return import_module("tokenwalk.api").__all__

"""Users' functions that could not be traced, compiled by Numba behind one calling convention."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numba import carray, cfunc, njit, types

from tokenwalk.expressions.tracing import Opaque
from tokenwalk.walking.user_code import compile_user

_TYPES = {"number": types.float64, "index": types.int64, "vector": types.float64[::1]}
_UNPACK = {"number": "given[{0}]", "index": "int(given[{0}])", "vector": "given[{0}:{1}]"}
_compiled: WeakKeyDictionary[Opaque, Any] = WeakKeyDictionary()


def compiled(opaque: Opaque) -> Any:
    """A C function from packed arguments to packed results. It returns 1 if the user's function raised."""
    if opaque not in _compiled:
        _compiled[opaque] = _compile(opaque)
    return _compiled[opaque]


def call_each(opaque: Opaque, packed: np.ndarray) -> np.ndarray:
    results = np.empty((len(packed), sum(opaque.result_widths)))
    if (failed := _call_each(compiled(opaque).ctypes, packed.copy(), results)) >= 0:
        opaque.raise_failure(packed[failed])
    return results


@njit(nogil=True)
def _call_each(function: Any, packed: np.ndarray, results: np.ndarray) -> int:
    for row in range(len(packed)):
        if function(packed[row].ctypes, results[row].ctypes):
            return row
    return -1


def _compile(opaque: Opaque) -> Any:
    from numba import typeof

    function = getattr(opaque.function, "__func__", opaque.function)
    signature = (*map(typeof, opaque.options), *(_TYPES[kind] for kind in opaque.kinds))
    user = compile_user(function, signature)
    returned = user.nopython_signatures[0].return_type
    several = len(opaque.result_widths) > 1
    if several and not (isinstance(returned, types.BaseTuple) and len(returned) == len(opaque.result_widths)):
        opaque([np.zeros(width) for width in opaque.argument_widths])

    # Numba cannot unpack a list of mixed types, so the call is written out. Only our own integers enter the text.
    starts, ends = np.cumsum([0, *opaque.argument_widths]), np.cumsum([0, *opaque.result_widths])
    arguments = ["options"] * len(opaque.options) + [
        _UNPACK[kind].format(*starts[at:]) for at, kind in enumerate(opaque.kinds)
    ]
    stores = [
        f"        results[{ends[at]}:{ends[at + 1]}] = returned{f'[{at}]' * several}" for at in range(len(ends) - 1)
    ]
    lines = [
        "def call(given_pointer, results_pointer):",
        f"    given, results = carray(given_pointer, {starts[-1]}), carray(results_pointer, {ends[-1]})",
        "    try:",
        f"        returned = user({', '.join(arguments)})",
        *stores,
        "    except Exception:",
        "        return 1",
        "    return 0",
    ]
    names = {"carray": carray, "user": user, "options": opaque.options[0] if opaque.options else None}
    exec("\n".join(lines), names)
    pointer = types.CPointer(types.float64)
    try:
        return cfunc(types.int32(pointer, pointer))(names["call"])
    except Exception:
        opaque([np.zeros(width) for width in opaque.argument_widths])
        raise

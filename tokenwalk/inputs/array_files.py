"""NumPy's and SciPy's own files. Nothing is ever unpickled."""

import io
from typing import Any

import numpy as np
import scipy.sparse as sp

from tokenwalk.inputs.text import blame


def read_arrays(origin: str, content: bytes) -> dict[str, Any]:
    """The arrays by name. A sparse matrix, or the array of a `.npy` file, is the only entry."""
    with blame(origin, "cannot be read as NumPy arrays"):
        stored = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return {"array": stored}
        if not {"format", "shape", "data"} <= set(stored):
            return {name: np.asarray(array) for name, array in stored.items()}
        matrix = sp.load_npz(io.BytesIO(content))
        if hasattr(matrix, "check_format"):
            matrix.check_format()  # SciPy's kernels trust the indices
        return {"matrix": matrix}

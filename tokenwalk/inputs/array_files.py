"""NumPy's and SciPy's own files. Nothing is ever unpickled."""

import io
import math
import zipfile
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy

from tokenwalk.inputs.text import blame, require_bytes


def read_arrays(origin: str, content: bytes) -> dict[str, Any]:
    """The arrays by name. A sparse matrix, or the array of a `.npy` file, is the only entry."""
    with blame(origin, "cannot be read as NumPy arrays"):
        if content.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            for member in archive.infolist():
                _require_claimed_size(archive.open(member), origin)
        else:
            _require_claimed_size(io.BytesIO(content), origin)
        stored = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return {"array": stored}
        if not {"format", "shape", "data"} <= set(stored):
            return {name: np.asarray(array) for name, array in stored.items()}
        matrix = sp.load_npz(io.BytesIO(content))
        if hasattr(matrix, "check_format"):
            matrix.check_format()  # SciPy's kernels trust the indices
        return {"matrix": matrix}


def _require_claimed_size(stream: IO[bytes], origin: str) -> None:
    """NumPy allocates what the header claims before it reads."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    require_bytes(math.prod(shape) * dtype.itemsize, origin)

"""The data as the rest of tokenwalk sees it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True, eq=False)
class Dataset:
    """Finite float64 rows in the user's order, with one label each.

    Labels that were words are numbered 0, 1, ... in sorted order, and `label_names` keeps the words.
    `owners` is the column that names each row's agent, where the user gave one.
    """

    features: np.ndarray | sp.csr_array
    labels: np.ndarray
    feature_names: tuple[str, ...] | None = None
    label_names: tuple[str, ...] | None = None
    owners: np.ndarray | None = None
    notices: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return self.features.shape[0]

    @property
    def width(self) -> int:
        return self.features.shape[1]

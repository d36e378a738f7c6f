"""The three headline workloads, as plain arrays. All arithmetic is float64."""

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from tokenwalk.inputs.catalogue import fetch
from tokenwalk.inputs.graph_sources import graph_digest


def wiki_vote():
    """CSR structure, the reverse of each directed edge, and importance weights."""
    ends = np.loadtxt(fetch("graphs", "wiki-vote", graph_digest), dtype=int, skiprows=2) - 1
    half = sp.coo_array((np.ones(len(ends)), ends.T), shape=(889, 889))
    a = (half + half.T).tocsr()
    a.sort_indices()
    degree = np.diff(a.indptr)
    tail = np.repeat(np.arange(889), degree)
    reverse = np.lexsort((tail, a.indices))
    return a.indptr.astype(np.int64), a.indices.astype(np.int64), reverse, degree.mean() / degree


def a9a():
    rows, labels = load_svmlight_file(fetch("datasets", "a9a"))
    return rows[:889].toarray(), (labels[:889] > 0).astype(float)


def minimax():
    table = np.loadtxt(fetch("datasets", "minimax-889"), delimiter=",", skiprows=1)
    return np.ascontiguousarray(table[:, 1:]), np.ascontiguousarray(table[:, 0])


RING = np.array([-2.0, -6.0, -3.0, -4.0, -5.0])

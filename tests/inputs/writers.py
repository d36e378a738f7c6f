"""Each format, written by the library that users write it with."""

import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file


def _edge_table(**dialect):
    return lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path, **{"index": False} | dialect)


def _frame(**dialect):
    def write(features, labels, path):
        frame = pd.DataFrame(features).add_prefix("x").assign(label=labels)
        frame.to_csv(path, **{"index": False} | dialect)

    return write


# These keep any node's name.
NAMED_GRAPH_WRITERS = {
    "g.csv": _edge_table(),
    "indexed.csv.gz": _edge_table(index=True),
    "g.tsv": _edge_table(sep="\t", encoding="utf-16"),
    "excel.csv": _edge_table(sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"),
    "matrix.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
    "g.gml": nx.write_gml,
    "g.graphml.bz2": nx.write_graphml,
    "g.gexf": nx.write_gexf,
    "g.net": nx.write_pajek,
}
INTEGER_GRAPH_WRITERS = {"g.edges": nx.write_edgelist, "g.txt": nx.write_weighted_edgelist}
UNWEIGHTED_WRITERS = {
    "g.adjlist": nx.write_adjlist,
    "pairs.txt": lambda graph, path: nx.write_edgelist(graph, path, data=False),
    "ones.txt": lambda graph, path: np.savetxt(path, nx.to_numpy_array(graph), fmt="%d"),
    "ones.csv": lambda graph, path: nx.to_pandas_adjacency(graph, dtype=int).to_csv(path),
}
# These number the nodes themselves, from the number given.
MATRIX_WRITERS = {
    "symmetric.mtx": (1, lambda matrix, path: scipy.io.mmwrite(path, sp.coo_array(matrix), symmetry="symmetric")),
    "general.mtx": (1, lambda matrix, path: scipy.io.mmwrite(path, sp.coo_array(matrix), symmetry="general")),
    "array.mtx": (1, lambda matrix, path: scipy.io.mmwrite(path, matrix)),
    "bare.csv": (0, lambda matrix, path: np.savetxt(path, matrix, delimiter=",")),
    "sparse.npz": (0, lambda matrix, path: sp.save_npz(path, sp.csr_array(matrix))),
    "dense.npz": (0, lambda matrix, path: np.savez(path, matrix)),
    "dense.npy": (0, lambda matrix, path: np.save(path, matrix)),
}
DATA_WRITERS = {
    "d.csv": _frame(),
    "indexed.csv.xz": _frame(index=True),
    "quoted.csv": _frame(quoting=1),
    "d.tsv": _frame(sep="\t", encoding="utf-16"),
    "excel.csv": _frame(sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"),
    "d.txt": lambda features, labels, path: np.savetxt(path, np.column_stack([features, labels])),
    "d.svm": lambda features, labels, path: dump_svmlight_file(features, labels, str(path), zero_based=False),
    "d.npz": lambda features, labels, path: np.savez(path, X=features, y=labels),
    "sparse.npz": lambda features, labels, path: sp.save_npz(path, sp.csr_array(np.column_stack([features, labels]))),
}

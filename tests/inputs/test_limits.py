import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from inputs.reading import graph_of, saved

from tokenwalk.errors import InputError
from tokenwalk.inputs import text

# The cap is 200 MB above what the libraries take, in a process of its own.
CAPPED = """
import resource, sys, time
from pathlib import Path
import networkx, pandas, sklearn.datasets
from tokenwalk.errors import InputError
from tokenwalk.inputs.data_sources import DataOptions, load_data
from tokenwalk.inputs.graph_sources import GraphOptions, load_graph

cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for kind, keys in {cases!r}:
    load, options = (load_graph, GraphOptions) if kind == "graph" else (load_data, DataOptions)
    start = time.process_time()
    try:
        load(options(**keys), Path({folder!r}))
    except InputError as error:
        print(time.process_time() - start, error)
"""


def npy_header(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return header.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_huge_claims_are_refused_before_the_allocation(tmp_path):
    banner = "%%MatrixMarket matrix coordinate pattern symmetric\n"
    saved(tmp_path / "nodes.mtx", f"{banner}{10**12} {10**12} 1\n2 1\n")
    saved(tmp_path / "edges.mtx", f"{banner}9 9 {10**12}\n2 1\n")
    saved(tmp_path / "array.mtx", f"%%MatrixMarket matrix array real general\n{10**6} {10**6}\n1\n")
    saved(tmp_path / "nodes.net", f"*Vertices {10**12}\n*Edges\n1 2\n")
    np.savez(tmp_path / "sparse.npz", format="coo", shape=[10**12] * 2, data=[1.0], row=[0], col=[1])
    saved(tmp_path / "dense.npy", npy_header((10**6, 10**6)))
    with zipfile.ZipFile(tmp_path / "dense.npz", "w") as archive:
        archive.writestr("X.npy", npy_header((10**6, 10**6)))
    saved(tmp_path / "index.svm", f"1 1:1\n0 {2**31}:1\n")
    saved(tmp_path / "last-index.svm", f"1 1:1\n0 {2**31 - 1}:1\n")
    saved(tmp_path / "wide.svm", f"1 {4 * 10**6}:1\n" * 200)
    graphs = ["nodes.mtx", "edges.mtx", "array.mtx", "nodes.net", "sparse.npz", "dense.npy"]
    cases = [
        *(("graph", {"source": name}) for name in graphs),
        ("graph", {"source": "barabasi-albert", "n": 10**12, "m": 3}),
        ("graph", {"source": "complete", "n": 10**6}),
        ("graph", {"source": "hypercube", "n": 10**6}),
        ("graph", {"source": "erdos-renyi", "n": 10**6, "p": 1e-6}),
        *(("data", {"source": name}) for name in ["index.svm", "last-index.svm", "sparse.npz", "dense.npz"]),
        ("data", {"source": "wide.svm", "features": 2**31}),
        ("data", {"source": "wide.svm", "features": 10**30}),
        ("data", {"source": "wide.svm", "standardize": True}),
        ("data", {"source": "quadratic-game", "rows": 10**12}),
    ]
    script = CAPPED.format(cases=cases, folder=str(tmp_path))
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    for case, line in zip(cases, run.stdout.splitlines(), strict=True):
        assert "is past the limit" in line, case
        assert float(line.split()[0]) < 1, case


def test_a_large_id_is_only_a_name(tmp_path):
    assert graph_of(saved(tmp_path / "g", f"1 {10**12}\n")).names.tolist() == [1, 10**12]


def test_the_size_limit_is_on_the_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "FILE_BYTES", 2000)
    np.savez_compressed(tmp_path / "g.npz", np.ones((100, 100)))
    for path in (tmp_path / "g.npz", saved(tmp_path / "g.gz", gzip.compress(b"1 2\n" * 1000))):
        assert path.stat().st_size < 2000
        with pytest.raises(InputError, match="past the limit of 2,000"):
            graph_of(path)


def test_listing_the_names_imports_nothing_heavy():
    script = (
        "import sys; from tokenwalk.inputs import data_sources as d, graph_sources as g;"
        "print('karate' in g.graph_names(), 'a9a' in d.data_names(),"
        "*{'numba', 'ray', 'matplotlib', 'pandas', 'sklearn', 'networkx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True True\n"

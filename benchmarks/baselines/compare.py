"""Print ns per token step of each baseline, compile time excluded.

taskset -c 0 python compare.py [with_numba with_jax with_numpy]
"""

import importlib
import sys
import time

import numpy as np


def ns_per_step(run, trials, steps, repeats=3):
    run(trials, steps)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        final = run(trials, steps)
        times.append(time.perf_counter() - start)
    return 1e9 * float(np.median(times)) / (trials * steps), final


if __name__ == "__main__":
    for workload in ("momentum", "sgda", "gtd2"):
        for name in sys.argv[1:] or ("with_numpy", "with_jax", "with_numba"):
            run = getattr(importlib.import_module(name), workload)()
            for trials, steps in ((128, 20_000), (1024, 2_500)):
                ns, final = ns_per_step(run, trials, steps)
                spread = steps ** (0.6 if workload == "gtd2" else 1) * final.var(0).sum()
                print(f"{workload:9}{name:11}{trials:5} trials {ns:8.1f} ns/step   rescaled variance {spread:.4g}")

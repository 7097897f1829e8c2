"""Run in a new process with FITTER ROWS SEED: print the seconds, imports included, and deviance."""

import sys
import time

from benchmarks import fitters
from benchmarks.data import simulate

if __name__ == "__main__":
    name, rows, seed = sys.argv[1:]
    workload = simulate(int(rows), 5, [5, 12], seed=int(seed))
    start = time.perf_counter()
    deviance = getattr(fitters, name)(workload)
    print(time.perf_counter() - start, deviance())

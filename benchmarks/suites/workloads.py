"""Eleven typical fits, each beside its fastest Python peer."""

import tracemalloc
from functools import partial

import pandas as pd

from benchmarks import fitters
from benchmarks.data import Workload, scaled, simulate
from benchmarks.fitters import glum, polars_statistics, pyfixest, rustystats, sklearn, statsmodels
from benchmarks.timing import Case, Skip

MEMORY_GOAL = 150  # MB


def simulated(rows, *shape, groups=0, **details):
    def make(options):
        size = scaled(rows, options)
        return simulate(size, *shape, groups=groups * size // rows, seed=options.seed, **details)

    return make


def vehicles(factors, numeric, family):
    def make(options):
        if not options.vehicles.is_file():
            raise Skip(f"no vehicles data at {options.vehicles}; give its path with --vehicles")
        frame = pd.read_csv(options.vehicles).dropna()
        frame = frame.assign(mpg=(frame.hwy > frame.hwy.mean()).astype(int))
        return Workload(frame, "mpg", numeric, factors, family)

    return make


WORKLOADS = {
    "tiny": (simulated(500, 3, [4], text=True), rustystats, 2.5),
    "vehicles_lpm": (vehicles(["fuel", "drive"], ["cyl"], "gaussian"), pyfixest, 8),
    "vehicles_logit": (vehicles(["drive"], ["cyl", "displ", "year"], "binomial"), rustystats, 5),
    "tall": (simulated(2_000_000, 20), rustystats, 6),
    "wide": (simulated(100_000, 300), sklearn, 4),
    "mixed": (simulated(1_000_000, 8, [5, 30, 100, 500], text=True), glum, 9),
    "survey": (simulated(5_000_000, 0, [2, 5, 8, 12, 20]), glum, 100),
    "many_levels": (simulated(2_000_000, 5, [10, 5000]), pyfixest, 15),
    "poisson": (simulated(1_000_000, 8, [5, 30, 100], family="poisson"), glum, 12),
    "multinomial": (simulated(300_000, 10, [6, 20], family="multinomial"), statsmodels, 10),
    "grouped": (simulated(600_000, 4, groups=2000), polars_statistics, 5),
}


def peak_memory(w):
    tracemalloc.start()
    try:
        fitters.pdlogit(w)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
    return f"peak {peak:.1f} MB" + (f", OVER {MEMORY_GOAL}" if peak > MEMORY_GOAL else "")


def case(make, peer, goal, options):
    w = make(options)
    peers = fitters.peers(w, [peer])
    return Case(len(w.frame), fitters.ours(w), peers, goal, note=lambda _: peak_memory(w))


CASES = {name: partial(case, *entry) for name, entry in WORKLOADS.items()}

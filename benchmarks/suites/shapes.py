"""Logits on the kinds of data that the workloads leave out, and pdlogit against itself."""

import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import fitters
from benchmarks.data import scaled, simulate, small_and_large
from benchmarks.fitters import glum, pyfixest, rustystats, sklearn, statsmodels
from benchmarks.timing import Case, Side, Timed

LARGE = 1_000_000
PEERS = [rustystats, glum, sklearn, statsmodels, pyfixest]


def ordinary(rows, seed):
    return simulate(rows, 5, [5, 12], seed=seed)


def assign(w, /, **columns):
    return replace(w, frame=w.frame.assign(**columns))


def against(w, peers=PEERS, prepare=lambda w: w):
    return Case(len(w.frame), fitters.ours(w), fitters.peers(w, peers, prepare))


# Beside the peers


def sorted_rows(rows, seed):
    w = ordinary(rows, seed)
    return against(replace(w, frame=w.frame.sort_values(["y", "f1", "x0"], ignore_index=True)))


def rare_events(rows, seed):
    """About one row in a thousand, but enough events for a small frame to be fitted."""
    w = ordinary(rows, seed)
    kept = np.random.default_rng([seed, 1]).random(rows) < max(0.002, 100 / rows)
    return against(assign(w, y=w.frame.y * kept))


def missing_values(rows, seed):
    w, rng = ordinary(rows, seed), np.random.default_rng([seed, 1])
    holes = {name: w.frame[name].mask(rng.random(rows) < 0.03) for name in ("x0", "x3", "f1")}
    return against(assign(w, **holes), prepare=lambda w: replace(w, frame=w.frame.dropna()))


def weights(rows, seed):
    w = assign(ordinary(rows, seed), w=np.random.default_rng([seed, 1]).integers(1, 6, rows))
    return against(replace(w, weights="w"), [peer for peer in PEERS if peer is not pyfixest])


def interactions(rows, seed):
    """The peers get the same model as one crossed factor, which suits them all."""

    def crossed(w):
        codes = w.frame.f0.cat.codes * len(w.frame.f1.cat.categories) + w.frame.f1.cat.codes
        return replace(
            assign(w, cell=pd.Categorical(codes).rename_categories(str)), factors=["cell"]
        )

    w = simulate(rows, 5, [4, 8], seed=seed)
    return against(replace(w, factors=["f0 * f1"]), prepare=crossed)


def splines(rows, seed):
    def expanded(w):
        from patsy import bs

        bases = {x: bs(w.frame[x].to_numpy(), df=5) for x in ("x0", "x1")}
        columns = {f"{x}_{j}": basis[:, j] for x, basis in bases.items() for j in range(5)}
        return replace(assign(w, **columns), numeric=[*columns, *w.numeric[2:]])

    w = ordinary(rows, seed)
    w = replace(w, numeric=["bs(x0, df=5)", "bs(x1, df=5)", *w.numeric[2:]])
    return against(w, prepare=expanded)


def two_large_factors(rows, seed):
    levels = max(rows // 1000, 20)
    return against(simulate(rows, 3, [2 * levels, levels], seed=seed), [glum, sklearn, pyfixest])


def text(dtype, rows, seed):
    w = ordinary(rows, seed)
    return against(assign(w, **{name: w.frame[name].astype(dtype) for name in w.factors}))


def huge_factor(options):
    """100,000 levels at full scale. Only a peer that absorbs them can fit it."""
    rows = scaled(2 * LARGE, options)
    return against(simulate(rows, 3, [rows // 20], seed=options.seed), [pyfixest])


# In a new process


def new_process(*arguments):
    """The process prints its own seconds, then any value."""

    def run():
        command = [sys.executable, "-W", "ignore", *map(str, arguments)]
        printed = subprocess.check_output(command, text=True).splitlines()[-1]
        return Timed(*map(float, printed.split()))

    return Side(run, lambda value: value)


def first_fit(rows, seed):
    def side(fitter):
        return new_process("-m", "benchmarks.first_fit", fitter.__name__, rows, seed)

    return Case(rows, side(fitters.pdlogit), {peer.__name__: side(peer) for peer in PEERS})


def importing(options):
    code = "import pandas; from time import perf_counter as now; start = now(); import pdlogit"
    code += "; print(now() - start)"
    limit = {"the limit": Side(lambda: Timed(0.05))}
    return Case(None, new_process("-c", code), limit, goal=1, at_most=True)


# Beside pdlogit's own ordinary fit


def within(times, w, label, yardstick):
    ours, other = (Side(partial(fitters.pdlogit, each)) for each in (w, yardstick))
    return Case(len(w.frame), ours, {label: other}, goal=times, at_most=True)


def separated(response, options):
    w = ordinary(scaled(LARGE, options), options.seed)
    return within(3, assign(w, y=response(w.frame).astype(int)), "ordinary fit", w)


def ten_times_the_rows(numeric, levels, options):
    rows = scaled(LARGE, options)
    large, small = (simulate(n, numeric, levels, seed=options.seed) for n in (10 * rows, rows))
    return within(11, large, "a tenth of the rows", small)


CASES = small_and_large(
    {
        "sorted_rows": sorted_rows,
        "rare_events": rare_events,
        "missing_values": missing_values,
        "weights": weights,
        "interactions": interactions,
        "splines": splines,
        "two_large_factors": two_large_factors,
        "object_columns": partial(text, object),
        "strings_without_pyarrow": partial(text, pd.StringDtype("python", na_value=np.nan)),
        "first_fit": first_fit,
    },
    LARGE,
) | {
    "huge_factor": huge_factor,
    "separated/complete": partial(separated, lambda d: 10 * d.x0 + d.x1 > 1),
    "separated/level": partial(separated, lambda d: d.y.mask(d.f1 == "l00007", 1)),
    "ten_times_the_rows/numeric": partial(ten_times_the_rows, 10, []),
    "ten_times_the_rows/mixed": partial(ten_times_the_rows, 5, [5, 100]),
    "import": importing,
}

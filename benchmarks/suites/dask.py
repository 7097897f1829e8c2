"""A logit on Parquet files, on a local cluster of two workers held to 1 GB each."""

import re
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster

import pdlogit  # noqa: F401
from benchmarks.data import scaled
from benchmarks.timing import Case, Side

COLUMNS = [f"x{j}" for j in range(10)]
FILE_ROWS = 500_000


def write(folder, rows, seed):
    rng, slopes = np.random.default_rng(seed), np.linspace(-0.5, 0.5, len(COLUMNS))
    for number, start in enumerate(range(0, rows, FILE_ROWS)):
        size = min(FILE_ROWS, rows - start)
        x = rng.standard_normal((size, len(COLUMNS))) + 0.5 * rng.standard_normal((size, 1))
        y = (x @ slopes - 0.4 + rng.logistic(size=size) > 0).astype(np.int64)
        pd.DataFrame(x, columns=COLUMNS).assign(y=y).to_parquet(folder / f"{number:05d}.parquet")


def ours(folder):
    return dd.read_parquet(folder).glm.logit("y ~ " + " + ".join(COLUMNS)).tidy()


def dask_glm(solver, settings, folder):
    """Holds the rows in the workers' memory and gives no standard errors: a head start."""
    from dask_glm import algorithms

    frame = dd.read_parquet(folder).assign(one=1.0)
    table = frame[["y", "one", *COLUMNS]].astype(float).to_dask_array().persist()
    table.compute_chunk_sizes()
    return getattr(algorithms, solver)(table[:, 1:], table[:, 0], normalize=False, **settings)


def peak_megabytes():
    """Of this process. `getrusage` would count the parent that started it."""
    status = Path("/proc/self/status")
    return (
        int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1e3
        if status.exists()
        else np.nan
    )


@contextmanager
def case(millions, solvers, options):
    rows = scaled(millions * 1_000_000, options)
    with (
        TemporaryDirectory() as folder,
        dask.config.set({"temporary-directory": folder}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        (files := Path(folder, "rows")).mkdir()
        write(files, rows, options.seed)
        workers = client.nthreads().keys()

        def note(seconds):
            peaks = client.run(peak_megabytes)
            died = "" if peaks.keys() == workers else ", A WORKER DIED"
            per_row, peak = seconds / rows * 1e9, max(peaks.values())
            return f"{per_row:.0f} ns a row, worker peak {peak:.0f} MB{died}"

        peers = {
            f"dask-glm {solver}": Side(partial(dask_glm, solver, settings, files), np.asarray)
            for solver, settings in solvers.items()
        }
        yield Case(rows, Side(partial(ours, files), lambda tidy: tidy.estimate), peers, note=note)


# Newton squares its error, so a last step of 1e-3 is within the 1e-6 at which results agree.
SOLVERS = {"newton": {"tol": 1e-3}, "lbfgs": {"tol": 1e-4}}
CASES = {
    "10m": partial(case, 10, SOLVERS),
    "30m": partial(case, 30, {"newton": SOLVERS["newton"]}),  # More than the workers can hold.
    "100m": partial(case, 100, {}),
}

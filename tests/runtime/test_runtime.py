"""Threads, BLAS settings, progress, and what importing costs."""

import io
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pdlogit
from pdlogit.runtime import progress, threads


@pytest.fixture(scope="module")
def large():
    rng, size = np.random.default_rng(0), 150_000
    df = pd.DataFrame({"x": rng.normal(size=size), "g": rng.integers(200, size=size)})
    return df.assign(y=df.x + rng.logistic(size=size) > 0)


def test_results_are_identical_for_any_number_of_threads(large, monkeypatch):
    tables = []
    for count in (1, 2, 5):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        tables.append(large.glm.logit("y ~ x + C(g)").tidy())
    assert all(table.equals(tables[0]) for table in tables)


@pytest.mark.parametrize(
    ("asked", "expected"), [("1", 1), ("3,2", 3), ("64", 4), ("", 4), ("0", 1)]
)
def test_threads_respect_the_allowance(asked, expected, monkeypatch):
    monkeypatch.setattr(threads, "_processors", lambda: 4)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert threads.thread_count() == expected


def test_blas_settings_are_left_as_they_were(df):
    df.glm.logit("y ~ x")
    with threadpool_limits(2):
        before = threadpool_info()
        df.glm.logit("y ~ x").tidy()
        with pytest.raises(pdlogit.GlmError):
            df.glm.logit("y ~ nothing")
        assert threadpool_info() == before


@pytest.mark.parametrize(
    ("terminal", "wanted", "shown"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_slow_fit_shows_progress_on_a_terminal_only(df, monkeypatch, terminal, wanted, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", 0)
    df.glm.logit("y ~ slow(x)", context={"slow": lambda x: time.sleep(0.2) or x}, progress=wanted)
    assert ("Fitting" in stream.getvalue()) == shown


def test_import_leaves_the_heavy_libraries_for_later():
    heavy = "{'scipy', 'formulaic', 'matplotlib', 'dask', 'joblib', 'tqdm'}"
    code = "import pandas, sys; known = {*sys.modules}; import pdlogit; "
    code += f"print({heavy} & sys.modules.keys() - known)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

"""Threads, BLAS settings, progress, and what importing costs."""

import io
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pdlogit
from pdlogit.runtime import progress, threads, thresholds


def test_results_come_in_order_though_the_first_is_the_last_to_finish(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    second_is_done = threading.Event()

    def task(item):
        assert item or second_is_done.wait(30)
        second_is_done.set()
        return item

    assert list(threads.parallel_map(task, range(9))) == list(range(9))


def test_results_are_identical_for_any_number_of_threads(monkeypatch):
    """Two blocks add up alike in either order, so it takes many to show one."""
    rng, size = np.random.default_rng(0), 20_000
    df = pd.DataFrame({"x": rng.normal(size=size), "g": rng.integers(200, size=size)})
    df["y"] = df.x + rng.logistic(size=size) > 0
    monkeypatch.setattr(thresholds, "BLOCK_ROWS", 1_000)
    tables, asked, pool = [], set(), threads._pool
    monkeypatch.setattr(threads, "_pool", lambda count: asked.add(count) or pool(count))
    for count in (1, 2, 5):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        tables.append(df.glm.logit("y ~ x + C(g)").tidy())
    assert asked == {2, 5}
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


@pytest.fixture
def two_blas_threads():
    """Set as a program's environment would, so that no thread of ours has a claim on BLAS."""
    libraries = threads._one_blas_thread.libraries()
    before = [blas.get_num_threads() for blas in libraries]
    for blas in libraries:
        threads._set_threads(blas, 2)
    yield lambda: {blas.get_num_threads() for blas in libraries}
    for blas, count in zip(libraries, before):
        threads._set_threads(blas, count)


def test_overlapping_calls_give_back_the_blas_threads(two_blas_threads):
    entered, may_leave = threading.Event(), threading.Event()

    @threads.numerical
    def second():
        entered.set()
        may_leave.wait(30)
        return two_blas_threads()

    with ThreadPoolExecutor(1) as pool:
        inside = threads.numerical(lambda: (pool.submit(second), entered.wait(30))[0])()
        may_leave.set()
        assert inside.result() == {1}
    assert two_blas_threads() == {2}


@pytest.mark.parametrize("count", [1, 2])
def test_ctrl_c_while_blas_is_being_set(two_blas_threads, monkeypatch, count):
    set_threads, interrupts = threads._set_threads, [KeyboardInterrupt]

    def interrupted(blas, wanted):
        set_threads(blas, wanted)
        if wanted == count and interrupts:
            raise interrupts.pop()

    monkeypatch.setattr(threads, "_set_threads", interrupted)
    with pytest.raises(KeyboardInterrupt):
        threads.numerical(int)()
    assert two_blas_threads() == {2}


def test_a_script_with_a_bar_and_a_fit_that_outlives_the_main_thread():
    script = """
import multiprocessing, sys, threading, time
import pdlogit
from pdlogit.runtime import progress, threads

def late():
    threading.main_thread().join()
    rows.glm.logit("y ~ slow(x1)", context={"slow": lambda x: time.sleep(0.3) or x})
    print(multiprocessing.get_start_method(allow_none=True), "formulaic" in sys.modules)

progress.DELAY, progress._is_watched, threads._processors = 0, bool, lambda: 2
rows = pdlogit.datasets.simulate_logit(200_000, {"x1": 1}, seed=1)
threading.Thread(target=late).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["None", "False"], done.stderr
    assert "Fitting" in done.stderr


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

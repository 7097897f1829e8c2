"""Fits on a real cluster of two worker processes."""

import logging
import os

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table

import pdlogit  # noqa: F401

dd = pytest.importorskip("dask.dataframe", reason="Dask is an extra")
distributed = pytest.importorskip("distributed", reason="Dask is an extra")

# A killed worker leaves sockets for the garbage collector, which is no concern of these tests.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    rng, size = np.random.default_rng(0), 50_000
    df = pd.DataFrame({"x": rng.normal(size=size), "g": rng.choice(list("abc"), size)})
    df = df.assign(y=df.x + rng.logistic(size=size) > 0, site=rng.integers(50, size=size))
    folder = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(df.sort_values("y", ignore_index=True), npartitions=4).to_parquet(folder)
    return df, folder


def test_equals_pandas(client, stored):
    df, folder = stored
    lazy, eager = (
        f.glm.logit("y ~ scale(x) + g", cluster="site") for f in (dd.read_parquet(folder), df)
    )
    assert_close(lazy.tidy().iloc[:, 1:3], eager.tidy().iloc[:, 1:3], rtol=1e-8, atol=1e-12)
    assert_same_table(lazy.metrics(), eager.metrics())


def test_survives_the_death_of_a_worker(client, stored, tmp_path):
    df, folder = stored
    log, death = tmp_path / "reads", tmp_path / "death"

    def die_once_in_the_third_pass(partition):
        with log.open("a") as file:
            file.write(".")
        if log.stat().st_size > 9:
            try:
                death.mkdir()
            except FileExistsError:
                return partition
            os._exit(1)
        return partition

    frame = dd.read_parquet(folder)
    lazy = frame.map_partitions(die_once_in_the_third_pass, meta=frame._meta).glm.logit("y ~ x + g")
    assert death.exists()
    assert_close(
        lazy.tidy().iloc[:, 1:3], df.glm.logit("y ~ x + g").tidy().iloc[:, 1:3], 1e-8, 1e-12
    )

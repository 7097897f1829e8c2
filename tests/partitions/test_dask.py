"""A Dask frame gives what pandas gives."""

import subprocess
import sys
from operator import methodcaller

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, fit_family, quietly

import pdlogit
from pdlogit import GlmError

dd = pytest.importorskip("dask.dataframe", reason="Dask is an extra")


def partitioned(frame, count=3):
    """With an empty partition among the others."""
    cuts = np.linspace(0, len(frame), count + 1).astype(int).tolist()
    parts = [frame.iloc[start:stop] for start, stop in zip([0, *cuts], cuts)]
    return dd.from_map(lambda place: parts[place], range(len(parts)), meta=parts[0])


def assert_same(lazy, eager):
    assert lazy.tidy().term.tolist() == eager.tidy().term.tolist()
    columns = ["estimate", "std_error"]
    assert_close(lazy.tidy()[columns], eager.tidy()[columns], rtol=1e-8, atol=1e-12)
    assert_same_table(lazy.glance(), eager.glance())


def test_every_family_on_rows_sorted_by_level(df, family):
    df = df.sort_values(["g", "y"])
    assert_same(fit_family(partitioned(df), family), fit_family(df, family))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ scale(gappy) + poly(z, 3) + I(t - mean(t)) + cut(x, 3)", {}),
        ("y ~ ns(x, 3) + qcut(z, 3) + fill(gappy) + I(t > median(t))", {}),
        ("y ~ lump(site, min_n=17) + interaction(o, h) + ifelse(x > 0, 'up', 'down')", {}),
        ("y ~ as.numeric(o) + fill(g)", {"weights": "w", "weight_type": "frequency"}),
        ("y ~ bs(z, knots=[2, 3]) + C(w) * x", {"link": "probit"}),
        ("k ~ x + g", {"family": "poisson", "exposure": "t", "cov": "HC3"}),
        ("y ~ scale(x) + g", {"weights": "w", "weight_type": "frequency", "cluster": "site"}),
        ("y ~ x + g", {"weights": "t", "weight_type": "sampling", "cluster": ["site", "wave"]}),
        ("cbind(k, w) ~ x + z + I(x + z)", {}),
        ("I(x > 0.3) ~ z + I(2 * x)", {}),
        ("I(y * (g != 'a')) ~ g + x", {}),
        ("I(y * (g != 'a')) ~ g + x", {"method": "firth"}),
        ("I(y * (g != 'a')) ~ g", {"link": "identity"}),
    ],
)
def test_options(df, formula, options):
    df = df.sort_values("y")
    with quietly():
        assert_same(partitioned(df).glm.fit(formula, **options), df.glm.fit(formula, **options))


CALLS = [
    *map(methodcaller, ["confusion", "metrics", "calibration", "marginal_effects"]),
    *map(methodcaller, ["anova", "drop1", "dropped"]),
    methodcaller("cross_check", "g", "z"),
    methodcaller("marginal_effects", at="mean"),
]


@pytest.mark.parametrize("response", ["y", "o"])
def test_tables(df, response):
    family = {"y": "binomial", "o": "ordinal"}[response]
    lazy, eager = (
        frame.glm.fit(f"{response} ~ gappy * h + log(z)", family) for frame in (partitioned(df), df)
    )
    for call in CALLS:
        assert_same_table(call(lazy), call(eager))


def test_rows_stay_lazy(df, tmp_path):
    lazy, eager = partitioned(df).glm.logit("y ~ gappy + g"), df.glm.logit("y ~ gappy + g")
    assert isinstance(lazy.predict(), dd.Series)
    assert_close(lazy.predict().compute(), eager.predict())
    assert_close(eager.predict(partitioned(df)).compute(), eager.predict())
    assert_same_table(lazy.augment().compute().iloc[:, -6:], eager.augment().iloc[:, -6:])
    with pytest.warns(pdlogit.GlmWarning, match="18 of 200"):
        assert_same_table(eager.metrics(partitioned(df)), eager.metrics())
    assert "residuals" not in lazy.summary()
    lazy.save(tmp_path / "fit.json")
    assert_close(pdlogit.load(tmp_path / "fit.json").predict(df), eager.predict())


def test_frame_verbs(df):
    df = df.sort_values("g").assign(p=np.linspace(0, 1, len(df)).round(1))
    lazy = partitioned(df)
    for call in (
        methodcaller("missing"),
        methodcaller("table", "g", "h", margins=True),
        methodcaller("prop_table", "g", "y", weights="w"),
        methodcaller("confusion", "y", "p"),
        methodcaller("metrics", "y", "p", weights="t"),
    ):
        assert_same_table(call(lazy.glm), call(df.glm))
    assert_same_table(*(frame.glm.structure().drop(columns="dtype") for frame in (lazy, df)))
    assert lazy.glm.complete_cases().compute().index.equals(df.glm.complete_cases().index)
    assert list(lazy.glm.as_factors(ref={"g": "b"}).g.cat.categories) == ["b", "a", "c"]


def test_unknown_categories(df):
    lazy = partitioned(df.sort_values("g")).astype({"g": "category"})
    assert_same(lazy.glm.logit("y ~ g + x"), df.glm.logit("y ~ g + x"))


def test_many_rows_and_levels():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"x": rng.normal(size=60_000), "g": rng.integers(100, size=60_000)})
    df["y"] = (df.x + rng.logistic(size=len(df)) > 0) & (df.g != 7)
    df["site"] = df.index % 37
    with quietly():
        lazy, eager = (
            frame.glm.logit("y ~ x + C(g)", cluster="site") for frame in (partitioned(df), df)
        )
    assert_same(lazy, eager)


def test_sorted_partitions_of_unlike_sizes_start_from_one_sample():
    rng, size = np.random.default_rng(0), 90_000
    df = pd.DataFrame({"x": rng.normal(size=size), "g": np.sort(rng.choice(list("abcd"), size))})
    df["y"] = np.where(df.x + (df.g == "c") + rng.logistic(size=size) > 0, "yes", "no")
    cuts, reads = [0, 3, 30_000, 35_000, size], []

    def read(place):
        reads.append(place)
        return df.iloc[cuts[place] : cuts[place + 1]]

    lazy = dd.from_map(read, range(4), meta=df.head(0)).glm.logit("y ~ x + g")
    assert reads.count(0) <= 5
    assert_same(lazy, df.glm.logit("y ~ x + g"))


def test_only_the_columns_in_use_are_read(df):
    asked = []

    def read(place, columns=None):
        asked.append(columns)
        return df if columns is None else df[columns]

    dd.from_map(read, [0], meta=df.head(0)).glm.logit("y ~ x", weights="w")
    assert {frozenset(columns) for columns in asked} == {frozenset("yxw")}


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda frame: frame.glm.logit("y ~ x", by="g"), "pandas"),
        (lambda frame: frame.glm.logit("y ~ x").roc(), "pandas"),
        (lambda frame: frame.glm.logit("y ~ x").simulate(), "pandas"),
        (lambda frame: frame.glm.logit("y ~ log(k)"), "log"),
    ],
)
def test_refusals(df, call, remedy):
    with pytest.raises(GlmError, match=remedy):
        call(partitioned(df))


@pytest.mark.parametrize("order", ["pdlogit, dask.dataframe", "dask.dataframe, pdlogit"])
def test_either_import_order(order):
    code = f"import {order}; print(hasattr(dask.dataframe.DataFrame, 'glm'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


def pieced(parts):
    return dd.from_map(
        lambda at: parts[at], range(len(parts)), meta=parts[-1][:0], enforce_metadata=False
    )


def test_cluster_ids_stored_as_integers_and_as_floats(df):
    lazy = pieced([df[:100].astype({"site": float}), df[100:]])
    assert_same(*(frame.glm.logit("y ~ x", cluster="site") for frame in (lazy, df)))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0)])
def test_a_declared_order_survives_any_order_of_partitions(df, order):
    parts = [df[:70].query("o != 'high'"), df[70:140].query("o != 'low'"), df[140:]]
    parts = [parts[at] for at in order]
    lazy = pieced([part.assign(o=part.o.cat.remove_unused_categories()) for part in parts])
    eager = pd.concat(parts)
    assert_same(*(frame.glm.ordinal("o ~ x") for frame in (lazy, eager)))
    for dropna in (True, False):
        tables = [f.glm.table(["o", "h"], "gappy", dropna=dropna) for f in (lazy, eager)]
        pd.testing.assert_frame_equal(*tables)


def test_unknown_categories_are_compared_in_their_order(df, tmp_path):
    df.to_parquet(tmp_path / "rows")
    lazy = dd.read_parquet(tmp_path / "rows")
    assert_same(*(frame.glm.logit("y ~ I(o >= 'mid')") for frame in (lazy, df)))


@pytest.mark.parametrize(
    ("formula", "family"),
    [("g ~ gappy", "multinomial"), ("w ~ gappy", "ordinal"), ("risk ~ gappy", "binomial")],
)
def test_lazy_results_declare_the_types_that_they_have(df, tmp_path, formula, family):
    df = df.astype({"risk": bool}).sort_values("gappy", ignore_index=True)
    fit, lazy = df.glm.fit(formula, family), dd.from_pandas(df, 3)
    labels = fit.predict(lazy, type="class").to_frame()
    for name, result in enumerate([fit.augment(lazy), labels, lazy.glm.as_factors()]):
        for part in result.partitions:
            assert part.compute().dtypes.equals(result.dtypes)
        result.to_parquet(tmp_path / str(name))
    assert_same_table(labels.compute(), fit.predict(type="class"))

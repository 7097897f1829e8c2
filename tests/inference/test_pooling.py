"""Rubin's rules, against mice."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import REFERENCE, assert_close, estimates, fit_family, mentions, quietly

import pdlogit
from pdlogit import GlmError

EXPECTED = json.loads((REFERENCE / "report.json").read_text())


@pytest.fixture
def imputed(df):
    x = df.x.to_numpy()
    return pd.concat(df.assign(copy=k, x=np.r_[x[40 * k :][:40], x[40:]]) for k in range(5))


@pytest.mark.parametrize("family", ["binomial", "gaussian"])
def test_as_mice(imputed, family):
    table = fit_family(imputed, family, by="copy").pool()
    assert table.columns[[0, -2, -1]].tolist() == ["term", "df", "fmi"]
    assert_close(table.iloc[:, 1:], EXPECTED[f"pool_{family}"], 1e-5)


def test_equal_copies_pool_to_the_one_fit(df, family):
    pooled = fit_family(pd.concat(df.assign(copy=k) for k in range(3)), family, by="copy").pool()
    assert_close(pooled[["estimate", "std_error"]], estimates(fit_family(df, family)))


def test_clusters_bound_the_degrees_of_freedom(imputed):
    assert imputed.glm.logit("y ~ x", by="copy", cluster="site").pool().df.max() < 14


def test_a_loaded_fit_pools_into_a_regression_table(imputed, tmp_path):
    imputed.glm.logit("y ~ x + g", by="copy").save(tmp_path / "fit.json")
    fit = pdlogit.load(tmp_path / "fit.json")
    column = pdlogit.regression_table({"": fit.pool()}, cells="{estimate}")["Odds ratio"]
    x, b, c = (f"{ratio:.2f}" for ratio in fit.pool(exponentiate=True).estimate[1:])
    assert column.tolist() == [x, "reference", b, c, "200"]


@pytest.mark.parametrize(
    ("change", "by", "parts"),
    [
        (lambda d: d, None, ["by='imputation'"]),
        (lambda d: d[d["copy"] == 0], "copy", ["several imputations"]),
        (lambda d: d, ["copy", "h"], ["Keep only"]),
        (lambda d: d[(d["copy"] != 2) | (d.g != "a")], "copy", ["copy=2", "levels"]),
        (lambda d: d.assign(x=d.x.mask(d["copy"] == 1)), "copy", ["no fit", "copy=1"]),
    ],
)
def test_what_is_not_imputations_is_refused(imputed, change, by, parts):
    with quietly(), pytest.raises(GlmError, match=mentions(*parts)):
        change(imputed).glm.logit("y ~ x + g", by=by).pool()

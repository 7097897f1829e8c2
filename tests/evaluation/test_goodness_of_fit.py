"""Tests of fit give a p-value where it can be trusted, and a reason where it cannot."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import REFERENCE, assert_close, assert_same_table, mentions, quietly, stat
from scipy.stats import chi2

from pdlogit import GlmError, InferenceWarning

R = json.loads((REFERENCE / "scores.json").read_text())


def counts(mean, rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "k": rng.poisson(mean * np.exp(x / 3))})


def test_brant_for_each_term_matches_r(df):
    table = df.glm.ordinal("o ~ x + z + g").goodness_of_fit()
    assert table.test.tolist() == ["Brant", *(f"equal slopes: {term}" for term in "xzg")]
    assert_close(table.iloc[1:, 1:], R["brant"])


def test_brant_skips_an_aliased_term(df):
    with quietly():
        table = df.glm.ordinal("o ~ x + z + total + g").goodness_of_fit()
    assert_same_table(table, df.glm.ordinal("o ~ x + z + g").goodness_of_fit())


def test_brant_says_when_a_cutpoint_is_separated(df):
    fit = df[(df.g != "c") | (df.o != "high")].glm.ordinal("o ~ x + g")
    with pytest.warns(InferenceWarning, match="separated"):
        assert fit.goodness_of_fit().p_value.isna().all()


def test_large_counts_have_both_tests():
    fit = counts(20, 300).glm.poisson("k ~ x")
    statistics = [(fit.residuals(type="pearson") ** 2).sum(), stat(fit, "deviance")]
    assert_close(fit.goodness_of_fit().p_value, chi2.sf(statistics, 298))


@pytest.mark.parametrize(
    "mean, rows, valid", [(0.05, 500, []), (2, 2000, ["Pearson"]), (10, 50_000, ["Pearson"])]
)
def test_small_counts_have_no_p_value(mean, rows, valid):
    with pytest.warns(InferenceWarning, match=mentions("deviance", "too small")):
        table = counts(mean, rows).glm.poisson("k ~ x").goodness_of_fit()
    assert table.dropna().test.tolist() == valid
    assert table.statistic.notna().all()


@pytest.mark.parametrize("mean", [0.3, 1.5, 4])
def test_true_models_are_seldom_rejected(mean):
    rows = pd.concat(counts(mean, 150, seed).assign(seed=seed) for seed in range(150))
    with quietly():
        table = rows.glm.poisson("k ~ x", by="seed").goodness_of_fit()
    assert (table.p_value < 0.05).groupby(table.test).mean().max() < 0.15


@pytest.mark.parametrize(
    "formula, options", [("y ~ x", {"penalty": "ridge"}), ("y ~ x + (1 | site)", {})]
)
def test_other_estimators_are_refused(df, formula, options):
    with quietly(), pytest.raises(GlmError, match="no valid test"):
        df.glm.logit(formula, **options).goodness_of_fit()


def test_whole_weights_are_repeated_rows_in_hosmer_lemeshow(df):
    repeated = df.loc[df.index.repeat(df.w)].glm.logit("y ~ x").goodness_of_fit()
    assert_same_table(df.glm.logit("y ~ x", weights="w").goodness_of_fit(), repeated)


@pytest.mark.parametrize("formula, reason", [("y ~ g", "few values"), ("rare ~ x", "rarer")])
def test_hosmer_lemeshow_needs_something_to_test(df, formula, reason):
    with pytest.warns(InferenceWarning, match=reason):
        table = df.assign(rare=df.index % 50 == 0).glm.logit(formula).goodness_of_fit()
    assert table.p_value.isna().all()

"""Gains, thresholds, and the calibration of counts and amounts."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table
from scipy.stats import chi2


def test_gains_by_hand(df):
    fit = df.glm.logit("y ~ x + z")
    bins = df.y.groupby(pd.qcut(-fit.predict(), 5, labels=False))
    table = fit.gains(bins=5)
    assert table.columns.tolist() == ["bin", "n", "observed", "fitted", "lift", "captured"]
    assert_close(table.lift, bins.mean() / df.y.mean())
    assert_close(table.captured, bins.sum().cumsum() / df.y.sum())


def test_gains_of_each_outcome_end_at_one(df):
    assert df.glm.ordinal("o ~ x").gains().groupby("outcome").captured.last().tolist() == [1] * 3


def test_negative_amounts_have_no_shares(df):
    table = df.glm.fit("x ~ z", "gaussian").gains()
    assert table[["lift", "captured"]].isna().all(axis=None)
    assert table.fitted.is_monotonic_decreasing


@pytest.mark.parametrize("call", ["gains", "calibration"])
def test_bins_of_a_fit_with_exposure_are_of_rates(df, call):
    fit = df.glm.poisson("k ~ g", exposure="cost")
    sums, table = df.groupby("g")[["k", "cost"]].sum(), getattr(fit, call)()
    assert_close(np.sort(table.observed), np.sort(sums.k / sums.cost))
    assert_close(table.fitted, table.observed)
    assert_close(np.sort(table.exposure), np.sort(sums.cost))


def test_the_log_of_an_exposure_is_that_exposure_and_none_is_no_loss(df):
    df = df.assign(t=df.t * (df.k > 0))
    offset, exposure = (
        df.glm.poisson("k ~ x + offset(log(t))"),
        df.glm.poisson("k ~ x", exposure="t"),
    )
    assert_same_table(offset.gains(df), exposure.gains())
    assert offset.metrics(df).n_dropped[0] == 0


def test_cross_check_is_per_unit_of_exposure_whatever_the_offset(df):
    fit = df.glm.poisson("k ~ x", exposure="cost", offset="off", weights="w")
    sums = df.assign(p=fit.predict())[["k", "p", "cost"]].mul(df.w, axis=0).groupby(df.g).sum()
    table = fit.cross_check("g")
    assert_close(table[["observed", "fitted"]], sums[["k", "p"]].div(sums.cost, axis=0))


@pytest.mark.parametrize("family", ["poisson", "gamma", "gaussian"])
def test_intervals_of_amounts_cover_the_true_means(family):
    rng = np.random.default_rng(1)
    x = rng.normal(size=40_000)
    mean = np.exp(x / 2)
    y = {
        "poisson": rng.poisson(rng.gamma(mean / 2, 2)),  # Three times the Poisson's variance.
        "gamma": rng.gamma(3, mean / 3),
        "gaussian": rng.normal(mean),
    }
    fit = pd.DataFrame({"x": x, "y": y[family]}).glm.fit("y ~ x", family, link="log")
    table = fit.calibration(bins=400)
    assert 0.92 < table.fitted.between(table.conf_low, table.conf_high).mean() < 0.98


def test_a_count_that_is_fitted_exactly_has_the_poissons_score_interval():
    rows = pd.DataFrame({"k": [10, 10, 40, 40], "g": list("aabb")})
    table = rows.glm.poisson("k ~ g").calibration()
    for end in (table.conf_low, table.conf_high):
        assert_close(2 * (table.observed - end) ** 2 / end, chi2.ppf(0.95, 1))


def test_a_bin_without_events_has_an_interval(df):
    table = df.assign(k=df.k * (df.x > 0)).glm.poisson("k ~ x").calibration().query("observed == 0")
    assert_close(table.conf_low, 0)
    assert (table.conf_high > 0.05).all()


@pytest.mark.parametrize("options", [{}, {"weights": "cost", "weight_type": "sampling"}])
def test_thresholds_hold_the_curve_and_the_counts(df, options):
    fit = df.glm.logit("y ~ g + h", **options)
    table, cells = fit.thresholds(cost_fp=2, cost_fn=5), ["tp", "fp", "fn", "tn"]
    assert_same_table(table.iloc[:, :4], fit.roc())
    assert table.columns[4:].tolist() == [*cells, "cost"]
    assert_close(table[cells], pd.concat(fit.metrics(threshold=t) for t in table.threshold)[cells])
    assert_close(table.cost, 2 * table.fp + 5 * table.fn)

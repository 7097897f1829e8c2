"""The negative binomial's theta: its global maximum, and its standard error."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, stat
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom

from pdlogit.estimators.theta import best_theta


def log_likelihood(y, mean, theta):
    return nbinom.logpmf(y, theta, theta / (theta + mean)).sum()


@pytest.mark.parametrize("large", [[20_000], [20_000, 20_400], [5_000, 5_100, 4_800]], ids=str)
def test_closely_fitted_large_counts_do_not_hide_the_highest_peak(large):
    small = np.random.default_rng(0).negative_binomial(1, 0.25, 300)
    df = pd.DataFrame({"y": [*small, *large], "big": [0] * 300 + [1] * len(large)})
    fit, means = df.glm.fit("y ~ big", "negative_binomial"), df.groupby("big").y.transform("mean")
    grid = np.logspace(-2, 7, 400)
    heights = [log_likelihood(df.y, means, theta) for theta in grid]
    assert stat(fit, "log_likelihood") >= max(heights)
    assert_close(stat(fit, "theta"), grid[np.argmax(heights)], rtol=0.05)


def test_the_peak_of_the_large_counts_wins_where_it_is_higher():
    df = pd.DataFrame({"y": [0, 0, 9, 1] + [20_000, 20_400] * 20, "big": [0] * 4 + [1] * 40})
    fit, means = df.glm.fit("y ~ big", "negative_binomial"), df.groupby("big").y.transform("mean")
    best = minimize_scalar(lambda t: -log_likelihood(df.y, means, np.exp(t)), bounds=(5, 15))
    assert_close(stat(fit, "theta"), np.exp(best.x), rtol=1e-3)


def test_error_comes_from_the_curvature_at_the_fitted_means(df):
    fit = df.glm.fit("burst ~ x + g", "negative_binomial")
    theta, h = stat(fit, "theta"), 1e-3
    heights = [log_likelihood(df.burst, fit.predict(), theta + step) for step in (-h, 0, h)]
    assert fit.glance().columns[-1] == "theta_std_error"
    assert_close(stat(fit, "theta_std_error"), h / np.sqrt(-np.diff(heights, 2)[0]), rtol=1e-5)


def test_error_counts_frequencies(df):
    copies = df.loc[df.index.repeat(df.w)].glm.fit("burst ~ x", "negative_binomial")
    counted = df.glm.fit("burst ~ x", "negative_binomial", weights="w", weight_type="frequency")
    assert_close(stat(counted, "theta_std_error"), stat(copies, "theta_std_error"))


@pytest.mark.parametrize(("response", "options"), [("trials", {}), ("burst", {"cov": "HC1"})])
def test_no_error_at_infinity_or_without_trust_in_the_likelihood(df, response, options):
    fit = df.glm.fit(f"{response} ~ z + h", "negative_binomial", **options)
    assert np.isnan(stat(fit, "theta_std_error"))


def test_best_theta_at_the_means_of_the_fit_is_its_own(df):
    result = df.glm.fit("burst ~ x + g", "negative_binomial")._results.first
    assert_close(best_theta(result.problem(""), result.estimate.coef), result.family.theta)

"""Maxima at the edge of the range that a link or a parameter allows."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, quietly, stat

from pdlogit import BoundaryWarning


@pytest.mark.parametrize(
    ("family", "link", "last", "expected"),
    [
        ("binomial", "log", 1, [np.log(0.25), np.log(4)]),
        ("binomial", "identity", 1, [0.25, 0.75]),
        ("binomial", "identity", 0, [0.25, -0.25]),
        ("poisson", "identity", 0, [0.25, -0.25]),
    ],
)
def test_pure_level_lies_on_the_boundary(family, link, last, expected):
    trials = pd.DataFrame({"g": ["a"] * 8 + ["b"] * 5, "y": [0, 0, 0, 1] * 2 + [last] * 5})
    with pytest.warns(BoundaryWarning):
        fit = trials.glm.fit("y ~ g", family, link=link)
    assert stat(fit, "boundary")
    assert not stat(fit, "separated")
    assert_close(fit.coef, expected)
    assert_close(fit.tidy()[["std_error", "p_value", "conf_low", "conf_high"]], np.nan)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_fitted_risks_stay_in_range(df, link):
    with pytest.warns(BoundaryWarning):
        risk = df.glm.fit("edge ~ z + x + g", link=link).predict()
    assert_close(risk.max(), 1)
    assert risk.between(0, 1).all()


def test_maximum_near_the_boundary_is_not_on_it():
    cells = pd.DataFrame({"g": ["a", "b"], "wins": [50, 99_999], "losses": [50, 1]})
    fit = cells.glm.fit("cbind(wins, losses) ~ g", link="log")
    assert not stat(fit, "boundary")
    assert_close(fit.predict(), [0.5, 0.99999], rtol=1e-9)


def test_theta_is_infinite_without_overdispersion(df):
    with quietly():
        fit = df.glm.fit("trials ~ z + h", "negative_binomial")
    poisson = df.glm.poisson("trials ~ z + h")
    assert stat(fit, "theta") == np.inf
    assert_same_fit(fit, poisson)
    assert_close(stat(fit, "log_likelihood"), stat(poisson, "log_likelihood"))


def test_log_binomial_on_the_boundary_points_to_a_fit_that_has_errors(df):
    with pytest.warns(BoundaryWarning, match="family='poisson' and cov='HC1'"):
        df.glm.fit("edge ~ z + x + g", link="log")
    assert df.glm.fit("edge ~ z + x + g", family="poisson", cov="HC1").tidy().std_error.gt(0).all()

"""Likelihoods on which Newton's method can stop too soon, or not at all."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, quietly, stat

from pdlogit import ConvergenceError
from pdlogit.runtime import thresholds


def drawn(size, family, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    y = {
        "binomial": rng.logistic(size=size) < -x,
        "poisson": rng.poisson(np.exp(-x)),
        "gamma": rng.gamma(2, np.exp(x) / 2),
    }
    return pd.DataFrame({"x": x, "y": y[family] * 1.0, "g": rng.choice(list("abc"), size)})


def assert_at_maximum(df, residual):
    """The score equations of `y ~ x`, for a link whose score is this residual."""
    terms = np.array([residual, residual * df.x])
    assert (abs(terms.sum(axis=1)) < 1e-6 * abs(terms).sum(axis=1)).all()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("code", [9_999_999, 1e20])
def test_outlier_that_agrees_with_the_slope_changes_nothing(family, code):
    df = drawn(200, family)
    spoilt = pd.concat([df, pd.DataFrame({"x": [code], "y": [0.0]})])
    assert_close(spoilt.glm.fit("y ~ x", family).coef, df.glm.fit("y ~ x", family).coef)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("size", [20_000, 50_000])
def test_outlier_that_a_sample_or_a_cheap_step_would_miss(family, size):
    df = drawn(size, family)
    df.loc[101, ["x", "y"]] = -99_999, 0
    fit = df.glm.fit("y ~ x", family)
    assert_at_maximum(df, df.y - fit.predict())


def test_gamma_outlier_whose_squared_mean_overflows():
    df = drawn(5000, "gamma")
    df.loc[101, "x"] = 700
    fit = df.glm.fit("y ~ x", "gamma", link="log")
    assert_at_maximum(df, df.y / fit.predict() - 1)


@pytest.mark.parametrize("seed", range(30))
def test_every_link_finds_the_same_separation(seed):
    df = drawn(40, "binomial", seed).assign(x=lambda d: d.x.round())
    with quietly():
        logit, cloglog = (df.glm.fit("y ~ g * x", link=link).coef for link in ("logit", "cloglog"))
    assert_close(*(coef.mask(np.isfinite(coef), 0) for coef in (cloglog, logit)))


@pytest.mark.parametrize(("right", "shift"), [("x * g", 1.7e8), ("(x + I(x^2)) * g", 2000)])
def test_pure_level_in_an_interaction_far_from_zero(right, shift):
    df = drawn(400, "binomial").assign(y=lambda d: d.y * (d.g != "a"))
    with quietly():
        far, near = (frame.glm.logit(f"y ~ {right}") for frame in (df.assign(x=df.x + shift), df))
    assert_close(stat(far, "deviance"), stat(near, "deviance"))


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_level_of_zeros_on_the_boundary(family, link):
    df = drawn(60, "poisson").assign(y=lambda d: d.y * (d.g != "a"))
    with quietly():
        fit = df.glm.fit("y ~ g", family, link=link)
    assert stat(fit, "boundary")
    assert_close(fit.predict(), df.groupby("g").y.transform("mean"))
    assert_close(fit.coef["Intercept"], 0, atol=1e-7)


def test_mean_that_the_link_cannot_give_is_no_estimate():
    df = drawn(200, "gamma")
    df.loc[df.g == "a", "y"] = df.x - 0.5
    with pytest.raises(ConvergenceError, match="link"):
        df.glm.fit("y ~ g", "gaussian", link="log")


def test_pure_levels_of_a_large_nested_factor():
    rng, level = np.random.default_rng(0), np.arange(3000) % 100
    df = pd.DataFrame({"g": level, "region": level // 50, "y": rng.random(3000) < 0.5})
    with quietly():
        coef = df.assign(y=df.y & (df.g < 98)).glm.logit("y ~ C(region) + C(g)").coef
    lost = coef[~np.isfinite(coef)]
    assert lost.index.tolist() == ["C(region)[T.1]", "C(g)[T.98]", "C(g)[T.99]"]
    assert_close(lost, [np.nan, -np.inf, -np.inf])


@pytest.mark.parametrize("size", [5_000, 120_000])
def test_number_that_separates_beside_a_large_factor(size):
    df = drawn(size, "binomial").assign(g=np.arange(size) % 300, y=lambda d: d.x > 0.5)
    with quietly():
        fit = df.glm.logit("y ~ x + C(g)")
    assert fit.coef[["Intercept", "x"]].tolist() == [-np.inf, np.inf]
    assert fit.coef[2:].isna().all()
    assert_close(fit.predict(), df.y)


@pytest.mark.parametrize("method", ["mle", "firth"])
def test_shortcuts_for_many_rows_change_nothing(method, monkeypatch):
    x = np.random.default_rng(1).normal(size=(3, 100_000))
    df = pd.DataFrame(dict(zip("abc", x))).assign(y=drawn(100_000, "binomial").y)
    quick = df.glm.logit("y ~ a + b + c", method=method).tidy()
    monkeypatch.setattr(thresholds, "PILOT_FROM", np.inf)
    plain = df.glm.logit("y ~ a + I(b) + I(1 * c)", method=method).tidy()
    assert_close(quick.iloc[:, 1:3], plain.iloc[:, 1:3], rtol=1e-8, atol=1e-12)

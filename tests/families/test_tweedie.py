"""Amounts with exact zeros."""

import numpy as np
import pytest
from helpers import assert_close, estimates, mentions, recorded, stat

import pdlogit
from pdlogit import GlmError, SeparationWarning


@pytest.fixture
def df(df):
    return df.assign(claim=df.cost * df.scarce)


@pytest.mark.parametrize(("power", "expected"), recorded("designs")["tweedie"].items())
def test_matches_statmod(df, power, expected):
    fit = df.glm.fit("claim ~ x + z + g", "tweedie", power=float(power), weights="w")
    assert_close(estimates(fit), expected["estimates"])
    assert_close([stat(fit, "null_deviance"), stat(fit, "deviance")], expected["deviances"])


@pytest.mark.parametrize("power", [1.01, 1.5, 1.99])
def test_a_level_of_zeros_takes_its_limit(df, power):
    df = df.assign(claim=df.claim * (df.g != "c"))
    with pytest.warns(SeparationWarning):
        fit = df.glm.fit("claim ~ x + g", "tweedie", power=power)
    rest = df[df.g != "c"].glm.fit("claim ~ x + g", "tweedie", power=power)
    assert_close(fit.coef, [*rest.coef, -np.inf])
    assert_close(stat(fit, "deviance"), stat(rest, "deviance"))


def test_draws_have_the_fitted_mean_and_variance(df):
    fit = df.glm.fit("claim ~ z", "tweedie")
    draws, mean = fit.simulate(400, seed=0), fit.predict()
    variance = stat(fit, "dispersion") * mean**1.5
    assert_close(draws.to_numpy().mean(), mean.mean(), rtol=0.02)
    assert_close((draws.var(axis=1) / variance).mean(), 1, rtol=0.05)
    assert (draws == 0).to_numpy().any()


def test_power_is_saved_and_checked(df, tmp_path):
    fit = df.glm.fit("claim ~ x", "tweedie", power=1.3)
    fit.save(tmp_path / "fit.json")
    assert_close(pdlogit.load(tmp_path / "fit.json").metrics(df), fit.metrics())
    with pytest.raises(GlmError, match="not nested"):
        pdlogit.lr_test(fit, df.glm.fit("claim ~ x + z", "tweedie"))
    with pytest.raises(GlmError, match=mentions("power=2", "gamma")):
        df.glm.fit("claim ~ x", "tweedie", power=2)
    with pytest.raises(GlmError, match=mentions("power", "tweedie")):
        df.glm.poisson("k ~ x", power=1.5)

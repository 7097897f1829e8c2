"""Weights and responses where the dispersion is fixed."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, fit_family, stat

from pdlogit import GlmError

FIXED = ["binomial", "poisson", "negative_binomial", "multinomial", "ordinal"]


@pytest.mark.parametrize("family", FIXED)
def test_survey_weights_do_not_pass_for_counts(df, family):
    with pytest.raises(GlmError, match="weight_type='sampling'"):
        fit_family(df.assign(w=df.t * 1000 / 7), family, weights="w")


def test_a_rate_with_its_exposure_as_weights(df):
    rate, count = (
        df.assign(rate=df.k / df.t).glm.poisson("rate ~ x", weights="t"),
        df.glm.poisson("k ~ x", exposure="t"),
    )
    assert_same_fit(rate, count)
    assert_close(rate.glance()[["deviance", "aic"]], count.glance()[["deviance", "aic"]])


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_whole_weights_on_outcomes_are_observations(df, family):
    fits = fit_family(df, family, weights="w"), fit_family(df.loc[df.index.repeat(df.w)], family)
    assert_close(*(fit.glance()[["nobs", "df_residual", "bic"]] for fit in fits))


def test_amounts_need_robust_errors(df):
    fit = df.glm.poisson("cost ~ x", cluster="site")
    assert_same_fit(fit, df.glm.fit("cost ~ x", "quasipoisson", cluster="site"))
    assert np.isnan(stat(fit, "aic"))
    for family, options in (("poisson", {}), ("negative_binomial", {"cov": "HC1"})):
        with pytest.raises(GlmError, match="whole number"):
            df.glm.fit("cost ~ x", family, **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("k ~ x", {"exposure": "t"}),
        ("k ~ x + offset(log(t))", {}),
        ("k ~ x", {"exposure": "t", "by": "h"}),
    ],
)
def test_no_exposure_and_no_events_counts_for_nothing(df, formula, options):
    padded = pd.concat([df, df.head(3).assign(t=0.0, k=0)], ignore_index=True)
    fit, plain = (frame.glm.poisson(formula, **options) for frame in (padded, df))
    assert_same_fit(fit, plain)
    assert_close(*(f.glance()[["nobs", "n_dropped", "aic"]] for f in (fit, plain)))
    assert_close(fit.predict(padded).tail(3), 0)
    with pytest.raises(GlmError, match="t is 0"):
        padded.assign(k=padded.k + 1).glm.poisson(formula, exposure=options.get("exposure"))

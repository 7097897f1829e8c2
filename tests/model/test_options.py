"""Weights, and options that are wrong or do not apply."""

import numpy as np
import pytest
from helpers import assert_close, assert_same_fit, assert_same_table, fit_family, mentions

import pdlogit
from pdlogit import GlmError


def test_errors_and_warnings_have_one_root_each():
    assert issubclass(GlmError, ValueError)
    assert issubclass(pdlogit.ConvergenceError, GlmError)
    for kind in ["Separation", "Alias", "Label", "Boundary"]:
        assert issubclass(getattr(pdlogit, f"{kind}Warning"), pdlogit.GlmWarning)


def test_probit_is_the_binomial_family_with_that_link(df):
    assert_same_fit(df.glm.probit("y ~ x"), df.glm.fit("y ~ x", link="probit"))


def test_rows_of_zero_weight_count_for_nothing(df, family):
    df["w"] -= 1
    fit, without = (fit_family(rows, family, weights="w") for rows in (df, df[df.w > 0]))
    assert_same_fit(fit, without)
    assert_same_table(*(each.glance().drop(columns="n_dropped") for each in (fit, without)))


def test_sampling_weights_have_robust_errors_and_no_likelihood(df):
    fit = df.glm.poisson("k ~ x", weights="t", weight_type="sampling")
    assert_same_fit(fit, df.glm.poisson("k ~ x", weights="t", cov="HC1"))
    assert_close(fit.glance()[["log_likelihood", "aic", "bic"]], np.nan)


@pytest.mark.parametrize(
    ("formula", "options", "parts"),
    [
        ("y ~ x", {"family": "binomal"}, ["binomal", "binomial"]),
        ("k ~ x", {"family": "poisson", "link": "probit"}, ["probit", "sqrt"]),
        ("y ~ x", {"method": "ridge"}, ["ridge"]),
        ("y ~ x", {"method": "firth", "link": "probit"}, ["firth"]),
        ("cost ~ x", {"method": "firth", "family": "gamma"}, ["firth"]),
        ("y ~ x", {"event": "zinc"}, ["zinc"]),
        ("k ~ x", {"family": "poisson", "event": 1}, ["event"]),
        ("y ~ x", {"baseline": 0}, ["baseline"]),
        ("o ~ x", {"family": "multinomial", "baseline": "zinc"}, ["zinc"]),
        ("y ~ x", {"weights": "trails"}, ["trails", "trials"]),
        ("y ~ x", {"weights": "off"}, ["off", "negative"]),
        ("y ~ x", {"weights": "t"}, ["sampling", "quasibinomial"]),
        ("y ~ x", {"weights": "w", "weight_type": "analytic"}, ["analytic"]),
        ("y ~ x", {"weight_type": "frequency"}, ["weights"]),
        ("k ~ x", {"family": "poisson", "exposure": "scarce"}, ["scarce"]),
        ("y ~ x", {"cov": "HC9"}, ["HC9"]),
        ("y ~ x", {"cov": "HC3", "cluster": "site"}, ["cov", "cluster"]),
        ("y ~ x", {"cluster": ["site", "wave", "g"]}, ["cluster"]),
        ("y ~ x", {"cluster": "planet"}, ["planet"]),
        ("cbind(wins, -losses) ~ x", {}, ["losses"]),
        ("cbind(wins, losses) ~ x", {"family": "poisson"}, ["cbind"]),
    ],
)
def test_fit_refuses(df, formula, options, parts):
    with pytest.raises(GlmError, match=mentions(*parts)):
        df.assign(planet="Earth").glm.fit(formula, **options)


@pytest.mark.parametrize(
    ("family", "method", "options", "named"),
    [
        ("binomial", "tidy", {"conf_level": 95}, "conf_level"),
        ("binomial", "tidy", {"conf_method": "bootstrap"}, "bootstrap"),
        ("binomial", "tidy", {"baseline": 1}, "baseline"),
        ("binomial", "predict", {"type": "odds"}, "odds"),
        ("binomial", "predict", {"unseen": "skip"}, "skip"),
        ("binomial", "residuals", {"type": "partial"}, "partial"),
        ("binomial", "calibration", {"bins": 0}, "bins"),
        ("binomial", "marginal_effects", {"at": {"zinc": 1}}, "zinc"),
        ("binomial", "marginal_effects", {"scale": "odds"}, "odds"),
        ("poisson", "odds_ratios", {}, "logit"),
        ("poisson", "predict", {"type": "class"}, "class"),
        ("gamma", "confusion", {}, "gamma"),
        ("multinomial", "confusion", {"threshold": 0.3}, "threshold"),
    ],
)
def test_method_refuses(df, family, method, options, named):
    call = getattr(fit_family(df, family), method)
    with pytest.raises(GlmError, match=named):
        call(**options)


@pytest.mark.parametrize(
    "call",
    [
        lambda df: df.glm.fit("y ~ x", "binomial", "probit"),
        lambda df: df.glm.poisson("k ~ x", clusters="site"),
        lambda df: df.glm.logit("y ~ x").tidy(level=0.9),
        lambda df: df.glm.logit("y ~ x", by="h").tidy(level=0.9),
        lambda df: df.glm.table("g", margin=True),
    ],
)
def test_unknown_or_positional_option_is_a_type_error(df, call):
    with pytest.raises(TypeError):
        call(df)

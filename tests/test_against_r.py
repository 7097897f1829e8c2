"""pdlogit gives the values that reference/record.R recorded from R."""

import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from helpers import REFERENCE, assert_close, quietly, sample
from paths import PATHS, forced
from scipy.stats import chi2

import pdlogit

CASES = json.loads((REFERENCE / "expected.json").read_text())
NEW_ROWS = pd.read_csv(REFERENCE / "new_rows.csv")

TEST = ["statistic", "df", "p_value"]
TERM_TEST = ["df", "residual_deviance", "statistic", "p_value"]
INTERVAL = ["conf_low", "conf_high"]
ESTIMATE = ["estimate", "std_error"]


def glance(*columns):
    return lambda fit: fit.glance()[list(columns)].iloc[0]


def effect(term, **options):
    def result(fit):
        table = fit.marginal_effects(**options)
        return table.loc[table.term == term, ESTIMATE]

    return result


def goodness(test):
    def result(fit):
        with quietly():  # Small counts leave a statistic without its p-value.
            table = fit.goodness_of_fit()
        table = table.fillna({"p_value": pd.Series(chi2.sf(table.statistic, table.df))})
        return table.loc[table.test.str.contains(test, case=False), TEST].squeeze()

    return result


def residuals(fit):
    kinds = ["deviance", "pearson", "response", "working"]
    return np.column_stack([fit.residuals(type=kind).head(6) for kind in kinds])


def contrasts_of_g(fit):
    table = fit.contrasts("g")[[*ESTIMATE, "p_value"]]
    return table.abs().sort_values("estimate")


def lr_against_x(fit):
    family = fit.glance().family.item()
    small = sample().glm.fit({"binomial": "y ~ x", "poisson": "k ~ x"}[family], family)
    return pdlogit.lr_test(small, fit)[TEST].iloc[0]


RESULTS = {
    "tidy": lambda fit: fit.tidy()[[*ESTIMATE, "statistic", "p_value", *INTERVAL]],
    "coefficients": lambda fit: fit.coef,
    "vcov": lambda fit: fit.vcov,
    "deviances": glance(
        "nobs", "rank", "df_null", "df_residual", "null_deviance", "deviance", "dispersion"
    ),
    "likelihood": glance("log_likelihood", "aic", "bic"),
    "deviance_and_aic": glance("deviance", "aic"),
    "theta": glance("theta"),
    "null_test": glance(*TEST),
    "r_squared": glance("r_squared", "adj_r_squared", "sigma"),
    "new_rows": lambda fit: fit.predict(NEW_ROWS, type="link"),
    "probabilities": lambda fit: fit.predict(NEW_ROWS),
    "residuals": residuals,
    "influence": lambda fit: fit.augment()[["leverage", "cooks_distance", "std_residual"]].head(6),
    "interval": lambda fit: fit.predict_interval(sample().head(4))[ESTIMATE + INTERVAL],
    "anova": lambda fit: fit.anova()[TERM_TEST],
    "drop1": lambda fit: fit.drop1()[TERM_TEST],
    "profile": lambda fit: fit.tidy(conf_method="profile")[[*INTERVAL, "p_value"]],
    "wald_single": lambda fit: fit.wald("x - 2 * z = 1")[TEST].iloc[0],
    "wald_joint": lambda fit: fit.wald(["g[T.b] = g[T.c]", "x = 0.5"])[TEST].iloc[0],
    "lr_against_x": lr_against_x,
    "vif": lambda fit: fit.vif()[["df", "gvif"]],
    "effect_of_x": effect("x"),
    "effect_of_g": effect("g"),
    "ratio_of_g": effect("g", scale="ratio"),
    "effect_at_mean": effect("x", at="mean"),
    "effect_at_values": effect("x", at={"x": 1, "z": 2}),
    "contrasts_of_g": contrasts_of_g,
    "pearson": goodness("pearson"),
    "deviance": goodness("deviance"),
    "hosmer": goodness("hosmer"),
    "brant": goodness("brant"),
    "scores": lambda fit: fit.metrics()[["auc", "ks", "log_loss", "brier"]].iloc[0],
}


@pytest.mark.parametrize("path", ["as tuned", *PATHS])
@pytest.mark.parametrize("name", CASES)
def test_matches_r(name, path):
    case = CASES[name]
    with forced(PATHS.get(path, {})):
        with pytest.warns(getattr(pdlogit, case["warning"])) if case["warning"] else nullcontext():
            fit = sample().glm.fit(case["formula"], **case["options"])
        for result, expected in case["expected"].items():
            # R differentiates marginal effects numerically, which costs it a digit.
            rtol = 1e-5 if result.startswith(("effect", "ratio")) else 1e-6
            try:
                assert_close(RESULTS[result](fit), expected, rtol=rtol)
            except AssertionError as error:
                error.add_note(f"The result is {result!r}.")
                raise

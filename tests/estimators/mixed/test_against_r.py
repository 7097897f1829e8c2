"""Random effects beside glmmTMB and lme4, as reference/mixed.R recorded them."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, recorded, stat

from pdlogit.estimators.mixed import border, chunks, laplace, quadrature, runs

R = recorded("mixed")
ROWS = pd.DataFrame(R["rows"])
CASES = {f"{c['formula']} {c['link']} {c['family']} {c['quadrature']}": c for c in R["cases"]}
PATHS = {
    "whole": [],
    "chunks": [(chunks, "CHUNK_ROWS", 100), (quadrature, "_NODE_CELLS", 1)],
    "slabs": [(border, "_LINK_COST", 10**9), (border, "_SLAB_CELLS", 40)],
    "strips": [(border, "_LINK_COST", 10**9), (border, "_STRIP", 3)],
    "links": [(border, "_LINK_COST", 0), (laplace, "_THREADED_ROWS", 0)],
    "links afresh": [
        (border, "_LINK_COST", 0),
        (border, "_KEPT_LINKS", 0),
        (border, "_SLAB_CELLS", 500),
    ],
    "short runs": [(runs, "_MANY", 0), (runs, "_SHORT", 10**6)],
}


def check(case):
    fit = ROWS.glm.fit(
        case["formula"], case["family"], link=case["link"], quadrature=case["quadrature"]
    )
    assert_close(stat(fit, "log_likelihood"), case["log_likelihood"], 1e-8)
    assert_close(stat(fit, "aic"), case["aic"], 1e-8)
    for column in ("estimate", "std_error"):
        assert_close(fit.tidy()[column], case[column], 2e-4, 1e-5)
    assert_close(np.sort(fit.variance_components().std_dev), case["std_dev"], 2e-4)
    if "predicted" in case:
        rows = fit.predict_interval().head(8)
        assert_close(rows.estimate, case["predicted"], 2e-4)
        assert_close(rows.std_error, case["predicted_error"], 2e-4)


@pytest.mark.parametrize("name", CASES)
def test_estimates_errors_and_predictions(name):
    check(CASES[name])


@pytest.mark.parametrize("path", list(PATHS)[1:])
@pytest.mark.parametrize("case", [3, 5, 6, 9, 12])
def test_every_path_gives_them(path, case, monkeypatch):
    for setting in PATHS[path]:
        monkeypatch.setattr(*setting)
    check(R["cases"][case])


def test_the_default_is_the_integral_itself():
    fit, case = ROWS.glm.logit("y ~ x + f + (1 | a)"), R["cases"][-1]
    assert_close(stat(fit, "log_likelihood"), case["log_likelihood"], 0, 2e-5)
    assert_close(fit.coef, case["estimate"], 1e-4)
    assert "adaptive quadrature" in repr(fit)


def test_effects_and_their_variances():
    fit = ROWS.glm.fit("cbind(s, m - s) ~ x + (1 + x | a) + (1 | b)", "binomial")
    effects, components = fit.group_effects(), fit.variance_components()
    assert effects.level.tolist() == [*range(1, 25), *range(1, 25), *range(1, 9)]
    assert effects.term.tolist() == ["Intercept"] * 24 + ["x"] * 24 + ["Intercept"] * 8
    for column, values in R["effects"].items():
        assert_close(effects[column], values, 1e-4, 1e-5)
    assert components.group.tolist() == ["a", "a", "b"]
    assert_close(components[["std_dev", "conf_low", "conf_high"]], R["components"]["table"], 2e-4)
    assert_close(components.correlation, [np.nan, R["components"]["correlation"], np.nan], 1e-3)


@pytest.mark.parametrize("weight_type", ["precision", "frequency"])
def test_weights_and_theta(weight_type):
    fit = ROWS.glm.fit(
        "k ~ x + (1 | a)", "negative_binomial", weights="w", weight_type=weight_type, quadrature=1
    )
    assert_close(fit.coef, R["weighted"]["estimate"], 1e-4)
    for name in ("log_likelihood", "theta", "theta_std_error"):
        assert_close(stat(fit, name), R["weighted"][name], 1e-4)


def test_drop1_estimates_the_variance_afresh():
    table = ROWS.glm.logit("y ~ x + f + (1 | a)", quadrature=1).drop1()
    assert_close(table.statistic, R["drop1"], 1e-5)
    assert table.df.tolist() == [1, 2]

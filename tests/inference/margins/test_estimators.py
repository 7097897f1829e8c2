"""Every way of estimating reaches margins through the one mechanism."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table

from pdlogit import GlmError
from pdlogit.inference.margins import averages
from pdlogit.results.averaging import averaging_of

ESTIMATE = ["estimate", "std_error"]


@pytest.fixture(scope="module")
def grouped():
    rng, size = np.random.default_rng(1), 1200
    site, x, g = rng.integers(40, size=size), rng.normal(size=size), rng.integers(5, size=size)
    eta = 0.5 * x + 0.2 * g - 0.5 + rng.normal(size=40)[site] + 0.7 * rng.normal(size=40)[site] * x
    responses = {"y": eta + rng.logistic(size=size) > 0, "k": rng.poisson(np.exp(eta / 2))}
    return pd.DataFrame({"site": site, "x": x, "g": g, "half": site % 2} | responses)


@pytest.fixture(scope="module")
def mixed(grouped):
    return grouped.glm.logit("y ~ x + C(g) + (1 + x | site)")


@pytest.mark.parametrize("formula", ["y ~ C(g) + x", "g ~ C(half) + x"])
def test_a_penalised_fit_has_margins_without_errors(grouped, formula):
    name, family = ("g", "binomial") if formula[0] == "y" else ("half", "multinomial")
    fit = grouped.glm.fit(formula, family, penalty="ridge", strength=0.05)
    low, high = (fit.predict(grouped.assign(**{name: level})).mean() for level in (0, 1))
    effects = fit.marginal_effects()
    assert_close(effects.estimate[effects.contrast == "1 - 0"], np.atleast_1d(high - low))
    up, down = (fit.predict(grouped.assign(x=grouped.x + h)).mean() for h in (1e-5, -1e-5))
    assert_close(effects.estimate[effects.term == "x"], np.atleast_1d(up - down) / 2e-5)
    for table in (effects, fit.margins(name), fit.contrasts(name)):
        assert table.estimate.notna().all() and table.std_error.isna().all()


def test_a_survey_averages_over_its_subset(grouped):
    rows = grouped.assign(w=1 + grouped.g, adult=grouped.x > 0)
    fit = rows.glm.logit(
        "y ~ x", weights="w", weight_type="sampling", cluster="site", subset="adult"
    )
    margin, inside = fit.margins().iloc[0], rows[rows.adult]
    assert_close(margin.estimate, np.average(inside.y, weights=inside.w))
    assert_same_table(fit.margins(data=inside), fit.margins())


def test_a_conditional_logit_has_contrasts_and_no_margins(grouped):
    fit = grouped.glm.logit("y ~ C(g) + x", conditional_on="site")
    assert_close(fit.contrasts("g")[ESTIMATE][:4], fit.tidy()[ESTIMATE][:4])
    for call in (fit.margins, fit.marginal_effects):
        with pytest.raises(GlmError, match="contrasts"):
            call()


def test_a_random_grouping_cannot_be_set(mixed):
    with pytest.raises(GlmError, match="group_effects"):
        mixed.margins("site")


def test_random_effects_give_the_lognormal_mean(grouped):
    fit = grouped.glm.poisson("k ~ x + (1 | site)")
    (a, b), sd = fit.coef, fit.variance_components().std_dev[0]
    mean = np.exp(a + b * grouped.x + sd**2 / 2).mean()
    assert_close(fit.margins().estimate, [mean], rtol=1e-9)
    assert_close(fit.marginal_effects().estimate, [b * mean], rtol=1e-9)
    assert_same_table(fit.margins(data=grouped[["x"]]), fit.margins())


def test_random_slopes_are_averaged_over(grouped, mixed):
    strangers = grouped.assign(site=-1)
    expected = [mixed.predict(strangers.assign(g=g), unseen="average").mean() for g in range(5)]
    assert_close(mixed.margins("g").estimate, expected)
    up, down = (mixed.marginal_effects("x", change={"x": h})[ESTIMATE] for h in (1e-5, -1e-5))
    slope = mixed.marginal_effects("x")
    assert_close(slope.estimate, (up.estimate - down.estimate) / 2e-5)
    assert_close(slope.std_error, (up.std_error + down.std_error) / 2e-5)


@pytest.mark.parametrize("call", ["margins", "marginal_effects"])
def test_the_jacobian_covers_the_variances(mixed, call, monkeypatch):
    jacobians, std_errors = [], averages.Averages.std_errors
    monkeypatch.setattr(
        averages.Averages,
        "std_errors",
        lambda self, estimand: jacobians.append(estimand.jacobian) or std_errors(self, estimand),
    )

    def estimates(parameter, step):
        def moved(estimate):
            random = (averaging := averaging_of(estimate)).random
            covariance = random.covariance + step * random.derivatives[parameter]
            return replace(averaging, random=random._replace(covariance=covariance))

        monkeypatch.setattr(averages, "averaging_of", moved)
        return getattr(mixed, call)("g", "x", by="half").estimate

    for parameter in range(-3, 0):
        change = (estimates(parameter, 1e-5) - estimates(parameter, -1e-5)) / 2e-5
        assert_close(jacobians[-1][:, parameter], change, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("call", ["margins", "marginal_effects"])
def test_by_cannot_name_the_groups_whose_effects_are_averaged_over(call):
    visits = pd.DataFrame({"clinic": [*"aabbccddee"], "n": [0, 1, 4, 6, 2, 2, 9, 7, 1, 3]})
    fit = visits.assign(x=range(10)).glm.poisson("n ~ x + (1 | clinic)")
    with pytest.raises(GlmError, match="by cannot name 'clinic'"):
        getattr(fit, call)(by="clinic")

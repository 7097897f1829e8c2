"""Marginal effects, comparisons and simulated responses."""

import numpy as np
import pytest
from helpers import RESPONSES, assert_close, assert_same_table, estimates, fit_family

import pdlogit


def test_marginal_effects_equal_changes_in_the_predictions(df, family):
    fit = fit_family(df, family, "h * x + log(z) + I(z^2)")

    def average(**values):
        return np.atleast_1d(fit.predict(df.assign(**values)).mean())

    table = fit.marginal_effects()
    assert set(table.term) == {"h", "x", "z"}
    assert_close(table.estimate[table.term == "h"], average(h="v") - average(h="u"))
    for name in ["x", "z"]:
        rise = average(**{name: df[name] + 1e-5}) - average(**{name: df[name] - 1e-5})
        assert_close(table.estimate[table.term == name], rise / 2e-5)


def test_marginal_effects_of_a_linear_model_are_its_coefficients(df):
    fit = df.glm.lpm("y ~ x + C(w)")
    table = fit.marginal_effects()
    assert table.term.tolist() == ["x", "w", "w", "w"]
    assert_close(table[["estimate", "std_error"]], estimates(fit)[1:])


@pytest.mark.parametrize(
    "method", ["marginal_effects", "metrics", "roc", "calibration", "goodness_of_fit", "vif"]
)
def test_frequency_weights_count_as_rows(df, method):
    weighted = df.glm.logit("y ~ x + g", weights="w", weight_type="frequency")
    repeated = df.loc[df.index.repeat(df.w)].glm.logit("y ~ x + g")
    assert_same_table(getattr(weighted, method)(), getattr(repeated, method)())


def test_compare_has_a_row_per_term(df):
    lpm, logit = df.glm.lpm("y ~ x"), df.glm.logit("y ~ x + z")
    table = pdlogit.compare(lpm=lpm, logit=logit)
    assert table.term.tolist() == ["Intercept", "x", "z"]
    assert_close(table.filter(like="lpm"), estimates(lpm).reindex(range(3)))
    assert_close(table.filter(like="logit"), estimates(logit))


@pytest.mark.parametrize("family", [name for name in RESPONSES if not name.startswith("quasi")])
def test_simulated_responses_follow_the_fit_and_the_seed(df, family):
    fit = fit_family(df, family)
    draws = fit.simulate(n=50, seed=1)
    assert draws.shape == (200, 50)
    assert draws.equals(fit.simulate(n=50, seed=1))
    assert not draws.equals(fit.simulate(n=50, seed=2))
    if RESPONSES[family] == "o":
        errors = (draws.to_numpy() == "high") - fit.predict()[["high"]].to_numpy()
    else:
        errors = draws.to_numpy(float) - fit.predict().to_numpy()[:, None]
    for trend in [errors, errors * df[["x"]].to_numpy()]:
        assert abs(trend.mean()) < 4 * trend.std() / np.sqrt(trend.size)

"""What a separated fit reports, and how it scores rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import RESPONSES, assert_close, estimates, fit_family, mentions, stat
from scipy.optimize import minimize_scalar
from scipy.stats import chi2

from pdlogit import AliasWarning, SeparationWarning
from pdlogit.families.links import LINKS


@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("binomial", "logit"),
        ("binomial", "probit"),
        ("binomial", "cloglog"),
        ("binomial", "log"),
        ("poisson", "log"),
        ("negative_binomial", "log"),
    ],
)
@pytest.mark.parametrize(
    ("pure", "expected"),
    [("c", {"g[T.c]": -np.inf}), ("a", {"Intercept": -np.inf, "g[T.b]": np.inf, "g[T.c]": np.inf})],
)
def test_pure_level_leaves_the_fit_of_the_other_rows(df, family, link, pure, expected):
    df.loc[df.g == pure, RESPONSES[family]] = 0
    with pytest.warns(SeparationWarning, match=mentions(*expected)):
        fit = fit_family(df, family, "g + t", link=link)
    rest = fit_family(df[df.g != pure], family, "g + t", link=link)
    assert fit.coef[~np.isfinite(fit.coef)].to_dict() == expected
    assert_close(estimates(fit).tail(1), estimates(rest).tail(1))
    assert_close(stat(fit, "deviance"), stat(rest, "deviance"))
    new = df.assign(t=df.t[::-1].to_numpy())
    assert_close(fit.predict(new), rest.predict(new, unseen="missing").fillna(0))


@pytest.mark.parametrize(
    ("family", "link", "offered"),
    [("binomial", "logit", True), ("poisson", "log", True), ("binomial", "probit", False)],
)
def test_warning_offers_firth_where_it_exists(df, family, link, offered):
    df.loc[df.g == "c", RESPONSES[family]] = 0
    with pytest.warns(SeparationWarning) as caught:
        fit_family(df, family, link=link)
    assert len(caught) == 1
    assert "penalty=" in str(caught[0].message)
    assert ("firth" in str(caught[0].message)) == offered


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6)])
def test_new_rows_are_split_at_the_widest_margin(unit, shift):
    doses = pd.DataFrame(
        {"x": np.array([1, 2, 3, 7, 8, 20]) * unit + shift, "y": [0] * 3 + [1] * 3}
    )
    with pytest.warns(SeparationWarning):
        fit = doses.glm.logit("y ~ x")
    new = pd.DataFrame({"x": np.array([-50, 4.9, 5.1, 50]) * unit + shift})
    assert fit.predict(new).tolist() == [0, 0, 1, 1]
    assert fit.predict(new, type="link").tolist() == [-np.inf, -np.inf, np.inf, np.inf]
    assert_close(fit.glance()[["deviance", "pseudo_r_squared"]], [[0, 1]])


def test_ties_on_the_dividing_line_keep_their_share():
    doses = pd.DataFrame({"x": [1, 2, 3, 3, 3, 3, 4, 5], "y": [0, 0, 0, 1, 1, 1, 1, 1]})
    with pytest.warns(SeparationWarning):
        fit = doses.glm.logit("y ~ x")
    assert_close(fit.predict(pd.DataFrame({"x": [2.9, 3, 3.1]})), [0, 0.75, 1])


def test_separation_by_a_combination_of_columns(df):
    df["y"] = df.x - df.z + 3 > 0
    with pytest.warns(SeparationWarning):
        fit = df.glm.logit("y ~ x + z")
    assert fit.coef.tolist() == [np.inf, np.inf, -np.inf]
    assert_close(fit.predict(df), df.y)


@pytest.mark.parametrize("overlap", [1, 1e-2, 1e-4])
def test_the_slightest_overlap_is_not_separation(overlap):
    x = np.r_[np.linspace(-100, -2, 50), overlap, -overlap, np.linspace(2, 100, 50)]
    y = np.arange(102) > 50
    fit = pd.DataFrame({"x": x, "y": y}).glm.logit("y ~ x")
    assert not stat(fit, "separated")
    assert np.isfinite(estimates(fit)).all(axis=None)
    assert_close(x @ (y - fit.predict()) / overlap, 0, atol=1e-6)


def test_far_outlier_on_the_right_side_changes_nothing(df):
    outlier = pd.concat([df, df.head(1).assign(x=1e6, y=1)]).glm.logit("y ~ x")
    assert_close(estimates(outlier), estimates(df.glm.logit("y ~ x")))


def test_row_of_zero_weight_does_not_hide_separation():
    doses = pd.DataFrame({"x": [1, 2, 3, 4, 5], "y": [0, 0, 1, 1, 0], "w": [1, 1, 1, 1, 0]})
    with pytest.warns(SeparationWarning):
        assert doses.glm.logit("y ~ x", weights="w").coef["x"] == np.inf


def test_separation_in_counts_of_successes():
    cells = pd.DataFrame({"g": ["a", "b", "c"], "wins": [1, 3, 4], "losses": [3, 1, 0]})
    with pytest.warns(SeparationWarning):
        fit = cells.glm.logit("cbind(wins, losses) ~ g")
    assert_close(fit.coef, [-np.log(3), np.log(9), np.inf])


def test_separation_and_aliasing_together(df):
    df.loc[df.g == "b", "y"] = 1
    with pytest.warns((AliasWarning, SeparationWarning)) as caught:
        fit = df.glm.logit("y ~ x + z + total + g")
    assert {warning.category for warning in caught} == {AliasWarning, SeparationWarning}
    intercept, x, z, c = df[df.g != "b"].glm.logit("y ~ x + z + g").coef
    assert_close(fit.coef, [intercept, x, z, np.nan, np.inf, c])


def test_profile_interval_is_one_sided():
    trials = pd.DataFrame({"g": ["a"] * 4 + ["b"] * 6, "y": [0, 1, 0, 1] + [1] * 6})
    with pytest.warns(SeparationWarning):
        fit = trials.glm.logit("y ~ 0 + g")
    lowest = np.exp(-chi2.ppf(0.95, 1) / 12)  # where -2 log(p^6) reaches the cut
    row = fit.tidy(conf_method="profile").loc[1, ["conf_low", "conf_high", "p_value"]]
    assert_close(row, [np.log(lowest / (1 - lowest)), np.inf, chi2.sf(12 * np.log(2), 1)])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("outlier", [-300, 15, 300, 1e6])
def test_profile_beside_a_pure_reference_level_that_is_one_outlier(df, link, outlier):
    frame = pd.concat([df, df.head(1).assign(g="0", y=0, x=outlier)], ignore_index=True)
    with pytest.warns(SeparationWarning):
        table = frame.glm.fit("y ~ x + g", link=link).tidy(conf_method="profile")
    assert not table[["statistic", "conf_low", "conf_high"]].isna().any(axis=None)
    # At its bound the intercept costs as much as the interval allows.
    bound = table.conf_high[0]

    def deviance(slope):
        rest = df.assign(o=slope * df.x).glm.fit("y ~ g", link=link, offset="o")
        risk = LINKS[link].mean(bound + slope * outlier)
        return stat(rest, "deviance") - 2 * np.log1p(-min(risk, 1 - 1e-15))

    plain = df.glm.fit("y ~ x + g", link=link)
    slopes = np.sort((np.array([-20, 3]) - bound) / outlier)  # Where the row's loss matters.
    least = minimize_scalar(deviance, bounds=slopes, options={"xatol": 1e-9})
    assert_close(least.fun - stat(plain, "deviance"), chi2.ppf(0.95, 1), rtol=5e-3)

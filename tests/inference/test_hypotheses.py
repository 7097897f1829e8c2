"""Wald and likelihood-ratio tests, and the covariance that they use."""

import numpy as np
import pytest
from helpers import assert_close, fit_family, mentions, stat
from scipy.stats import chi2

import pdlogit
from pdlogit import GlmError

ROBUST = pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cluster": "site"}], ids=str)


def test_wald_against_zero_squares_the_tidy_statistic(df, family):
    fit = fit_family(df, family)
    row = fit.tidy().query("term == 'g[T.b]'").iloc[-1]
    test = fit.wald(("high:" if family == "multinomial" else "") + "g[T.b] = 0").iloc[0]
    expected = [row.estimate, row.std_error, row.statistic**2, 1, row.p_value]
    assert_close(test[["estimate", "std_error", "statistic", "df", "p_value"]], expected)


@pytest.mark.parametrize(
    ("constraint", "named"), [("zinc = 0", "zinc"), ("x * z = 0", "x * z"), ("x = = 1", "x =")]
)
def test_wald_refuses(df, constraint, named):
    fit = df.glm.logit("y ~ x + z")
    with pytest.raises(GlmError, match=mentions(named)):
        fit.wald(constraint)


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial", "ordinal"])
def test_term_tests_equal_refits_on_the_same_rows(df, family):
    fit = fit_family(df, family, "x + g + gappy")
    null, x, x_g, full, g_gappy, x_gappy = (
        fit_family(df.dropna(), family, right)
        for right in ["1", "x", "x + g", "x + g + gappy", "g + gappy", "x + gappy"]
    )
    for table, pairs in [
        (fit.anova(), [(null, x), (x, x_g), (x_g, full)]),
        (fit.drop1(), [(g_gappy, full), (x_gappy, full), (x_g, full)]),
    ]:
        assert table.term.tolist() == ["x", "g", "gappy"]
        expected = np.vstack([pdlogit.lr_test(*pair) for pair in pairs])
        assert_close(table[["statistic", "df", "p_value"]], expected)
    assert_close(stat(fit, "null_deviance"), stat(null, "deviance"))


@ROBUST
def test_later_tables_use_the_chosen_covariance(df, options):
    fit = df.glm.logit("y ~ h", **options)
    slope, v = fit.tidy().iloc[1], fit.vcov.to_numpy()
    assert_close(slope.std_error**2, v[1, 1])
    for table in [fit.anova(), fit.drop1(), fit.glance(), fit.wald("h[T.v] = 0")]:
        assert_close(table.statistic, slope.statistic**2)
    assert_close(fit.contrasts("h")[["std_error", "p_value"]], [[slope.std_error, slope.p_value]])
    p = df.groupby("h").y.mean().to_numpy()
    gradients = np.array([[1, 0], [1, 1]]) * (p * (1 - p))[:, None]
    rows = df.drop_duplicates("h").sort_values("h")
    assert_close(fit.predict_interval(rows).std_error ** 2, np.diag(gradients @ v @ gradients.T))
    gap = gradients[1] - gradients[0]
    assert_close(fit.marginal_effects().std_error ** 2, gap @ v @ gap)


@ROBUST
def test_likelihood_methods_are_refused_under_a_robust_covariance(df, options):
    small, large = (df.glm.logit(formula, **options) for formula in ("y ~ x", "y ~ x + z"))
    with pytest.raises(GlmError):
        large.tidy(conf_method="profile")
    with pytest.raises(GlmError):
        pdlogit.lr_test(small, large)


def test_clusters_are_counted_among_the_fitted_rows(df):
    df = df.assign(x=df.x.mask(df.site > 12), site=df.site.mask(df.site == 1))
    assert stat(df.glm.logit("y ~ x", cluster="site"), "n_clusters") == 11
    with pytest.warns(pdlogit.InferenceWarning, match="only 6 clusters"):
        assert stat(df.glm.logit("y ~ x", cluster=["site", "wave"]), "n_clusters") == 6


@pytest.mark.parametrize(
    "small",
    [
        pytest.param(lambda d: d.glm.logit("y ~ t"), id="not nested"),
        pytest.param(lambda d: d.glm.logit("risk ~ x"), id="other response"),
        pytest.param(lambda d: d.glm.probit("y ~ x"), id="other link"),
        pytest.param(lambda d: d.glm.logit("y ~ x", weights="w"), id="other weights"),
        pytest.param(lambda d: d.iloc[1:].glm.logit("y ~ x"), id="fewer rows"),
        pytest.param(lambda d: d.assign(x=d.t).glm.logit("y ~ x"), id="other values"),
    ],
)
def test_lr_test_refuses_fits_that_do_not_compare(df, small):
    fits = small(df), df.glm.logit("y ~ x + z")
    with pytest.raises(GlmError):
        pdlogit.lr_test(*fits)


@pytest.mark.parametrize(("small", "large"), [("z", "poly(z, 3)"), ("w", "C(w)")])
def test_lr_test_sees_nesting_that_names_do_not_show(df, small, large):
    small, large = df.glm.logit(f"y ~ {small}"), df.glm.logit(f"y ~ {large}")
    drop = stat(small, "deviance") - stat(large, "deviance")
    assert_close(pdlogit.lr_test(small, large), [[drop, 2, chi2.sf(drop, 2)]])


def test_the_estimate_is_of_the_side_that_has_the_coefficients(df):
    fit = df.glm.logit("y ~ x + z")
    assert fit.wald("1 = x - z").equals(fit.wald("x - z = 1"))

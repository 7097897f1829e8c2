"""Errors that involve the effects: of margins, of leverages, and of what one unit fits alone."""

import numpy as np
import pytest
from helpers import assert_close, assert_same_table, mentions, quietly
from panels import both, crossed

import pdlogit
from pdlogit import GlmError, InferenceWarning
from pdlogit.estimators.absorbed import errors


@pytest.mark.parametrize(
    ("left", "family", "options"),
    [
        ("y ~ x + g", "binomial", {}),
        ("y ~ x * g", "binomial", {"cluster": "site", "link": "probit"}),
        ("scarce ~ x + g", "poisson", {"cov": "HC3"}),
        ("cost ~ I(x + 1e6) + g", "gamma", {"cluster": "year", "link": "log"}),
        ("cost ~ x + g", "gaussian", {"weights": "t", "weight_type": "sampling", "strata": "h"}),
    ],
)
def test_margins_allow_for_the_effects(df, left, family, options):
    df.loc[df.site == 3, ["y", "scarce"]] = 0
    fit, dummies = both(df, left, "site + wave", family, **options)
    with quietly():
        assert_same_table(fit.margins("g", by="h"), dummies.margins("g", by="h"))
        assert_same_table(fit.marginal_effects("x", "g"), dummies.marginal_effects("x", "g"))


def test_a_mean_has_no_error_when_each_cluster_has_its_own_effect(df):
    fit = df.glm.fit("cost ~ x | site", "gaussian", cluster="site")
    with pytest.warns(InferenceWarning, match="within one cluster"):
        assert fit.margins().std_error.isna().all()
    assert_close(fit.marginal_effects().std_error, fit.tidy().std_error)


def test_margins_under_two_way_clusters(df):
    def variance(cluster):
        return df.glm.poisson("k ~ x | wave", cluster=cluster).margins().std_error ** 2

    df["pair"] = df.site * 10_000 + df.year
    assert_close(variance(["site", "year"]), variance("site") + variance("year") - variance("pair"))


def test_a_saved_fit_has_margins_without_errors(df, tmp_path):
    fit = df.glm.logit("y ~ x | site")
    fit.save(tmp_path / "fit.json")
    with pytest.warns(InferenceWarning, match="saved fit"):
        table = pdlogit.load(tmp_path / "fit.json").marginal_effects(data=df)
    assert_close(table.estimate, fit.marginal_effects().estimate)
    assert table.std_error.isna().all()


@pytest.mark.parametrize("sampled_rows", [30_000, 400])
def test_one_treated_cluster_has_no_error(monkeypatch, sampled_rows):
    monkeypatch.setattr(errors, "_SAMPLED_ROWS", sampled_rows)
    frame = crossed(2_000, 30, 8).assign(one=lambda d: (d.a == 4) & (d.b > 3))
    with pytest.warns(InferenceWarning, match=mentions("one", "single cluster")):
        fit = frame.glm.fit("t ~ x + one | a + b", "gaussian", cluster="a")
    assert fit.tidy().std_error.isna().tolist() == [False, True]
    several = frame.assign(one=(frame.a < 9) & (frame.b > 3))
    fit = several.glm.fit("t ~ x + one | a + b", "gaussian", cluster="a")
    assert fit.tidy().std_error.notna().all()


def test_a_term_that_one_row_fits_has_no_robust_error(df):
    fit, dummies = both(df.assign(one=df.index == 7), "k ~ x + one", "site", "poisson", cov="HC0")
    assert np.isnan(fit.tidy().std_error.iloc[-1])
    assert_close(fit.tidy().std_error, dummies.tidy().std_error[-2:])


def test_past_the_reach_of_a_factorisation():
    frame = crossed(50_000, 11_000, 10_000)
    with pytest.raises(GlmError, match=mentions("HC3", "2,000", "HC1")):
        frame.glm.fit("t ~ x | a + b", "gaussian", cov="HC3")
    fit = frame.glm.fit("t ~ x | a + b", "gaussian")
    with pytest.raises(GlmError, match="uncertainty of the absorbed effects"):
        fit.predict_interval()
    with pytest.warns(InferenceWarning, match="influence"):
        table = fit.augment()
    assert table.leverage.isna().all()
    assert_close(table.residual, frame.t - fit.predict(), atol=1e-8)
    assert_close(fit.margins().std_error, fit.glance().sigma / np.sqrt(len(frame)))


def test_a_comparison_with_a_level_at_its_limit_has_no_error(df):
    fit, dummies = both(df.assign(y=df.y * (df.site != 3)), "y ~ x", "site + wave")
    with quietly():
        table = fit.marginal_effects("site")
        assert_same_table(table, dummies.marginal_effects("site"))
    assert table.contrast[table.std_error.isna()].tolist() == ["3 - 1"]

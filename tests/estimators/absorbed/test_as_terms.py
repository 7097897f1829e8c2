"""Absorbing a factor gives what writing it as a term gives."""

import numpy as np
import pandas as pd
import pytest
from helpers import RESPONSES, assert_close, assert_same_table, mentions, quietly, stat, terms
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import assert_same_model, both, crossed

import pdlogit
from pdlogit import GlmError

SAMPLING = {"weights": "t", "weight_type": "sampling"}


def test_every_family(df, family):
    left = f"{RESPONSES[family]} ~ x + g"
    if family in ("multinomial", "ordinal"):
        with pytest.raises(GlmError, match=mentions("one linear predictor", family)):
            df.glm.fit(f"{left} | site", family)
    else:
        assert_same_model(*both(df, left, "site + wave", family))


@pytest.mark.parametrize(
    ("left", "family", "link"),
    [
        ("y ~ x", "binomial", "probit"),
        ("y ~ x", "binomial", "cloglog"),
        ("risk ~ z", "binomial", "log"),
        ("risk ~ z", "binomial", "identity"),
        ("cbind(wins, losses) ~ x", "binomial", "logit"),
        ("k ~ z", "poisson", "identity"),
        ("k ~ z", "poisson", "sqrt"),
        ("cost ~ z", "gaussian", "log"),
        ("cost ~ z", "gamma", "log"),
        ("cost ~ z", "gamma", "identity"),
    ],
)
def test_every_link(df, left, family, link):
    assert_same_model(*both(df, left, "h + wave", family, link=link))


@pytest.mark.parametrize(
    "options",
    [
        *({"cov": cov} for cov in ("HC0", "HC1", "HC2", "HC3")),
        {"cluster": "site"},
        {"cluster": "year"},
        {"weights": "w", "weight_type": "frequency", "cov": "HC3"},
        {"weights": "w", "weight_type": "frequency", "cluster": "year"},
        {"weights": "w", "weight_type": "precision"},
        SAMPLING,
        SAMPLING | {"strata": "h", "cluster": "year"},
        {"offset": "off", "exposure": "t"},
    ],
    ids=str,
)
def test_covariances_weights_and_offsets_with_gaps(df, options):
    assert_same_model(*both(df, "scarce ~ x + gappy", "site + wave", "poisson", **options))


def test_two_way_clusters_are_the_sum_of_one_way_ones(df):
    def variance(cluster):
        return df.glm.poisson("k ~ x | site + wave", cluster=cluster).vcov

    df["pair"] = df.site * 10_000 + df.year
    assert_close(variance(["site", "year"]), variance("site") + variance("year") - variance("pair"))


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    sizes=st.lists(st.integers(2, 25), min_size=1, max_size=3),
    model=st.sampled_from([("y", "binomial"), ("k", "poisson"), ("t", "gaussian")]),
)
def test_any_small_design(seed, sizes, model):
    frame, factors = crossed(120, *sizes, seed=seed), " + ".join("abc"[: len(sizes)])
    assert_same_model(*both(frame, f"{model[0]} ~ x + z", factors, model[1]))


def test_an_interaction_absorbs_the_combinations(df):
    fit = df.glm.poisson("k ~ x | site + g:h")
    assert_same_model(fit, df.assign(gh=df.g + df.h).glm.poisson("k ~ C(site) + gh + x"))


def test_there_is_no_intercept_and_a_factor_keeps_its_reference(df):
    for right in ("x + g", "0 + x + g"):
        assert terms(df.glm.logit(f"y ~ {right} | site")) == ["x", "g[T.b]", "g[T.c]"]


def test_effects_alone(df):
    fit = df.glm.poisson("k ~ 1 | site", cov="HC1")
    assert fit.tidy().empty
    assert_close(fit.predict(), df.groupby("site").k.transform("mean"))
    assert "Absorbed: site (15 levels)" in str(fit.summary())


def test_identical_rows_may_be_merged(df):
    many = pd.concat([df] * 20)
    assert_same_model(*both(many, "y ~ x", "site + wave", cov="HC2"))


@pytest.mark.parametrize(
    ("left", "family", "options"),
    [
        ("y ~ x + g", "binomial", {}),
        ("cost ~ x + g", "gaussian", {}),
        ("burst ~ x + g", "negative_binomial", {}),
        ("k ~ x + g", "poisson", {"cov": "HC1"}),
    ],
)
def test_tests_of_terms(df, left, family, options):
    fit, dummies = both(df, left, "site + wave", family, **options)
    assert_same_table(fit.drop1(), dummies.drop1()[2:])
    assert_same_table(fit.anova(), dummies.anova()[2:])
    assert_same_table(fit.wald("x = g[T.b]"), dummies.wald("x = g[T.b]"))
    assert_same_table(fit.contrasts("g"), dummies.contrasts("g"))


def test_glance_tests_the_terms_given_the_effects(df):
    fit, dummies = both(df, "cost ~ x + z", "site + wave", "gaussian")
    alone = df.glm.fit("cost ~ C(site) + C(wave)", "gaussian")
    assert_same_table(fit.glance()[["statistic", "df", "p_value"]], pdlogit.lr_test(alone, dummies))
    shared = ["r_squared", "adj_r_squared", "sigma", "bic"]
    assert_close(fit.glance()[shared], dummies.glance()[shared])
    within = 1 - stat(fit, "deviance") / stat(alone, "deviance")
    assert_close(stat(fit, "within_r_squared"), within)


def test_theta_and_its_error(df):
    fit, dummies = both(df, "burst ~ x", "site + wave", "negative_binomial")
    names = ["theta", "theta_std_error", "log_likelihood"]
    assert_close(fit.glance()[names], dummies.glance()[names])


def test_likelihood_ratios_need_nested_effects(df):
    small, small_terms = both(df, "y ~ x", "site")
    large, large_terms = both(df, "y ~ x + z", "site + wave")
    expected = pdlogit.lr_test(small_terms, large_terms)
    for pair in ((small, large), (small_terms, large), (small, large_terms)):
        assert_same_table(pdlogit.lr_test(*pair), expected)
    with pytest.raises(GlmError, match="not nested"):
        pdlogit.lr_test(df.glm.logit("y ~ x | wave"), df.glm.logit("y ~ x + z | site"))


@pytest.mark.parametrize("options", [{}, {"cluster": "year"}], ids=str)
def test_values_by_row(df, options):
    fit, dummies = both(df, "scarce ~ x + gappy", "site + wave", "poisson", **options)
    assert_close(fit.residuals(type="pearson"), dummies.residuals(type="pearson"))
    assert_same_table(fit.augment(), dummies.augment())
    assert_same_table(fit.predict_interval(df.head(9)), dummies.predict_interval(df.head(9)))
    assert_same_table(fit.metrics(), dummies.metrics())


def test_effects_are_the_coefficients_without_an_intercept(df):
    effects = df.glm.poisson("k ~ x | wave + site").group_effects()
    coef = df.glm.poisson("k ~ 0 + C(wave) + C(site) + x").coef.to_numpy()
    assert effects.columns.tolist() == ["group", "level", "term", "estimate", "std_error"]
    assert effects.group.tolist() == ["wave"] * 6 + ["site"] * 15
    assert effects.level.tolist() == [*range(1, 7), *range(1, 16)]
    assert_close(effects.estimate, np.insert(coef[:-1], 6, 0))
    assert effects.std_error.isna().all()


def test_by(df):
    fit = df.glm.poisson("k ~ x | site", by="h", cluster="year")
    alone = df[df.h == "v"].glm.poisson("k ~ x | site", cluster="year")
    assert_same_table(fit.tidy().query("h == 'v'").drop(columns="h"), alone.tidy())
    assert_close(fit.predict()[df.h == "v"], alone.predict())


@pytest.mark.parametrize("options", [{"method": "firth"}, {"penalty": "ridge"}], ids=str)
def test_other_estimators_are_refused(df, options):
    with pytest.raises(GlmError, match=mentions("absorbed effects", *options)):
        df.glm.logit("y ~ x | site", **options)


def test_saved(tmp_path):
    frame = crossed(150, 40, 12, 3).assign(twin=lambda d: d.a * 2.0, rare=lambda d: d.index < 3)
    frame.loc[frame.rare, "y"] = 1
    new = frame.assign(b=np.roll(frame.b, 1))
    with quietly():
        fit = frame.glm.logit("y ~ x + twin + rare | a + b + c", cluster="a")
        fit.save(tmp_path / "fit.json")
        loaded = pdlogit.load(tmp_path / "fit.json")
        for call in ("tidy", "glance", "group_effects"):
            assert_same_table(getattr(loaded, call)(), getattr(fit, call)())
        assert_close(loaded.predict(new), fit.predict(new))
    assert str(loaded.summary()) == str(fit.summary())
    with pytest.raises(GlmError, match="fitted rows"):
        loaded.predict_interval(new)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ x + I(2 * a) | a + b + c", "binomial", {"cluster": "a"}),
        ("t ~ x | a + b:c", "gaussian", {"cov": "HC2"}),
    ],
)
def test_dask(formula, family, options):
    dd = pytest.importorskip("dask.dataframe", reason="Dask is an extra")
    frame = crossed(400, 60, 12, 3).sort_values("a", ignore_index=True)
    pieces = [frame[:0], frame[:150], frame[150:]]
    lazy = dd.from_map(lambda k: pieces[k], range(3), meta=pieces[0])
    with quietly():
        fit, eager = (d.glm.fit(formula, family, **options) for d in (lazy, frame))
    assert_same_table(fit.tidy(), eager.tidy())
    assert_same_table(fit.glance(), eager.glance())
    assert_close(fit.predict().compute(), eager.predict())

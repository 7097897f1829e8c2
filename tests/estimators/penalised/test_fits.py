"""What a penalised fit reports, and how it goes with the other options."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, fit_family, mentions, quietly, stat, terms

import pdlogit
from pdlogit import AliasWarning, GlmError, SeparationWarning

LASSO = {"penalty": "lasso", "strength": 0.01}
RIDGE = {"penalty": "ridge", "strength": 0.05}


def test_every_level_and_outcome_has_a_coefficient_and_no_error(df):
    table = df.glm.fit("o ~ x + h", "multinomial", **RIDGE).tidy()
    assert table.outcome.unique().tolist() == ["low", "mid", "high"]
    assert table.term[:4].tolist() == ["Intercept", "x", "h[u]", "h[v]"]
    assert_close(table.groupby("term").estimate.sum(), 0)
    assert table.loc[:, "std_error":].isna().all(axis=None)


@pytest.mark.parametrize("options", [LASSO, RIDGE])
def test_no_reference_and_no_units_matter(df, family, options):
    other = df.glm.as_factors(ref={"g": "c", "h": "v"}).assign(x=df.x * 1e6 + 1e9)
    first, second = (fit_family(d, family, "x + g + h", **options) for d in (df, other))
    assert_close(first.predict(), second.predict())
    levels = first.coef[first.tidy().term.str.endswith("]").to_numpy()]
    assert_close(second.coef[levels.index], levels, atol=1e-6)


@pytest.mark.parametrize("options", [LASSO, RIDGE, {"penalty": "ridge"}])
def test_constant_columns_get_zero_and_twins_share(df, options):
    df = df.assign(flat=0.1, far=1e15, zero=0, twin=-2 * df.x)
    coef = df.glm.logit("y ~ x + flat + far + zero + twin", **options).coef
    assert coef[["flat", "far", "zero"]].tolist() == [0, 0, 0]
    assert coef["x"] > 0
    assert_close(coef["twin"], -coef["x"] / 2, rtol=1e-5)


def test_a_factor_of_one_level_is_a_constant_column(df):
    assert df.assign(one="a").glm.logit("y ~ x + one", **RIDGE).coef["one[a]"] == 0


def test_repeated_rows_are_merged_within_their_folds(df):
    df = df.assign(fold=df.index % 3)
    once, often = (
        d.glm.logit("y ~ g + h", penalty="ridge", folds="fold") for d in (df, pd.concat([df] * 30))
    )
    assert_close(often.coef, once.coef)
    assert_close(often.path().cv_deviance[:50], once.path().cv_deviance[:50], rtol=1e-4)


def test_only_constant_columns(df):
    assert_close(df.assign(flat=3).glm.logit("y ~ flat", penalty="lasso").predict(), df.y.mean())


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_separated_terms_are_finite_without_a_warning(df, penalty):
    for strength in (1e-8, "cv"):
        fit = df.assign(y=df.x > 0).glm.logit("y ~ x + g", penalty=penalty, strength=strength)
        assert np.isfinite(fit.coef).all()
        assert not stat(fit, "separated")


def test_a_slight_penalty_gives_the_ordinary_fit(df, family):
    slight, plain = fit_family(df, family, penalty="ridge", strength=1e-10), fit_family(df, family)
    assert_close(slight.predict(), plain.predict())
    names = ["rank", "df_null", "df_residual", "null_deviance", "deviance", "aic", "dispersion"]
    assert_close(slight.glance()[names], plain.glance()[names], rtol=1e-5)


def test_degrees_of_freedom_are_the_effective_ones(df):
    fit = df.glm.fit("cost ~ x + z + g", "gaussian", penalty="ridge", strength=0.7)
    x = pd.get_dummies(df[["x", "z", "g"]], dtype=float)
    values = np.linalg.eigvalsh(x.corr())
    assert_close(stat(fit, "rank"), 1 + (values / (values + 0.7)).sum())
    assert_close(stat(fit, "sigma") ** 2, stat(fit, "deviance") / (200 - stat(fit, "rank")))
    assert fit.glance()[["statistic", "df", "p_value"]].isna().all(axis=None)
    lasso = df.glm.logit("y ~ x + h", penalty="lasso", strength=1e-5)
    assert (lasso.path().n_nonzero.item(), stat(lasso, "rank")) == (3, 3)  # With the intercept.


def test_frequencies_are_repeated_rows_and_other_weights_have_no_scale(df):
    df = df.assign(fold=df.index % 4, big=df.w * 1000.0)
    options = {"penalty": "lasso", "folds": "fold"}
    repeated = df.loc[df.index.repeat(df.w)].glm.logit("y ~ x + g", **options)
    for weights, kind in (("w", "frequency"), ("big", "sampling"), ("big", "precision")):
        fit = df.glm.logit("y ~ x + g", weights=weights, weight_type=kind, **options)
        assert_close(fit.coef, repeated.coef)
        assert_close(fit.path().cv_deviance[:20], repeated.path().cv_deviance[:20], rtol=1e-4)


def test_gaps_exposure_and_clusters(df):
    formula, options = "k ~ x + gappy + g", {"exposure": "t", "cluster": "site", "penalty": "ridge"}
    fit, complete = (d.glm.fit(formula, "poisson", **options) for d in (df, df.dropna()))
    assert_close(fit.coef, complete.coef)
    assert_close(fit.predict().sum(), df.dropna().k.sum())


def test_each_group_has_its_own_strength(df):
    fit = df.glm.logit("y ~ x + z + g", penalty="lasso", by="h")
    for key, rows in df.groupby("h"):
        alone = rows.glm.logit("y ~ x + z + g", penalty="lasso")
        assert_same_table(fit.path().query("h == @key").drop(columns="h"), alone.path())
        assert_close(fit.coef[key], alone.coef)


def test_saving_keeps_the_path(df, family, tmp_path):
    fit = fit_family(df, family, penalty="elastic_net", folds=3, unpenalized="z")
    fit.save(tmp_path / "fit.json")
    loaded = pdlogit.load(tmp_path / "fit.json")
    for call in ("path", "tidy", "glance"):
        assert_same_table(getattr(loaded, call)(), getattr(fit, call)())
    assert_close(loaded.predict(df), fit.predict())


@pytest.mark.parametrize(
    ("family", "options"), [("binomial", {"penalty": "lasso", "folds": 3}), ("multinomial", RIDGE)]
)
def test_dask_gives_what_pandas_gives(df, family, options):
    dd = pytest.importorskip("dask.dataframe", reason="Dask is an extra")
    df = df.sort_values("g", ignore_index=True)
    parts = [df[:0], df[:60], df[60:]]
    lazy = dd.from_map(lambda place: parts[place], range(3), meta=parts[0])
    fit, expected = (fit_family(d, family, weights="w", **options) for d in (lazy, df))
    assert_close(fit.coef, expected.coef)
    assert_close(fit.path(), expected.path(), rtol=1e-4)


def test_unpenalized_terms_keep_their_reference_and_are_named_in_any_spelling(df):
    options = {"penalty": "lasso", "strength": 10, "unpenalized": ["g", "log( z )", "x:g", "x"]}
    fit, plain = (
        df.glm.logit("y ~ g * x + log(z) + h", **options),
        df.glm.logit("y ~ g * x + log(z)"),
    )
    assert_close(fit.coef.drop(["h[u]", "h[v]"]), plain.coef)
    assert "g[T.b]" in terms(fit)


def test_aliasing_among_unpenalized_terms(df):
    df = df.assign(double=2 * df.z)
    with pytest.warns(AliasWarning, match="double"):
        fit = df.glm.logit("y ~ x + z + double", penalty="ridge", unpenalized=["z", "double"])
    without = df.glm.logit("y ~ x + z", penalty="ridge", unpenalized="z")
    assert_close(fit.coef, [*without.coef, np.nan])
    with quietly():
        assert fit.predict(df.assign(double=0)).isna().all()


@pytest.mark.parametrize("strength", [0.02, "cv"])
@pytest.mark.parametrize(
    ("family", "pure"),
    [
        ("binomial", {"y": 1}),
        ("poisson", {"k": 0}),
        ("ordinal", {"o": "high"}),
        ("multinomial", {"o": "mid"}),
    ],
)
def test_separation_among_unpenalized_terms_gives_the_limit(df, family, pure, strength):
    df.loc[df.g == "c", [*pure]] = [*pure.values()]
    with pytest.warns(SeparationWarning, match=mentions("g[T.c]", "unpenalized=")):
        fit = fit_family(df, family, penalty="lasso", strength=strength, unpenalized="g")
    assert stat(fit, "separated")
    assert np.isin(fit.predict()[df.g == "c"], (0, 1)).all()
    rest = df[df.g != "c"]
    # The same penalty on x, for the loss and the scale of these rows.
    same = stat(fit, "strength") * len(df) / len(rest) * df.x.std(ddof=0) / rest.x.std(ddof=0)
    with pytest.warns(SeparationWarning):
        fit = fit_family(
            df, family, "x + g", penalty="lasso", strength=stat(fit, "strength"), unpenalized="g"
        )
    limit = fit_family(rest, family, "x + g", penalty="lasso", strength=same, unpenalized="g")
    assert_close(fit.predict(rest), limit.predict())


def test_saving_keeps_groups_fills_and_limits(df, tmp_path):
    df.loc[df.g == "c", "o"] = "mid"
    options = {"unpenalized": "g", "missing": "fill", "by": "h"}
    with pytest.warns(SeparationWarning):
        fit = df.glm.fit("o ~ gappy + g", "multinomial", **RIDGE, **options)
    fit.save(tmp_path / "fit.json")
    loaded = pdlogit.load(tmp_path / "fit.json")
    assert_close(loaded.coef, fit.coef)
    assert_close(loaded.predict(df), fit.predict())
    assert_same_table(loaded.path(), fit.path())


def test_a_fold_may_separate_or_lack_an_unpenalized_level(df):
    df = df.assign(rare=df.index.isin([0, 1]) * 1, fold=df.index % 5)
    df.loc[[0, 1], "y"] = [0, 1]
    for folds in ("fold", "half"):
        fit = df.assign(half=df.index // 100).glm.logit(
            "y ~ x + z + rare", penalty="lasso", unpenalized="rare", folds=folds
        )
        assert np.isfinite(fit.path()).all(axis=None)
        assert fit.coef["x"] > 0.3


@pytest.mark.parametrize("call", ["anova", "drop1"])
def test_tests_are_refused_with_the_reason(df, call):
    with pytest.raises(GlmError, match="no standard errors"):
        getattr(df.glm.logit("y ~ x + g", **RIDGE), call)()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": "l2"}, ["'l2'", "ridge"]),
        ({"l1_ratio": 0.3}, ["l1_ratio", "elastic_net"]),
        ({"penalty": "elastic_net", "l1_ratio": 2}, ["l1_ratio=2"]),
        *(
            ({"strength": bad}, ["strength=", "'1se'"])
            for bad in (0, -1, np.nan, np.inf, True, "min")
        ),
        ({"strength": 1, "folds": 5}, ["folds", "cross_validate"]),
        ({"unpenalized": "gg"}, ["'gg'", "Did you mean 'g'"]),
        ({"unpenalized": ["x", "g"]}, ["No term is left"]),
        ({"cov": "HC1"}, ["cov="]),
        ({"method": "firth"}, ["method="]),
        ({"link": "log"}, ["log link", "'probit'"]),
        ({"family": "multinomial", "baseline": 0}, ["no baseline"]),
    ],
)
def test_refusals(df, options, words):
    with pytest.raises(GlmError, match=mentions(*words)):
        df.glm.fit("y ~ x + g", **{"family": "binomial", "penalty": "ridge"} | options)


def test_a_column_in_absurd_units_is_refused(df):
    with pytest.raises(GlmError, match=mentions("'x'", "units")):
        df.assign(x=df.x * 1e200).glm.logit("y ~ x + z", **RIDGE)

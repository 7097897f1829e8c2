"""The logit, conditional on the number of events in each set."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_close,
    assert_same_fit,
    assert_same_table,
    estimates,
    mentions,
    quietly,
    recorded,
    stat,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

import pdlogit
from pdlogit import AliasWarning, GlmError, SeparationWarning
from pdlogit.estimators.conditional import sets
from pdlogit.estimators.conditional.bernoulli import moments

R = recorded("designs")["conditional"]


@pytest.fixture
def df(df):
    df = df.assign(set=df.index // 4, block=df.index // 16)
    return df.assign(top=1 * (df.groupby("set").cost.rank(method="first", ascending=False) == 1))


@pytest.mark.parametrize("stack_cells", [sets.STACK_CELLS, 100])
@pytest.mark.parametrize(
    ("case", "formula", "options"),
    [
        ("sets", "y ~ x + z + g", {"conditional_on": "set"}),
        ("sites", "y ~ x + gappy", {"conditional_on": "site", "offset": "off"}),
        ("clustered", "top ~ x + z", {"conditional_on": "set", "cluster": "block"}),
    ],
)
def test_matches_clogit(df, case, formula, options, stack_cells, monkeypatch):
    monkeypatch.setattr(sets, "STACK_CELLS", stack_cells)
    fit, expected = df.glm.logit(formula, **options), np.array(R[case]["estimates"])
    if "cluster" in options:  # survival leaves out G / (G - 1).
        expected[:, 1] *= (13 / 12) ** 0.5
    assert_close(estimates(fit), expected)
    null, best = R[case]["log_likelihood"]
    assert_close([stat(fit, "log_likelihood"), stat(fit, "null_deviance")], [best, -2 * null])


@given(st.integers(2, 9), st.integers(1, 8), st.sampled_from([0.1, 3, 300]), st.integers(0, 99))
def test_moments_are_those_of_every_choice_of_events(size, events, spread, seed):
    rng, events = np.random.default_rng(seed), min(events, size - 1)
    eta, x = spread * rng.normal(size=size), rng.normal(size=(2, size))
    eta, x = eta - eta[0], x - x[:, :1]
    choices = np.array([np.isin(range(size), c) for c in combinations(range(size), events)]) * 1.0
    chances, totals = softmax(choices @ eta), choices @ x.T
    centred = totals - chances @ totals
    found = moments(eta[:, None], np.array([events]), x[..., None])
    assert_close(found.loss, logsumexp(choices @ eta) - eta[:events].sum())
    assert_close(found.chances[:, 0], chances @ choices)
    assert_close(found.information, centred.T * chances @ centred)


def test_a_set_of_thousands_gives_fishers_conditional_odds_ratio():
    table = np.array([[700, 500], [400, 900]])
    df = pd.DataFrame({"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "set": 1}).loc[
        np.repeat(range(4), table.ravel())
    ]
    fit = df.glm.logit("y ~ x", conditional_on="set")
    ratio = stats.contingency.odds_ratio(table).statistic
    variance = stats.nchypergeom_fisher(2500, 1200, 1100, ratio).var()
    assert_close(estimates(fit), [[np.log(ratio), variance**-0.5]])


def test_pairs_are_a_logit_on_their_differences(df):
    pairs = df.assign(set=df.index // 2, y=np.repeat(df.y[::2].to_numpy(), 2) ^ (df.index % 2))
    first, second = (pairs[k::2].reset_index() for k in (0, 1))
    plain = (first[["x", "z"]] - second[["x", "z"]]).assign(y=first.y).glm.logit("y ~ 0 + x + z")
    fit = pairs.glm.logit("y ~ x + z", conditional_on="set")
    for call in ("drop1", "anova", "vif", "odds_ratios"):
        assert_same_table(getattr(fit, call)(), getattr(plain, call)())
    assert_same_table(fit.tidy(conf_method="profile"), plain.tidy(conf_method="profile"))
    assert_close(fit.predict()[::2], plain.predict())
    assert_close(fit.residuals(type="response")[::2], plain.residuals(type="response"))


def test_predictions_are_of_one_event_in_each_set(df, tmp_path):
    fit = df.glm.logit("y ~ x + gappy", conditional_on="set")
    odds = np.exp(fit.predict(type="link"))
    assert_close(fit.predict(), odds / odds.groupby(df.set).transform("sum"))
    fit.save(tmp_path / "fit.json")
    loaded = pdlogit.load(tmp_path / "fit.json")
    assert_close(loaded.predict(df.assign(set=df.set + 1000)), fit.predict())
    assert loaded.summary() == fit.summary()
    complete = df.glm.logit("y ~ x", conditional_on="set")
    assert_close(complete.predict().groupby(df.set).sum(), 1)
    assert_close(complete.augment().fitted, complete.predict())


def test_sets_with_one_outcome_are_counted(df):
    fit, is_idle = (
        df.glm.logit("y ~ x", conditional_on="set"),
        df.groupby("set").y.transform("nunique") == 1,
    )
    assert (stat(fit, "n_sets"), stat(fit, "n_separated")) == (50, is_idle.sum())
    assert f"{is_idle.sum() // 4} of them" in fit.summary()
    assert_same_fit(fit, df[~is_idle].glm.logit("y ~ x", conditional_on="set"))
    assert (fit.residuals()[is_idle] == 0).all() and "NaN" not in fit.summary()
    assert (stat(fit, "df_null"), stat(fit, "df_residual")) == (150, 149)


def test_scores_are_those_of_the_predictions(df):
    df = df.assign(top=df.top.mask(df.set == 0, 1).mask(df.set == 1, 0))
    fit, open_sets = df.glm.logit("top ~ x", conditional_on="set"), df.set > 1
    assert stat(fit, "n_separated") == fit.metrics().n_dropped[0] == 8
    assert_close(fit.metrics().brier, ((df.top - fit.predict())[open_sets] ** 2).mean())


@pytest.mark.parametrize("call", ["metrics", "roc", "confusion", "calibration", "cross_validate"])
def test_a_count_of_events_does_not_pass_for_skill(df, call):
    with pytest.raises(GlmError, match="some sets have several"):
        getattr(df.glm.logit("y ~ x", conditional_on="set"), call)()


def test_what_a_set_shares_has_no_estimate(df):
    df = df.assign(age=np.sqrt(df.set))
    with pytest.warns(AliasWarning, match=mentions("'age'", "'set'")):
        fit = df.glm.logit("y ~ age * x", conditional_on="set")
    rest = df.glm.logit("y ~ x + age:x", conditional_on="set")
    assert_close(fit.coef, [np.nan, *rest.coef])
    assert_close(fit.predict(), rest.predict())


def test_nearly_collinear_terms_keep_their_digits(df):
    raw = df.glm.logit("y ~ year + I(year^2) + I(year^3)", conditional_on="site")
    assert_close(raw.predict(), df.glm.logit("y ~ poly(year, 3)", conditional_on="site").predict())


@pytest.mark.parametrize("sets", ["set", "site", "h"])
def test_separation_leaves_the_tied_rows(df, sets):
    df = df.assign(rare=df.y * (df.index % 5 == 0))
    with pytest.warns(SeparationWarning, match="rare"):
        fit = df.glm.logit("y ~ x + rare", conditional_on=sets)
    rest = df[df.rare == 0].glm.logit("y ~ x", conditional_on=sets)
    assert_close(estimates(fit), [*estimates(rest).to_numpy(), [np.inf, np.nan]])
    assert_close(stat(fit, "deviance"), stat(rest, "deviance"))
    assert_close(fit.residuals(), rest.residuals().reindex(df.index, fill_value=0))


@pytest.mark.parametrize("sets", ["set", "h"])
def test_complete_separation(df, sets):
    df = df.assign(y=df.x - df.z > (df.x - df.z).groupby(df[sets]).transform("median"))
    with pytest.warns(SeparationWarning):
        fit = df.glm.logit("y ~ x + z", conditional_on=sets)
    assert fit.coef.tolist() == [np.inf, -np.inf]
    assert stat(fit, "deviance") == 0


def test_tests_between_fits_and_contrasts(df):
    small, large = (df.glm.logit(f, conditional_on="set") for f in ("y ~ x", "y ~ poly(x, 2) + g"))
    assert_close(
        pdlogit.lr_test(small, large).statistic, stat(small, "deviance") - stat(large, "deviance")
    )
    assert_close(large.contrasts("g").estimate[:2], large.coef[2:])
    for other in (df.glm.logit("y ~ z", conditional_on="set"), df.glm.logit("y ~ x")):
        with pytest.raises(GlmError, match="not nested"):
            pdlogit.lr_test(other, large)


def test_a_term_of_one_cluster_has_no_clustered_error(df):
    with quietly():
        fit = df.assign(w=df.z * (df.block == 2)).glm.logit(
            "top ~ x + w", conditional_on="set", cluster="block"
        )
    assert fit.tidy().std_error.isna().tolist() == [False, True]


def test_groups_and_fills(df):
    fit = df.glm.logit("y ~ gappy", conditional_on="site", by="h", missing="fill")
    alone = df[df.h == "u"].glm.logit("y ~ gappy", conditional_on="site", missing="fill")
    assert_same_fit(fit.group("u"), alone)
    assert_close(fit.predict()[df.h == "u"], alone.predict())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: d.glm.logit("y ~ x", conditional_on="set", weights="w"), "weights="),
        (lambda d: d.glm.logit("y ~ x", conditional_on="set", cov="HC1"), "cluster='set'"),
        (lambda d: d.glm.logit("y ~ x", conditional_on="set", cluster="site"), "several clusters"),
        (lambda d: d.glm.probit("y ~ x", conditional_on="set"), "Only a logit"),
        (lambda d: d.glm.logit("cbind(wins, losses) ~ x", conditional_on="set"), "each trial"),
        (lambda d: d.glm.logit("y ~ x", conditional_on="y"), "both outcomes"),
        (lambda d: d.glm.logit("y ~ x", conditional_on="set").predict_interval(), "of a set"),
        (lambda d: d.glm.logit("y ~ x", conditional_on="set").simulate(), "simulate"),
        (lambda d: d.glm.logit("top ~ x", conditional_on="set").simulate(), "simulate"),
        (lambda d: d.glm.logit("y ~ x", conditional_on="set").margins(), "contrasts"),
    ],
)
def test_refusals(df, call, words):
    with pytest.raises(GlmError, match=words):
        call(df)


def test_dask_is_refused(df):
    lazy = pytest.importorskip("dask.dataframe").from_pandas(df, 2)
    for call in (
        lambda: lazy.glm.logit("y ~ x", conditional_on="set"),
        lambda: df.glm.logit("y ~ x", conditional_on="set").predict(lazy),
    ):
        with pytest.raises(GlmError, match="needs pandas"):
            call()

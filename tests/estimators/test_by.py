"""`by=` fits one model per group, each equal to fitting that group alone."""

from contextlib import contextmanager
from operator import attrgetter, methodcaller
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, fit_family, quietly, sample, stat

from pdlogit import GlmError, GlmWarning, InferenceWarning, SeparationWarning
from pdlogit.estimators.batched import Batch
from pdlogit.estimators.single import fit_one
from pdlogit.runtime import thresholds

#: A term that learns from the rows keeps the groups apart.
BATCHED, ALONE = "y ~ x + gappy + g", "y ~ scale(x) + gappy + g"
TABLES = [
    attrgetter("coef"),
    *map(methodcaller, ["tidy", "odds_ratios", "glance", "dropped", "confusion", "metrics", "roc"]),
    *map(methodcaller, ["calibration", "anova", "drop1", "marginal_effects", "goodness_of_fit"]),
    methodcaller("vif"),
    methodcaller("tidy", conf_method="profile"),
    methodcaller("cross_check", "g"),
    methodcaller("contrasts", "g"),
    methodcaller("wald", "gappy = 0"),
]


@contextmanager
def fitted_alone(count):
    with patch("pdlogit.estimators.grouped.fit_one", wraps=fit_one) as spy:
        yield
    assert spy.call_count == count


@pytest.fixture(scope="module", params=[BATCHED, ALONE], ids=["batched", "alone"])
def grouped(request):
    with fitted_alone(0 if request.param == BATCHED else 2):
        return sample().glm.logit(request.param, by="h")


def part(table, key, value):
    """One group's rows, whether the key is the first column or the outer index level."""
    if table.index.names[0] == key:
        return table.xs(value)
    assert table.columns[0] == key
    return table[table[key] == value].drop(columns=[key, "problem"], errors="ignore")


@pytest.mark.parametrize("call", TABLES, ids=repr)
def test_table_stacks_those_of_the_groups(df, grouped, call):
    table = call(grouped)
    for value, rows in df.groupby("h"):
        assert_same_table(part(table, "h", value), call(rows.glm.logit(grouped.formula)))


@pytest.mark.parametrize("method", ["predict", "predict_interval", "residuals", "augment"])
def test_rows_come_back_in_their_order(df, grouped, method):
    alone = [getattr(rows.glm.logit(grouped.formula), method)() for _, rows in df.groupby("h")]
    expected, result = pd.DataFrame(pd.concat(alone).sort_index()), getattr(grouped, method)()
    assert result.index.equals(df.index)
    assert_same_table(pd.DataFrame(result)[expected.columns], expected)


def test_new_rows_are_scored_by_their_own_group(df, grouped):
    new = df.tail(80)
    assert_close(grouped.predict(new), grouped.predict().tail(80))
    new = new.dropna()
    alone = df[df.h == "v"].glm.logit(grouped.formula).metrics(new[new.h == "v"])
    assert_same_table(part(grouped.metrics(new), "h", "v"), alone)


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "w", "weight_type": "frequency"}, {"cluster": "site"}],
    ids=["plain", "weights", "cluster"],
)
def test_every_family(df, family, options):
    fit = fit_family(df, family, by="h", **options)
    for value, rows in df.groupby("h"):
        alone = fit_family(rows, family, **options)
        assert_same_table(part(fit.tidy(), "h", value), alone.tidy())
        assert_same_table(part(fit.glance(), "h", value), alone.glance())
        assert_close(fit.predict().loc[rows.index], alone.predict())


def test_several_keys_keep_their_types(df):
    fit = df.assign(late=df.wave > 3).glm.logit("y ~ x", by=["late", "h"])
    keys = fit.glance().iloc[:, :2]
    assert keys.to_numpy().tolist() == [[False, "u"], [False, "v"], [True, "u"], [True, "v"]]
    assert pd.api.types.infer_dtype(keys.late.tolist()) == "boolean"
    assert fit.coef.index.names[:2] == ["late", "h"]
    assert_close(fit.coef.loc[True, "v"], df.query("wave > 3 and h == 'v'").glm.logit("y ~ x").coef)


def test_each_group_has_its_own_levels(df):
    df = df[(df.h == "u") | (df.g != "a")]
    fit = df.glm.logit("y ~ g", by="h")
    assert_same_table(part(fit.tidy(), "h", "v"), df[df.h == "v"].glm.logit("y ~ g").tidy())


def test_separated_group_is_its_own_limit(df):
    df.loc[df.h == "v", "y"] = (df.x > 0.5).astype(int)
    with pytest.warns(SeparationWarning):
        fit = df.glm.logit("y ~ x", by="h")
    assert fit.glance().separated.tolist() == [False, True]
    assert_close(fit.coef, [*df[df.h == "u"].glm.logit("y ~ x").coef, -np.inf, np.inf])


def test_groups_that_cannot_be_fitted_do_not_stop_the_rest(df):
    df.loc[df.g == "a", "y"] = 1
    df.loc[df.g == "c", "x"] = np.nan
    with pytest.warns(GlmWarning) as caught:
        fit = df.glm.logit("y ~ x", by="g")
    assert len(caught) == 1
    assert fit.glance().problem.fillna("").astype(bool).tolist() == [True, False, True]
    alone = df[df.g == "b"].glm.logit("y ~ x")
    assert_same_table(part(fit.tidy(), "g", "b"), alone.tidy())
    assert_close(fit.predict(), alone.predict().reindex(df.index))


def test_rows_with_a_missing_key_are_dropped_and_counted(df):
    fit = df.assign(h=df.h.mask(df.index < 13)).glm.logit("y ~ x", by="h")
    assert fit.glance().nobs.sum() == 187
    assert fit.predict().isna().tolist() == (df.index < 13).tolist()
    dropped = fit.dropped()
    assert dropped.n_missing[dropped.column == "h"].sum() == 13


def test_unseen_key_is_an_unseen_level(df, grouped):
    new = df.head(2).assign(h=["u", "zinc"])
    with pytest.raises(GlmError, match="zinc"):
        grouped.predict(new)
    assert grouped.predict(new, unseen="missing").isna().tolist() == [False, True]


def test_many_small_groups():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": rng.integers(150, size=3000), "x": rng.normal(size=3000)})
    frame["y"] = 2 * frame.x + rng.logistic(size=3000) > 0
    with quietly():
        fit = frame.glm.logit("y ~ x", by="id")
        alone = [rows.glm.logit("y ~ x") for _, rows in frame.groupby("id")]
    assert 0 < sum(stat(each, "separated") for each in alone) < 150
    assert_same_table(fit.tidy().drop(columns="id"), pd.concat(each.tidy() for each in alone))


def test_history_of_each_group_ends_at_its_deviance(grouped):
    assert_close(grouped.history.groupby("h").deviance.last(), grouped.glance().deviance)


def test_several_batches_of_uneven_groups(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": rng.permutation(np.repeat(np.arange(20), rng.integers(20, 60, 20)))}
    )
    frame = frame.assign(x=rng.normal(size=len(frame)), y=rng.poisson(2, len(frame)))
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 240)
    with fitted_alone(0), patch("pdlogit.estimators.together.Batch", wraps=Batch) as batches:
        fit = frame.glm.poisson("y ~ x", by="id")
    assert batches.call_count > 3
    alone = pd.concat(rows.glm.poisson("y ~ x").tidy() for _, rows in frame.groupby("id"))
    assert_same_table(fit.tidy().drop(columns="id"), alone)


def test_batched_groups_count_incomplete_rows_as_single_fits_do(df):
    df = df.assign(w=df.w.mask(df.index % 7 == 0, 0), t=df.t.mask(df.k == 0, 0))
    with fitted_alone(0):
        fit = df.glm.poisson("k ~ gappy", weights="w", exposure="t", by="h")
    for value, rows in df.groupby("h"):
        alone = rows.glm.poisson("k ~ gappy", weights="w", exposure="t")
        assert stat(alone, "n_dropped") == (rows.gappy.isna() & (rows.w > 0)).sum() > 0
        assert_same_table(part(fit.glance(), "h", value), alone.glance())


@pytest.mark.parametrize(
    "options",
    [
        {"missing": "fill"},
        {"method": "firth"},
        {"weights": "w", "weight_type": "sampling"},
    ],
    ids=str,
)
def test_other_options_keep_the_groups_apart(df, options):
    with fitted_alone(2):
        fit = df.glm.logit("y ~ gappy", by="h", **options)
    alone = df[df.h == "v"].glm.logit("y ~ gappy", **options)
    assert_same_table(part(fit.tidy(), "h", "v"), alone.tidy())


def test_batched_groups_warn_of_their_robust_errors(df):
    with fitted_alone(0), pytest.warns(InferenceWarning, match="h='u' and 1 other"):
        df.glm.logit("y ~ x", by="h", cluster="g")


def test_batched_groups_average_over_their_own_levels(df):
    with fitted_alone(0):
        fit = df.glm.logit("y ~ x + g", by="h", weights="w")
    new = df[df.h == "v"].head(3).assign(g="unheard of")
    alone = df[df.h == "v"].glm.logit("y ~ x + g", weights="w")
    assert_close(fit.predict(new, unseen="average"), alone.predict(new, unseen="average"))


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_whole_weights_on_outcomes_count_in_each_group(df, family):
    fit = fit_family(df, family, "x", by="h", weights="w")
    assert fit.glance().nobs.tolist() == df.groupby("h").w.sum().tolist()

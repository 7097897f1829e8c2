"""`by=` fits one model per group, each equal to fitting that group alone."""

from operator import attrgetter, methodcaller

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, fit_family, quietly, sample, stat

from pdlogit import GlmError, GlmWarning, SeparationWarning

FORMULA = "y ~ scale(x) + gappy + g"
TABLES = [
    *map(attrgetter, ["coef", "history"]),
    *map(methodcaller, ["tidy", "odds_ratios", "glance", "dropped", "confusion", "metrics", "roc"]),
    *map(methodcaller, ["calibration", "anova", "drop1", "marginal_effects", "goodness_of_fit"]),
    methodcaller("vif"),
    methodcaller("tidy", conf_method="profile"),
    methodcaller("cross_check", "g"),
    methodcaller("contrasts", "g"),
    methodcaller("wald", "gappy = 0"),
]


@pytest.fixture(scope="module")
def grouped():
    return sample().glm.logit(FORMULA, by="h")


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
        assert_same_table(part(table, "h", value), call(rows.glm.logit(FORMULA)))


@pytest.mark.parametrize("method", ["predict", "predict_interval", "residuals", "augment"])
def test_rows_come_back_in_their_order(df, grouped, method):
    alone = [getattr(rows.glm.logit(FORMULA), method)() for _, rows in df.groupby("h")]
    expected, result = pd.DataFrame(pd.concat(alone).sort_index()), getattr(grouped, method)()
    assert result.index.equals(df.index)
    assert_same_table(pd.DataFrame(result)[expected.columns], expected)


def test_new_rows_are_scored_by_their_own_group(df, grouped):
    new = df.tail(80)
    assert_close(grouped.predict(new), grouped.predict().tail(80))
    new = new.dropna()
    alone = df[df.h == "v"].glm.logit(FORMULA).metrics(new[new.h == "v"])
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

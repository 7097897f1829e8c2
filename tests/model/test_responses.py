"""The forms that a response may take."""

import numpy as np
import pandas as pd
import pytest
from helpers import OUTCOMES, assert_close, assert_same_fit, mentions, stat, terms

from pdlogit import GlmError, LabelWarning


@pytest.mark.parametrize("verb", ["logit", "lpm"])
@pytest.mark.parametrize(
    ("other", "event"),
    [(-1, 1), (0.0, 1.0), (False, True), ("No", "YES"), ("n", "y"), ("FALSE", "true"), ("0", "1")],
)
def test_obvious_event(df, verb, other, event):
    labelled = df.assign(y=df.y.map({0: other, 1: event}))
    fit = getattr(labelled.glm, verb)("y ~ x")
    assert_same_fit(fit, getattr(df.glm, verb)("y ~ x"))
    assert stat(fit, "event") == event
    expected = np.where(fit.predict() >= 0.5, event, other)
    assert fit.predict(type="class").tolist() == expected.tolist()


def test_yes_is_the_event_in_any_declared_order(df):
    answers = pd.Categorical(np.where(df.y, "yes", "no"), ["yes", "no"])
    assert_same_fit(df.assign(y=answers).glm.logit("y ~ x"), df.glm.logit("y ~ x"))


def test_second_level_is_the_event_with_a_warning(df):
    with pytest.warns(LabelWarning, match="lived"):
        fit = df.assign(y=np.where(df.y, "died", "lived")).glm.logit("y ~ x")
    assert_close(fit.coef, -df.glm.logit("y ~ x").coef)


@pytest.mark.parametrize(("other", "event"), [("lived", "died"), (1, 2), (7, 3), (True, False)])
def test_named_event(df, other, event):
    fit = df.assign(y=df.y.map({0: other, 1: event})).glm.logit("y ~ x", event=event)
    assert_same_fit(fit, df.glm.logit("y ~ x"))


def test_counts_of_successes_equal_a_row_per_trial(df):
    single = df.loc[df.index.repeat(df.trials)]
    single = single.assign(y=single.groupby(level=0).cumcount().to_numpy() < single.wins.to_numpy())
    counted, expanded = df.glm.logit("cbind(wins, losses) ~ x"), single.glm.logit("y ~ x")
    assert_same_fit(counted, expanded)
    assert_close(counted.confusion(), expanded.confusion())
    assert_close(counted.metrics(), expanded.metrics())


@pytest.mark.parametrize(
    ("family", "values", "parts"),
    [
        ("binomial", [1, 2], ["event"]),
        ("binomial", [0, 1, 17], ["17"]),
        ("binomial", ["no", "yes", "maybe"], ["maybe"]),
        ("binomial", [0, 0.37, 1], ["weights"]),
        ("poisson", [0, 2, -17], ["-17"]),
        ("poisson", ["few", "many"], []),
        ("negative_binomial", [0, 2, -17], ["-17"]),
        ("gamma", [1.5, 2, 0], ["0"]),
        ("multinomial", ["same"], []),
        ("ordinal", OUTCOMES, ["categor"]),
    ],
)
def test_values_that_do_not_belong_are_named(df, family, values, parts):
    with pytest.raises(GlmError, match=mentions("reply", *parts)):
        df.assign(reply=np.resize(values, len(df))).glm.fit("reply ~ x", family)


@pytest.mark.parametrize("baseline", OUTCOMES)
def test_any_outcome_can_be_the_baseline(df, baseline):
    default, moved = df.glm.multinomial("o ~ x"), df.glm.multinomial("o ~ x", baseline=baseline)
    assert moved.tidy().outcome[::2].tolist() == [o for o in OUTCOMES if o != baseline]
    assert_close(default.tidy(baseline=baseline).iloc[:, 2:], moved.tidy().iloc[:, 2:])
    assert_close(moved.predict()[OUTCOMES], default.predict())


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_outcome_labels_keep_their_type(df, family):
    fit = df.assign(o=df.o.cat.rename_categories([30, 10, 20])).glm.fit("o ~ x", family)
    chances, table = fit.predict(), fit.confusion()
    assert list(chances.columns) == list(table.index) == list(table.columns) == [30, 10, 20]
    assert_close(chances.sum(axis=1), 1)
    assert fit.predict(type="class").tolist() == chances.idxmax(axis=1).tolist()
    assert_close(table.sum(), df.o.value_counts(sort=False))


def test_ordinal_terms_are_slopes_then_cutpoints(df):
    df["o"] = df.o.cat.set_categories(["none", "low", "mid", "rare", "high"])
    assert terms(df.glm.ordinal("o ~ x + h")) == ["x", "h[T.v]", "low|mid", "mid|high"]


def test_two_outcomes_give_the_logit(df):
    logit = df.glm.logit("y ~ x")
    assert_same_fit(df.glm.multinomial("y ~ x"), logit)
    ordinal = df.astype({"y": "category"}).glm.ordinal("y ~ x")
    assert_close(ordinal.coef, [logit.coef["x"], -logit.coef["Intercept"]])

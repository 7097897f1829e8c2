"""A fit and its frame cannot change each other."""

import pickle
from contextlib import suppress

import pandas as pd
import pytest
from helpers import assert_same_table, fit_family, sample


def test_fitting_leaves_the_frame_alone(df, family, capsys):
    fit_family(df, family, "scale(x) + gappy + g", weights="w", cluster="site").augment(df)
    pd.testing.assert_frame_equal(df, sample())
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("by", [None, "h"])
def test_later_edits_to_the_frame_change_nothing(df, by):
    fit, untouched = (rows.glm.logit("y ~ x + g", weights="w", by=by) for rows in (df, sample()))
    df.loc[:99, ["x", "y", "w"]] = 1
    df.loc[:99, "g"] = "a"
    df["extra"] = 0
    df.index = df.index[::-1]
    for method in ["tidy", "augment", "confusion", "marginal_effects"]:
        assert_same_table(getattr(fit, method)(), getattr(untouched, method)())


@pytest.mark.parametrize("name", ["coef", "vcov", "history", "tidy", "predict", "residuals"])
def test_edits_to_a_result_change_nothing(df, name):
    def result(fit):
        member = getattr(fit, name)
        return member() if callable(member) else member

    fit = df.glm.logit("y ~ x")
    edited = result(fit)
    with suppress(ValueError):  # a read-only result is as good
        edited.iloc[(-1,) * edited.ndim] = 99
    assert_same_table(result(fit), result(df.glm.logit("y ~ x")))


@pytest.mark.parametrize("name", ["coef", "note"])
def test_attributes_cannot_be_set(df, name):
    fit = df.glm.logit("y ~ x")
    with pytest.raises(AttributeError):
        setattr(fit, name, 1)


def test_pickle_keeps_groups_and_what_terms_learned(df):
    fit = df.glm.logit("y ~ ns(z, 2) + cut(x, 2) + C(g, contr.sum)", by="h")
    copy = pickle.loads(pickle.dumps(fit))
    assert_same_table(copy.tidy(), fit.tidy())
    assert_same_table(copy.predict(df.tail(9)), fit.predict().tail(9))

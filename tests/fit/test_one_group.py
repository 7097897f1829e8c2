"""`group`, `formula` and `columns`."""

import pandas as pd
import pytest
from helpers import assert_same_table, fit_family, mentions, quietly

import pdlogit
from pdlogit import GlmError


def test_a_group_is_the_fit_of_its_rows(df, family, tmp_path):
    df = df.assign(x=df.x.mask(df.index % 17 == 0)).set_axis(df.index[::-1] // 2)
    group = fit_family(df, family, "x + g", by="h").group("v")
    alone = fit_family(df[df.h == "v"], family, "x + g")
    for call in ("tidy", "glance", "drop1", "dropped", "marginal_effects"):
        assert_same_table(getattr(group, call)(), getattr(alone, call)())
    pd.testing.assert_frame_equal(group.augment(), alone.augment())
    group.save(tmp_path / "fit.json")
    new = df[["x", "g"]]
    assert_same_table(pdlogit.load(tmp_path / "fit.json").predict(new), alone.predict(new))


def test_a_group_of_a_dot_formula_does_not_gain_its_key(df, tmp_path):
    df[["y", "x", "h", "w"]].glm.logit("y ~ .", by=["h", "w"]).save(tmp_path / "all.json")
    pdlogit.load(tmp_path / "all.json").group(("u", 2)).save(tmp_path / "one.json")
    assert pdlogit.load(tmp_path / "one.json").columns == ["x"]


def test_a_key_that_has_no_fit_is_refused(df):
    with quietly():
        fit = df.assign(x=df.x.mask(df.g == "c")).glm.logit("y ~ x", by="g")
    for key, parts in [("B", ["Did you mean 'b'"]), ({}, ["no group"]), ("c", ["no fit", "g='c'"])]:
        with pytest.raises(GlmError, match=mentions(*parts)):
            fit.group(key)
    with pytest.raises(GlmError, match="by="):
        fit.group("a").group("a")


def test_columns_are_all_that_predict_needs(df):
    fit = df.glm.poisson("k ~ log(z + 9) + x:g", exposure="t", by="h", weights="w", cluster="site")
    assert fit.formula == "k ~ log(z + 9) + x:g"
    assert fit.columns == ["z", "x", "g", "t", "h"]
    assert_same_table(fit.predict(df[fit.columns]), fit.predict())

"""Average levels, rates, terms, and the reason for a row that has no prediction."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, fit_family, mentions, quietly, recorded, sample
from hypothesis import given
from hypothesis import strategies as st
from paths import PATHS, forced

import pdlogit
from pdlogit import GlmError, InferenceWarning


@pytest.mark.parametrize("path", ["spelt out", "merged factors", "eliminated"])
@pytest.mark.parametrize("right", ["x + g + h", "g * x + g * h", "C(g, contr.sum) * h", "0 + g"])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_an_unseen_level_gets_the_weighted_mean_effect(df, family, right, path):
    with forced(PATHS[path]):
        fit, new = fit_family(df, family, right, weights="w"), df.head(5)
        shares = df.groupby("g").w.sum() / df.w.sum()
        expected = sum(
            share * fit.predict(new.assign(g=g), type="link") for g, share in shares.items()
        )
        mixed = pd.concat([new.assign(g="new"), new])
        assert_close(fit.predict(mixed, type="link", unseen="average")[:5], expected)
        assert_close(fit.predict(mixed, unseen="average")[5:], fit.predict(new))


@pytest.mark.parametrize("path", ["spelt out", "eliminated"])
def test_an_average_level_has_its_error(df, path):
    with forced(PATHS[path]):
        fit = df.glm.fit("cost ~ g", "gaussian", cov="HC1")
        got = fit.predict_interval({"g": "new"}, unseen="average")
    b, c = (df.g == "b").mean(), (df.g == "c").mean()
    expected = fit.wald(f"Intercept + {b} * g[T.b] + {c} * g[T.c] = 0")
    assert_close(got, expected[list(got)])


@pytest.mark.parametrize(
    ("formula", "options"), [("k ~ x", {"exposure": "t"}), ("k ~ x + offset(log(t))", {"by": "h"})]
)
def test_a_rate_is_the_mean_for_one_unit(df, formula, options):
    fit = df.glm.poisson(formula, offset="off", **options)
    assert_close(fit.predict(type="rate") * df.t, fit.predict())
    assert_close(fit.predict(df.drop(columns="t"), type="rate"), fit.predict(df.assign(t=1)))
    with pytest.raises(GlmError, match="exposure"):
        df.glm.poisson("k ~ x").predict(type="rate")


def test_terms_match_r_after_saving(df, tmp_path):
    df.glm.logit("y ~ ns(z, 3) + g * x", weights="w").save(tmp_path / "fit.json")
    parts = pdlogit.load(tmp_path / "fit.json").predict(df.head(4), type="terms")
    assert parts.columns.tolist() == ["ns(z, 3)", "g", "x", "g:x", "baseline"]
    assert_close(parts, recorded("designs")["terms"])


@given(
    st.sampled_from(["binomial", "poisson", "ordinal"]),
    st.floats(-1e4, 1e4),
    st.sampled_from(list(PATHS)),
)
def test_terms_add_up_and_average_zero(family, shift, path):
    df = sample().assign(z=lambda d: d.z + shift)
    with forced(PATHS[path]):
        fit = fit_family(df, family, "g * z + x", offset="off")
        parts = fit.predict(type="terms")
        assert_close(parts.sum(axis=1), fit.predict(type="link"))
    assert_close(parts.drop(columns="baseline").mean(), 0, atol=1e-7)


def test_terms_of_several_outcomes(df):
    fit = df.glm.multinomial("o ~ x + g")
    parts = fit.predict(type="terms")
    assert_close(
        parts.xs("high", axis=1, level="outcome").sum(axis=1), fit.predict(type="link")["high"]
    )


def test_terms_are_refused_under_separation(df):
    with quietly(), pytest.raises(GlmError, match="ridge"):
        df.assign(y=df.x > 0).glm.logit("y ~ x").predict(type="terms")


def test_a_complete_row_without_a_prediction_names_its_term(df):
    with quietly():
        fit = df.assign(a=0, b=0).glm.logit("y ~ x + a + b")
    with pytest.warns(InferenceWarning, match=mentions("3 complete rows", "of 'b' there")):
        assert fit.predict(df.assign(a=0, b=1.0 * (df.index < 3))).isna().sum() == 3


def test_augment_keeps_attrs(df):
    df.attrs["source"] = "survey"
    fit = df.glm.logit("y ~ x")
    assert fit.augment().attrs == fit.augment(df).attrs == {"source": "survey"}
    assert np.isfinite(fit.augment().leverage).all()

"""What a term learns at the fit is replayed on new rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, terms

from pdlogit import GlmError

LEARNERS = [
    "center(z):g",
    "scale(log(z))",
    "I(z / max(z) + (z > median(z)) * sd(z))",
    "poly(scale(z), 3)",
    "bs(z, df=5)",
    "ns(z, df=2):h",
    "cut(z, 4)",
    "factor(wave)",
    "C(g, contr.sum)",
    "I(z > mean(z))",
]


@pytest.mark.parametrize("term", LEARNERS)
def test_rows_score_the_same_alone_and_in_a_batch(df, term):
    fit = df.glm.logit(f"y ~ {term}")
    for rows in ([0], [199], [30, 7, 7, 112]):
        assert_close(fit.predict(df.iloc[rows].drop(columns="y")), fit.predict().iloc[rows])


@pytest.mark.parametrize("term", LEARNERS)
def test_rows_of_zero_weight_teach_nothing(df, term):
    extra = df.head(30).assign(w=0, z=50.0, g="other", wave=99)
    padded = pd.concat([extra, df]).glm.logit(f"y ~ {term}", weights="w")
    assert_same_fit(padded, df.glm.logit(f"y ~ {term}", weights="w"))


def test_numbers_are_learned_before_incomplete_rows_are_dropped(df):
    df["x"] = df.x.where(df.z < 4)
    by_hand = df.assign(z=df.z - df.z.mean())
    assert_same_fit(df.glm.logit("y ~ x + center(z)"), by_hand.glm.logit("y ~ x + z"))


def test_levels_come_from_the_fitted_rows(df):
    fit = df.assign(y=df.y.where(df.g != "a")).glm.logit("y ~ g")
    assert terms(fit) == ["Intercept", "g[T.c]"]
    assert fit.predict().isna().tolist() == (df.g == "a").tolist()


@pytest.mark.parametrize(
    "dtypes",
    [
        {"g": pd.CategoricalDtype(["c", "spare", "b", "a"])},
        {"g": "string", "wave": "Int8"},
        {"g": "object", "wave": "float64", "x": "object"},
    ],
)
def test_levels_match_by_label_whatever_the_storage(df, dtypes):
    fit = df.glm.logit("y ~ x + g + C(wave)")
    assert_close(fit.predict(df.astype(dtypes)), fit.predict())


@pytest.mark.parametrize(
    "method",
    ["predict", "predict_interval", "augment", "confusion", "metrics", "roc", "calibration"],
)
@pytest.mark.filterwarnings("ignore:.*left out 5 of 200 rows")
def test_unseen_level_is_refused_or_treated_as_missing(df, method):
    call = getattr(df.glm.logit("y ~ x + g"), method)
    new, blank = (df.assign(g=df.g.mask(df.index < 5, label)) for label in ("zinc", np.nan))
    with pytest.raises(GlmError, match="zinc"):
        call(new)
    got, want = (
        pd.DataFrame(result).select_dtypes("number")
        for result in (call(new, unseen="missing"), call(blank))
    )
    assert_close(got, want)


def test_exposure_comes_from_the_new_rows(df):
    fit = df.glm.poisson("k ~ x", exposure="t")
    assert_close(fit.predict(df.assign(t=1)), fit.predict() / df.t)


@pytest.mark.parametrize(
    "spoil", [lambda d: d.drop(columns="year"), lambda d: d.assign(year="recent")]
)
def test_new_rows_without_a_usable_column_are_refused(df, spoil):
    fit = df.glm.logit("y ~ year")
    with pytest.raises(GlmError, match="year"):
        fit.predict(spoil(df))


def test_no_new_rows_give_no_predictions(df):
    assert len(df.glm.logit("y ~ g + ns(z, 2)").predict(df.head(0))) == 0

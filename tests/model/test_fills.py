"""`missing="fill"` is the fit to a frame that was filled by hand, and scores every row."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, fit_family, quietly, stat, terms

import pdlogit


@pytest.fixture
def df(df):
    return df.assign(
        g=df.g.mask(df.index % 9 == 1), flag=(df.w > 2).astype("boolean").mask(df.index % 7 == 2)
    )


def by_hand(df):
    labels = pd.Categorical(df.g.fillna("(missing)"), ["a", "b", "c", "(missing)"])
    return df.assign(gappy=df.gappy.fillna(df.gappy.median()), gap=df.gappy.isna(), g=labels)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "site"}], ids=str)
def test_is_the_fit_filled_by_hand(df, family, options):
    fit = fit_family(df, family, "log(gappy) * x + g", missing="fill", **options)
    filled = fit_family(by_hand(df), family, "log(gappy) * x + g + gap", **options)
    assert_same_fit(fit, filled)
    assert_close(fit.predict(df), filled.predict())
    assert stat(fit, "n_dropped") == 0


def test_labels_get_a_level_and_numbers_an_indicator(df):
    fit = df.assign(w=df.w.mask(df.index < 20)).glm.logit("y ~ gappy + C(w) + flag", missing="fill")
    assert [term for term in terms(fit) if "miss" in term or "is_na" in term] == [
        "C(w)[T.(missing)]",
        "flag[T.(missing)]",
        "is_na(gappy)[T.True]",
    ]


def test_a_new_gap_gets_the_median_or_the_average_level(df, tmp_path):
    df.glm.logit("y ~ x + h", missing="fill").save(tmp_path / "fit.json")
    fit = pdlogit.load(tmp_path / "fit.json")
    expected = fit.predict(df.assign(x=df.x.median()), type="link").mean()
    for rows in ({"x": None, "h": None}, pd.DataFrame({"x": [np.nan], "h": [np.nan]})):
        assert_close(fit.predict(rows, type="link"), expected)
    with pytest.raises(pdlogit.GlmError, match="never saw"):
        fit.predict({"x": 0, "h": "new"})


def test_gaps_in_the_same_rows_share_an_indicator(df):
    fit = df.assign(z=df.z.mask(df.gappy.isna())).glm.logit("y ~ gappy + z", missing="fill")
    assert terms(fit) == ["Intercept", "gappy", "z", "is_na(gappy)[T.True]"]
    assert fit.predict({"gappy": 2.0, "z": None}).notna().all()


def test_gaps_in_rows_without_a_response_get_no_indicator(df):
    fit = df.assign(y=df.y.mask(df.gappy.isna())).glm.logit("y ~ gappy", missing="fill")
    assert terms(fit) == ["Intercept", "gappy"]


def test_the_formula_may_deal_with_gaps_itself(df):
    assert_same_fit(
        *(df.glm.logit(f, missing="fill") for f in ("y ~ gappy + is_na(gappy)", "y ~ gappy"))
    )


def test_each_group_learns_its_own(df):
    df = df.assign(gappy=df.gappy.mask(df.h == "u", df.t))
    fit = df.glm.logit("y ~ gappy + g", missing="fill", by="h")
    for _, rows in df.groupby("h"):
        assert_close(
            fit.predict()[rows.index], rows.glm.logit("y ~ gappy + g", missing="fill").predict()
        )


def test_gaps_that_separate(df):
    with quietly():
        fit = df.assign(y=df.y.mask(df.gappy.isna(), 1)).glm.logit("y ~ gappy", missing="fill")
    assert fit.coef.iloc[-1] == np.inf


def test_on_dask(df):
    dd = pytest.importorskip("dask.dataframe")
    frames = dd.from_pandas(df, 4), df
    assert_same_fit(*(frame.glm.logit("y ~ gappy + g + flag", missing="fill") for frame in frames))

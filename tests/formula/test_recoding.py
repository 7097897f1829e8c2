"""The functions that fill, pool and bin: what they learn, and that it lasts."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, mentions, stat, terms
from hypothesis import given
from hypothesis import strategies as st

import pdlogit
from pdlogit import GlmError
from pdlogit.formula.contrasts import orthonormal_polynomials


@pytest.fixture
def rows(df):
    holes = df.index % 7 == 0
    return df.assign(text=df.g.mask(holes), flag=(df.x > -0.5).astype("boolean").mask(holes))


BY_HAND = {
    "fill(gappy)": lambda d: d.gappy.fillna(d.gappy.median()),
    "fill(gappy, -1)": lambda d: d.gappy.fillna(-1),
    "fill(log(gappy), mean(x))": lambda d: np.log(d.gappy).fillna(d.x.mean()),
    "fill(text)": lambda d: d.text.fillna("z"),
    "fill(text, 'b')": lambda d: d.text.fillna("b"),
    "fill(flag)": lambda d: d.flag.fillna(True),
    "fill(flag, FALSE)": lambda d: d.flag.fillna(False),
    "lump(site, min_n=17)": lambda d: d.site.where(
        d.groupby("site").site.transform("size") >= 17, 99
    ).astype("category"),
    "qcut(x, 4)": lambda d: pd.qcut(d.x, 4),
    "clip(x, -1, z / 4)": lambda d: d.x.clip(-1, d.z / 4),
    "clip(x, upper=0)": lambda d: d.x.clip(upper=0),
    "np.where(x > 0, np.maximum(z, 3), np.floor(t))": lambda d: np.where(
        d.x > 0, np.maximum(d.z, 3), np.floor(d.t)
    ),
    "ifelse(x > 0, text, 'none')": lambda d: d.text.where(d.x > 0, "none"),
    "cut(x, [-np.inf, 0, np.inf])": lambda d: d.x > 0,
    "C(g, Treatment('b'))": lambda d: pd.Categorical(d.g, list("bac")),
    "C(site, Treatment(reference=3))": lambda d: d.site.where(d.site != 3, -1).astype("category"),
    "log(Q('z'))": lambda d: np.log(d.z),
    "interaction(flag, h)": lambda d: (d.h + d.flag.astype("string")).astype(object),
    "I(10 * site // 3)": lambda d: 10 * d.site // 3,
}


@pytest.mark.parametrize("term", BY_HAND)
def test_equals_the_column_by_hand_and_lasts_through_saving(rows, term, tmp_path):
    fit = rows.glm.lpm(f"y ~ {term}")
    assert_same_fit(fit, rows.assign(v=BY_HAND[term](rows)).glm.lpm("y ~ v"))
    fit.save(tmp_path / "fit.json")
    loaded = pdlogit.load(tmp_path / "fit.json")
    assert_close(loaded.predict(rows.tail(9)), fit.predict().tail(9))
    singly = [loaded.predict(row).item() for row in rows.head(15).to_dict("records")]
    assert_close(singly, fit.predict().head(15))


def test_frequencies_count_as_repeated_rows(rows):
    formula = "y ~ fill(gappy) + qcut(x, 3) + lump(site, min_n=40)"
    repeated = rows.loc[rows.index.repeat(rows.w)].glm.lpm(formula)
    assert_close(rows.glm.lpm(formula, weights="w", weight_type="frequency").coef, repeated.coef)


def test_each_group_learns_its_own(rows):
    formula = "y ~ fill(gappy) + qcut(x, 2)"
    alone = rows[rows.h == "v"].glm.lpm(formula)
    assert_close(rows.glm.lpm(formula, by="h").predict()[rows.h == "v"], alone.predict())


def test_rare_and_unseen_levels_are_one(df):
    df.loc[:3, "g"] = ["p", "p", "q", "r"]
    fit = df.glm.lpm("y ~ lump(g, min_n=3)")
    assert terms(fit)[-1] == "lump(g, min_n=3)[T.(other)]"
    assert_close(fit.predict({"g": ["p", "new", None]}), [df.y[:4].mean()] * 2 + [np.nan])


def test_an_unseen_level_is_average_if_none_was_rare(df):
    assert_close(df.glm.lpm("y ~ lump(g)").predict({"g": "new"}), df.y.mean())


def test_a_combination_that_the_fit_never_saw_is_named(df):
    fit = df.query("g != 'a' or h != 'v'").glm.lpm("y ~ interaction(g, h)")
    with pytest.raises(GlmError, match=mentions("a.v")):
        fit.predict(df)


@given(st.lists(st.integers(0, 5), min_size=8, max_size=30), st.integers(2, 9))
def test_qcut_has_a_bin_for_every_value_despite_ties(values, bins):
    rows = pd.DataFrame({"x": values * 2, "y": np.arange(2 * len(values)) ** 0.5})
    try:
        fit = rows.glm.fit(f"y ~ qcut(x, {bins})", "gaussian")
    except GlmError as error:
        assert "one bin" in str(error)
        assert np.quantile(rows.x, 1 / bins) == rows.x.max()
    else:
        assert fit.predict({"x": np.linspace(-9, 9, 181)}).notna().all()


def test_fill_keeps_the_rows_that_is_na_needs(df):
    with pytest.raises(GlmError, match=mentions("fill(gappy)", "missing='fill'")):
        df.glm.logit("y ~ gappy + is_na(gappy)")
    assert stat(df.glm.logit("y ~ fill(gappy) + is_na(gappy)"), "nobs") == len(df)


def test_as_numeric_reads_labels_that_are_numbers(df):
    for stored in (df.site.astype(str), (df.site * 1.0).astype("category")):
        assert_same_fit(df.assign(v=stored).glm.lpm("y ~ as.numeric(v)"), df.glm.lpm("y ~ site"))


@pytest.mark.parametrize("term", ["as.numeric(v)", "fill(v)", "log(v)", "v"])
def test_a_word_among_numbers_is_named_even_in_a_dropped_row(df, term):
    df["v"] = df.site.astype(str).mask(df.index == 0, "unknown")
    df.loc[0, "x"] = 0 if term == "as.numeric(v)" else np.nan
    with pytest.raises(GlmError, match="unknown"):
        df.glm.lpm(f"y ~ x + {term}")


@pytest.mark.parametrize("count", [3, 80, 400])
def test_polynomial_contrasts_obey_their_exact_recurrence(count):
    """In the basis of the discrete Chebyshev polynomials, x is a known tridiagonal matrix."""
    x, k = np.arange(count) - (count - 1) / 2, np.arange(1.0, count)
    basis = orthonormal_polynomials(x)
    beside = np.diag(np.sqrt(k**2 * (count**2 - k**2) / (16 * k**2 - 4)), 1)
    assert_close(basis * x @ basis.T, beside + beside.T, atol=1e-10)

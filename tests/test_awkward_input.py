"""Awkward formulas, labels, dates and groups, each with its right answer."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, quietly, stat, terms

import pdlogit
from pdlogit import GlmError, LabelWarning
from pdlogit.runtime import thresholds


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("x + (z - x)", ["Intercept", "x", "z"]),
        ("x + (z - 1)", ["x", "z"]),
        ("(x + z - z)^2", ["Intercept", "x"]),
        (". + offset(z)", ["Intercept", "x"]),
    ],
)
def test_terms(df, right, expected):
    assert terms(df[["y", "x", "z"]].glm.logit(f"y ~ {right}")) == expected


def test_nested_cbind_keeps_each_column_once(df):
    assert_same_fit(df.glm.logit("y ~ cbind(x, cbind(z, t))"), df.glm.logit("y ~ x + z + t"))


def test_dates_stay_dates_as_levels(df):
    fit = df.assign(day=pd.to_datetime(df.w, unit="D")).glm.logit("y ~ C(day)")
    assert terms(fit)[1] == "C(day)[T.1970-01-03]"
    assert_close(
        fit.marginal_effects().estimate, df.glm.logit("y ~ C(w)").marginal_effects().estimate
    )


@pytest.mark.parametrize("spoil", [lambda v: f"{v} kg", lambda v: "?" if v % 3 == 0 else str(v)])
def test_amounts_as_labels_are_noticed(df, spoil):
    df["mass"] = [spoil(row % 30) for row in range(len(df))]
    with pytest.warns(LabelWarning, match="mass"):
        df.glm.lpm("y ~ mass")
    with pytest.warns(LabelWarning, match="mass"):
        df.glm.as_factors()


def test_labels_that_differ_in_their_encoding(df):
    with pytest.warns(LabelWarning):
        df.assign(g=df.g.map({"a": "\u00e9", "b": "e\u0301", "c": "c"})).glm.logit("y ~ g")


def test_table_takes_one_column_across(df):
    with pytest.raises(GlmError, match="List the others"):
        df.glm.table("y", ["g", "h"])


def test_firth_on_an_uncentred_interaction(df):
    far = df.assign(x=1950 + 10 * df.x, z=50 + df.z)
    fits = (frame.glm.logit("y ~ x * z", method="firth") for frame in (far, df))
    assert_close(*(fit.predict() for fit in fits))


def test_tied_lowest_predictions_keep_their_own_bin(df):
    table = df.glm.logit("y ~ h").calibration()
    assert_close(table.observed, np.sort(df.groupby("h").y.mean()))


def test_stall_is_noticed_between_gradient_passes(df, monkeypatch):
    monkeypatch.setattr(thresholds, "CHEAP_CURVATURE_CELLS", 0)
    with quietly():
        assert stat(df.assign(y=df.y * (df.g != "b")).glm.logit("y ~ x + g"), "iterations") < 20


def test_order_of_a_compared_category_is_that_of_the_fit(df, tmp_path):
    fit = df.glm.logit("y ~ I(o >= 'mid')")
    fit.save(tmp_path / "fit.json")
    for scorer in (fit, pdlogit.load(tmp_path / "fit.json")):
        assert_close(scorer.predict(df.astype({"o": str}).glm.as_factors()), fit.predict())


@pytest.mark.parametrize("relabel", [lambda w: w + 2**60, lambda w: [Decimal(v) / 10 for v in w]])
def test_effects_of_levels_that_no_float_holds(df, relabel):
    fits = (frame.glm.logit("y ~ C(w) + x") for frame in (df.assign(w=relabel(df.w)), df))
    assert_close(*(fit.marginal_effects().estimate for fit in fits))


def test_effects_at_a_value_outside_every_bin(df):
    with pytest.raises(GlmError, match="cut"):
        df.glm.logit("y ~ cut(z, 3) + x").marginal_effects(at={"z": 50})


def test_float32_is_compared_and_differentiated_like_float64(df):
    df = df.assign(year=2000.0 + df.site, dose=(df.w * 0.7).round(1))
    narrow = df.astype({"year": "float32", "dose": "float32"})
    fits = (frame.glm.logit("y ~ year * h + I(dose >= 1.4)") for frame in (narrow, df))
    assert_close(*(fit.marginal_effects().estimate for fit in fits))


@pytest.mark.parametrize("labels", [["Never", "1-3 a week", "Daily"], ["b", "b", "a"]])
def test_outcomes_that_are_only_sorted_are_refused(df, labels):
    df["o"] = df.o.astype(str).map(dict(zip(["low", "mid", "high"], labels))).astype("category")
    with pytest.raises(GlmError, match="as_ordered"):
        df.glm.ordinal("o ~ x")
    assert df.assign(o=df.o.cat.as_ordered()).glm.ordinal("o ~ x").coef.notna().all()


@pytest.mark.parametrize("day", ["'1970-01-03'", "moment", "nanoseconds"])
def test_dates_are_compared_in_their_own_zone(df, day):
    df["day"] = pd.to_datetime(df.w, unit="D").dt.tz_localize("Asia/Tokyo")
    context = {
        "moment": pd.Timestamp("1970-01-03"),
        "nanoseconds": np.datetime64("1970-01-03", "ns"),
    }
    assert_same_fit(
        df.glm.logit(f"y ~ I(day >= {day})", context=context), df.glm.logit("y ~ I(w >= 2)")
    )


@pytest.mark.parametrize("new", [20200105, "2020-01-05"])
def test_new_rows_must_have_dates_where_the_fit_had(df, new):
    fit = df.assign(day=pd.to_datetime(df.w, unit="D")).glm.logit("y ~ day")
    with pytest.raises(GlmError, match="to_datetime"):
        fit.predict(pd.DataFrame({"day": [new]}))


def test_renaming_a_result_leaves_the_frame_alone(df):
    df.glm.logit("y ~ x").predict(df).index.name = "row"
    df.glm.complete_cases().columns.name = "column"
    assert (df.index.name, df.columns.name) == (None, None)


def test_value_outside_every_bin_can_be_missing(df):
    fit, new = df.glm.logit("y ~ cut(z, 3)"), pd.DataFrame({"z": [2, 99]})
    with pytest.raises(GlmError, match="99"):
        fit.predict(new)
    assert fit.predict(new, unseen="missing").isna().tolist() == [False, True]


def test_group_that_lacks_an_outcome(df):
    df = df[(df.h != "u") | (df.o != "low")]
    fit = df.glm.multinomial("o ~ x", by="h")
    assert list(fit.predict().columns) == ["low", "mid", "high"]
    assert_close(fit.predict().sum(axis=1, skipna=False), 1)
    assert fit.confusion().to_numpy().sum() == len(df)
    with pytest.warns(pdlogit.GlmWarning, match="h='u'"):
        assert set(fit.tidy(baseline="low").h) == {"v"}


def test_interval_of_several_outcomes_without_rows(df):
    assert df.glm.ordinal("o ~ x").predict_interval(df.head(0)).shape == (0, 12)


def test_compare_aligns_levels_whatever_their_names(df):
    fit = df.assign(g=df.g.map({"a": "1 - 2", "b": "3 - 4", "c": "5"})).glm.logit("y ~ g + C(w)")
    assert pdlogit.compare(a=fit, b=fit.marginal_effects()).term.tolist() == terms(fit)


def test_columns_named_by_numbers(df):
    assert_same_fit(
        df[["y", "x"]].set_axis([0, 1], axis=1).glm.logit("`0` ~ ."), df.glm.logit("y ~ x")
    )


def test_percentages_are_no_probabilities(df):
    with pytest.raises(GlmError, match="percentages"):
        df.assign(p=np.linspace(1, 99, len(df))).glm.metrics("y", "p")


def test_reference_is_one_level(df):
    assert terms(df.assign(w=-df.w).glm.logit("y ~ C(w, ref=-1)"))[1] == "C(w, ref=-1)[T.-4]"
    with pytest.raises(GlmError, match="one level"):
        df.glm.logit("y ~ C(g, ref=contr.sum)")

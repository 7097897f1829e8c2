"""Kinds of fault that sweeps and reviews have found, each with its right answer."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, quietly, stat, terms

from pdlogit import GlmError, LabelWarning
from pdlogit.solver import problem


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
    assert "1970-01-02" in terms(fit)[1]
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


def test_table_takes_one_column_on_each_axis(df):
    with pytest.raises(GlmError, match="one column"):
        df.glm.table(["g", "h"], "y")


def test_firth_on_an_uncentred_interaction(df):
    far = df.assign(x=1950 + 10 * df.x, z=50 + df.z)
    fits = (frame.glm.logit("y ~ x * z", method="firth") for frame in (far, df))
    assert_close(*(fit.predict() for fit in fits))


def test_tied_lowest_predictions_keep_their_own_bin(df):
    table = df.glm.logit("y ~ h").calibration()
    assert_close(table.observed, np.sort(df.groupby("h").y.mean()))


def test_stall_is_noticed_between_gradient_passes(df, monkeypatch):
    monkeypatch.setattr(problem, "_CHEAP", 0)
    with quietly():
        assert stat(df.assign(y=df.y * (df.g != "b")).glm.logit("y ~ x + g"), "iterations") < 20

"""Regression tables, against the fits' own tables."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from helpers import fit_family, mentions, quietly, stat

from pdlogit import GlmError, regression_table


def cells(table):
    return [f"{r.estimate:.2f} ({r.conf_low:.2f}, {r.conf_high:.2f})" for r in table.itertuples()]


def row(table, variable, level=""):
    return table.loc[(variable, level)].tolist()


def test_crude_beside_adjusted(df):
    fit, crude = df.glm.logit("y ~ x + g"), df.glm.screen("y ~ x + g")
    table = regression_table({"Crude": crude, "Adjusted": fit})
    assert table.columns.tolist() == ["Crude: odds ratio", "Adjusted: odds ratio"]
    assert table.index.names == ["variable", "level"]
    assert table.index[:5].tolist() == [("x", ""), ("g", "a"), ("g", "b"), ("g", "c"), ("N", "")]
    ratios = df.glm.screen("y ~ x + g", exponentiate=True), fit.tidy(exponentiate=True)[1:]
    for (_, column), expected in zip(table.items(), ratios):
        x, b, c = cells(expected)
        assert column.tolist()[:5] == [x, "reference", b, c, "200"]
    assert row(table, "AIC") == ["", f"{stat(fit, 'aic'):.1f}"]
    assert "Note" not in table.index
    assert regression_table({"Crude": ratios[0], "Adjusted": fit}).equals(table)


def test_every_family_on_the_link_scale_has_all_of_tidy(df, family):
    fit = fit_family(df, family)
    table = regression_table({"": fit}, exponentiate=False, cells="{estimate:.6f}")
    body = table[: table.index.get_loc(("N", ""))].to_numpy().ravel()
    assert sorted(body[body != "reference"]) == sorted(f"{b:.6f}" for b in fit.coef)


def test_ratios_are_named_and_have_no_constants(df):
    fits = {
        "a": df.glm.poisson("k ~ x"),
        "b": df.glm.ordinal("o ~ x"),
        "c": df.glm.ordinal("o ~ x", link="probit"),
    }
    table = regression_table(fits)
    assert table.columns.tolist() == ["a: rate ratio", "b: odds ratio", "c: coefficient"]
    assert "Intercept" not in table.index
    assert row(table, "Cutpoint", "low / mid") == ["", "", cells(fits["c"].tidy())[1]]
    assert row(table, "Response") == ["k", "o", "o"]


def test_groups_and_outcomes_get_columns(df):
    table = regression_table({"M": df.glm.multinomial("o ~ x", by="h")})
    assert table.columns[1] == "M, h = u, outcome = high: odds ratio"
    expected = df.glm.multinomial("o ~ x", by="h").tidy(exponentiate=True).query("term == 'x'")
    assert row(table, "x") == cells(expected)
    assert set(row(table, "Baseline outcome")) == {"low"}
    assert "Note" not in table.index


def test_each_fit_has_its_own_reference_and_interactions_align(df):
    other = df.glm.as_factors(ref={"g": "c"})
    fits = {"a": df.glm.logit("y ~ C(w) + g * x"), "b": other.glm.logit("y ~ x * g")}
    table = regression_table(fits, labels={"g": "Group", ("g", "b"): "Bee", ("w", 1): "One"})
    assert (table.loc["Group"] == "reference").to_numpy().tolist() == [[1, 0], [0, 0], [0, 1]]
    assert "One" in table.loc["w"].index
    assert all(row(table, "Group \N{MULTIPLICATION SIGN} x", "Bee"))


def test_fits_on_different_rows_are_noted(df):
    def notes(**fits):
        table = regression_table(fits)
        return row(table, "Note") if "Note" in table.index else None

    full, gappy = df.glm.logit("y ~ x"), df.glm.logit("y ~ x + gappy")
    assert notes(a=full, b=gappy) == ["", "different rows from a"]
    assert notes(a=df[:100].glm.logit("y ~ x"), b=df[100:].glm.logit("y ~ x + z"))[1]
    shuffled = df.dropna().sample(frac=1, random_state=0).reset_index(drop=True)
    assert notes(a=gappy, b=shuffled.glm.logit("y ~ x", weights="w")) is None
    table = regression_table({"a": df.glm.screen("y ~ x + gappy")})
    assert row(table, "N") == [f"{stat(gappy, 'nobs')} to 200"]
    assert row(table, "Note") == ["different rows by term"]


def test_cells_and_digits(df):
    fit = df.glm.logit("y ~ x")
    x = fit.tidy(exponentiate=True).iloc[1]
    assert x.p_value < 0.001
    template = "{estimate}{stars} [{std_error:.4f}] {statistic}, p {p_value}"
    expected = f"{x.estimate:.1f}*** [{x.std_error:.4f}] {x.statistic:.1f}, p <0.001"
    assert row(regression_table({"a": fit}, cells=template, digits=1), "x") == [expected]


def test_a_narrow_interval_gets_the_digits_that_part_its_ends(df):
    table = regression_table({"a": df.assign(x=df.x * 1000).glm.logit("y ~ x")})
    _, low, high = re.findall(r"[\d.]+", row(table, "x")[0])
    assert float(low) < float(high)


def test_estimates_that_are_not_finite(df):
    sure = df.assign(up=df.y * (df.index < 20), N=df.z)
    with quietly():
        table = regression_table({"a": sure.glm.logit("y ~ x + I(2 * x) + up + N")})
    assert table.iloc[1:3, 0].tolist() == ["aliased", "inf"]
    assert row(table, "N (model)") == ["200"]


def test_its_own_words_are_not_markup(df):
    fits = {
        "a": df.glm.ordinal("o ~ x * g", link="probit"),
        "b": df.glm.lpm("y ~ gappy", cov="HC1"),
    }
    table = regression_table(fits)
    assert not re.search(r"[%&_#$^|{}\\]", text := table.to_csv())
    assert np.array_equal(pd.read_csv(io.StringIO(text), dtype=str).fillna("").iloc[:, 2:], table)


@pytest.mark.parametrize(
    ("options", "parts"),
    [
        ({"cells": "{estimat}"}, ["Did you mean 'estimate'"]),
        ({"cells": "{estimate.real}"}, ["no field"]),
        ({"cells": "{estimate"}, ["cells="]),
        ({"cells": "{estimate:s}"}, ["cells="]),
        ({"cells": 3}, ["cells=3"]),
        ({"digits": -1}, ["digits=-1"]),
        ({"labels": {"X": "Dose"}}, ["Did you mean 'x'"]),
        ({"labels": ["x"]}, ["dict"]),
        ({"exponentiate": "yes"}, ["True or False"]),
        ({"exponentiate": True}, ["'a'", "no ratios"]),
    ],
)
def test_options_are_checked(df, options, parts):
    with pytest.raises(GlmError, match=mentions(*parts)):
        regression_table({"a": df.glm.probit("y ~ x")}, **options)


def test_what_is_no_fit_is_refused(df):
    fit = df.glm.logit("y ~ x")
    for fits, part in [
        ([fit], "maps each heading"),
        ({}, "maps each heading"),
        ({"a": "y ~ x"}, "is a str"),
        ({"a": df}, "'estimate'"),
        ({"a": pd.concat([fit.tidy()] * 2)}, "several rows"),
        ({"a": fit.tidy()[["term", "estimate"]]}, "'conf_low'"),
    ]:
        with pytest.raises(GlmError, match=part):
            regression_table(fits)

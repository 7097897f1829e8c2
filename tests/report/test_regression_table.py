"""Regression tables, against the fits' own tables."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import fit_family, mentions, quietly, stat
from hypothesis import given
from hypothesis import strategies as st

import pdlogit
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


@given(st.lists(st.text(" -/:[]T.a", min_size=1, max_size=6), min_size=3, max_size=3, unique=True))
def test_no_label_is_parsed(levels):
    levels = [f"<{level}>" for level in levels]
    frame = pd.DataFrame({"a:b": pd.Categorical(levels * 4, levels), "y": [0, 1] * 6})
    with quietly():
        fit, crude = frame.glm.logit("y ~ `a:b`"), frame.glm.screen("y ~ `a:b`")
    table = regression_table({"a": fit, "b": crude, "c": fit.marginal_effects()}).loc["a:b"]
    assert table.index.tolist() == levels
    assert (table != "").all().all()


def test_tables_of_effects_share_the_rows_of_the_fit(df):
    fit = df.glm.logit("y ~ x + C(w)")
    tables = {
        "a": fit.marginal_effects(conf_level=0.9),
        "b": fit.marginal_effects(scale="ratio"),
        "c": fit.tidy(conf_method="profile"),
        "d": fit.odds_ratios(),
    }
    table = regression_table({"fit": fit} | tables)
    quantities = ["odds ratio", "marginal effect", "risk ratio", "estimate", "odds ratio"]
    assert [name.split(": ")[1] for name in table] == quantities
    assert table.loc["w"].iloc[0].tolist() == ["reference"] * 5
    last = [cells(tables[name])[-1] for name in "abc"]
    assert table.loc["w"].iloc[-1].tolist()[1:4] == last
    assert table.iloc[:5, 0].equals(table.iloc[:5, 4])
    assert row(table, "Confidence level")[:2] == ["0.95", "0.9"]


def test_two_values_and_bins_of_a_number_share_their_rows_too(df):
    fit = df.assign(ten=10 * df.edge).glm.poisson("k ~ y + cut(x, 3) + ten")
    effects = fit.marginal_effects()
    table = regression_table({"a": fit, "b": effects})
    assert (table.iloc[:4] != "").all().all()
    assert table.loc["ten"].index.tolist() == ["", "10 - 0"]  # It is no effect per unit.
    both = pdlogit.compare(a=fit, b=effects).dropna()
    assert both.term.tolist() == fit.tidy().term.tolist()[1:4]


def test_margins_say_what_they_are(df):
    risks, counts = df.glm.logit("y ~ x + g").margins(), df.glm.poisson("k ~ x + g").margins("g")
    table = regression_table({"a": risks, "b": counts})
    assert table.columns.tolist() == ["a: predicted probability", "b: predicted mean"]
    assert row(table, "All rows") == [*cells(risks), ""]
    assert row(table, "N") == [str(len(df))] * 2
    with pytest.raises(GlmError, match="no ratios"):
        regression_table({"b": counts}, exponentiate=True)


def test_a_small_clear_effect_is_told_from_zero_and_from_its_interval():
    slope = {"term": ["age"], "estimate": -0.0054, "conf_low": -0.0072, "conf_high": -0.0036}
    assert regression_table({"": pd.DataFrame(slope)}).iloc[0, 0] == "-0.005 (-0.007, -0.004)"


def test_a_fit_imports_neither_margins_nor_summaries():
    code = "import sys, pdlogit; pdlogit.datasets.study_hours().glm.logit('passed ~ hours').tidy()"
    modules = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    assert not re.findall(rb"pdlogit\.(?:inference\.margins\.|report\.(?:summary|cells))", modules)


def test_subgroups_margins_and_contrasts(df):
    fit = df.glm.logit("y ~ x + g * h")
    effects = fit.marginal_effects("g", by="h")
    table = regression_table({"": effects})
    assert "N" not in table.index
    assert table.columns.tolist() == ["h = u: marginal effect", "h = v: marginal effect"]
    assert table.loc["g"].iloc[1:].to_numpy().T.ravel().tolist() == cells(effects)
    assert regression_table({"": fit.margins("g")}).loc["g"].iloc[:, 0].tolist() == cells(
        fit.margins("g")
    )
    pairs = regression_table({"": fit.contrasts("g", by="h")})
    assert pairs.loc["g"].index.tolist() == ["b / a", "c / a", "c / b"]
    assert pairs.iloc[:3, 0].tolist() == cells(fit.contrasts("g", by="h", exponentiate=True))[:3]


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
    assert table.iloc[1:3, 0].tolist() == ["aliased", "inf (separation)"]
    assert row(table, "N (model)") == ["200"]


def test_a_loaded_fit_makes_the_same_table(df, tmp_path):
    fit = df.glm.logit("y ~ x + g", cluster="site")
    fit.save(tmp_path / "fit.json")
    table = regression_table({"a": fit, "b": pdlogit.load(tmp_path / "fit.json")})
    assert table.iloc[:, 0].equals(table.iloc[:, 1])
    assert row(table, "Clusters") == ["15", "15"]


def test_levels_in_place_of_an_intercept_are_no_ratios(df):
    table = regression_table({"a": df.glm.logit("y ~ 0 + g"), "b": df.glm.logit("y ~ 0 + g + x")})
    assert table.columns.tolist() == ["a: coefficient", "b: odds ratio"]
    assert (table.loc["g"] != "").to_numpy().tolist() == [[True, False]] * 3


def test_penalised_and_mixed_fits(df):
    df["k"] *= 1 + df.site % 4
    ridge = df.glm.poisson("k ~ x + g", penalty="ridge", strength=0.1)
    mixed = df.glm.poisson("k ~ x + (1 | site)")
    table = regression_table({"a": ridge, "b": mixed})
    assert row(table, "g", "a") == [
        f"{ridge.coef['g[a]']:.2f}",
        "",
    ]  # It has no reference, and so no ratio.
    assert regression_table({"a": ridge}, exponentiate=True).columns[0] == "a: exp(estimate)"
    assert row(table, "Penalty strength") == ["0.1", ""]
    spread = f"{mixed.variance_components().std_dev[0]:.3f}"
    assert row(table, "Random effect SD", "site: Intercept") == ["", spread]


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

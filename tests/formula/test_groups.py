"""Bars in a formula, and the groupings that follow them."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, mentions
from hypothesis import given, settings
from hypothesis import strategies as st

from pdlogit import GlmError
from pdlogit.formula.parse import parse
from pdlogit.frame.columns import Columns
from pdlogit.frame.source import source_of
from pdlogit.model.options import Options
from pdlogit.model.prepare import prepare
from pdlogit.model.recipe import Recipe


def spelt_out(formula):
    """With every intercept written, and every grouping on its own."""

    def side(part):
        names = (":".join(variable.name for variable in term) for term in part.terms)
        return " + ".join([str(int(part.intercept)), *names])

    random = (f"({side(r)} {'|' if r.correlated else '||'} {r.group.name})" for r in formula.random)
    absorbed = " + ".join(group.name for group in formula.absorbed)
    return " + ".join([side(formula), *random]) + (absorbed and f" | {absorbed}")


@pytest.mark.parametrize(
    ("right", "meaning"),
    [
        ("x | a + b:c", "1 + x | a + b:c"),
        ("1 | a / b", "1 | a + a:b"),
        (". | a", "1 + x + b | a"),
        ("(1 | a)", "1 + (1 | a)"),
        ("(x | a) + x", "1 + x + (1 + x | a)"),
        ("(1|a) - 1 + x", "0 + x + (1 | a)"),
        ("((1 | a)) + (0 + x | a)", "1 + (1 | a) + (0 + x | a)"),
        ("x + (1 + x || a / b)", "1 + x + (1 + x || a) + (1 + x || a:b)"),
        (". + (x - 1 | a)", "1 + x + b + (0 + x | a)"),
        ("I(a | b) + (1 | cut(x, 3))", "1 + I(a | b) + (1 | cut(x, 3))"),
        ("`p|q` + I(a == '|') | `(r`", "1 + p|q + I(a == '|') | (r"),
    ],
)
def test_meaning(right, meaning):
    assert spelt_out(parse(f"y ~ {right}", ["y", "x", "a", "b"])) == meaning


@pytest.mark.parametrize(
    ("right", "parts"),
    [
        ("x |", ["ends"]),
        ("| a", ["missing", "1"]),
        ("x | 1", ["groups"]),
        ("x | a - 1", ["Move"]),
        ("x | .", ["dot"]),
        ("x | a | b", ["a + b"]),
        ("x || a", ["(1 + x || b)"]),
        ("x | a^b", ["a:b"]),
        ("x | y", ["response"]),
        ("x | a + offset(t)", ["offset"]),
        ("x + 1 | a", ["brackets"]),
        ("x * (1 | a)", ["+"]),
        ("x - (1 | a)", ["+"]),
        ("(1 | (1 | a))", ["+"]),
        ("(0 | a)", ["Nothing varies"]),
        ("(1 | )", ["missing"]),
        ("(1 | a) + (x | a)", ["repeats", "0 + x"]),
        ("(1 | a / b) + (1 | b:a)", ["repeats"]),
    ],
)
def test_refusals(right, parts):
    with pytest.raises(GlmError, match=mentions(*parts)):
        parse(f"y ~ {right}")


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"ab10.()|+-:/* ", "||", "(1|a)", "(x|b)"]), max_size=9))
def test_any_scraps_are_refused_or_mean_what_they_are_spelt_out_as(scraps):
    try:
        formula = parse("y ~ " + "".join(scraps), ["a", "b", "x"])
    except GlmError:
        return
    again = parse("y ~ " + spelt_out(formula))
    assert set(map(frozenset, again.terms)) == set(map(frozenset, formula.terms))
    assert (len(again.random), len(again.absorbed)) == (len(formula.random), len(formula.absorbed))


def model_of(frame, formula):
    source = source_of(frame)
    return prepare(Recipe.of(formula, Options.checked("binomial"), None, source), source)[0]


def test_groups_match_in_new_rows_of_other_types(df):
    df["day"] = pd.to_datetime(df.wave, unit="D")
    model = model_of(df, "y ~ x | site + site:g + day")
    assert model.variables[3].levels == tuple(sorted(set(zip(df.site, df.g))))
    fitted = model.rows(Columns(df), "predict", "refuse").columns
    new = df.astype({"site": float, "g": "category"}).assign(day=df.day.dt.date)[::-7]
    for columns in (Columns(new), source_of(new.to_dict("records")).columns):
        assert_close(model.rows(columns, "predict", "refuse").columns, np.array(fitted)[:, ::-7])


def test_groups_are_the_same_in_partitions(df):
    dd = pytest.importorskip("dask.dataframe")
    parts = [df[:20], df[20:90].astype({"site": float}), df[90:]]
    lazy = dd.from_map(lambda at: parts[at], range(3), meta=df[:0], enforce_metadata=False)
    models = [model_of(frame, "y ~ x + (1 | site / g)") for frame in (lazy, df)]
    for got, expected in zip(*(model.variables[1:] for model in models), strict=True):
        assert got.levels == expected.levels
        assert_close(got.shares, expected.shares)

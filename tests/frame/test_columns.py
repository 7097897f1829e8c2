"""How a column is read."""

from decimal import Decimal
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, mentions, stat, terms

from pdlogit import GlmError, LabelWarning


def stored_as(column, dtype):
    if "pyarrow" in dtype:
        pytest.importorskip("pyarrow")
    return column.astype(dtype)


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "float16", "Int8", "object", "int8[pyarrow]", "float[pyarrow]"]
)
def test_numbers_are_read_as_float64(df, dtype):
    formula = "y ~ I(wave - site) + I(site * site * site * site * site)"
    narrow = df.assign(site=stored_as(df.site, dtype), wave=stored_as(df.wave, dtype))
    assert_same_fit(narrow.glm.logit(formula), df.glm.logit(formula))


def test_objects_of_mixed_number_types_are_numbers(df):
    kinds = [int, float, Decimal, np.int16]
    mixed = pd.Series([kinds[row % 4](v) for row, v in enumerate(df.site)], dtype=object)
    assert_same_fit(df.assign(site=mixed).glm.logit("y ~ site"), df.glm.logit("y ~ site"))


@pytest.mark.parametrize("dtype", ["object", "string[python]", "string[pyarrow]"])
def test_text_is_a_factor_in_dictionary_order(df, dtype):
    fruit = stored_as(df.g.map({"a": "cherry", "b": "Banana", "c": "apple"}), dtype)
    fit = df.assign(g=fruit).glm.logit("y ~ g")
    assert terms(fit) == ["Intercept", "g[T.Banana]", "g[T.cherry]"]
    assert_close(fit.predict(), df.groupby("g").y.transform("mean"))


@pytest.mark.parametrize("ordered", [False, True])
def test_category_keeps_its_order_and_drops_unused_levels(df, ordered):
    g = pd.Categorical(df.g, ["unused", "c", "a", "spare", "b"], ordered=ordered)
    assert terms(df.assign(g=g).glm.logit("y ~ g")) == ["Intercept", "g[T.a]", "g[T.b]"]


@pytest.mark.parametrize("dtype", ["bool", "boolean", "object", "bool[pyarrow]"])
def test_boolean_is_a_factor_and_a_number_in_arithmetic(df, dtype):
    fit = df.assign(flag=stored_as(df.h == "v", dtype)).glm.logit("y ~ flag + I(flag * x)")
    assert terms(fit)[1] == "flag[T.True]"
    assert_same_fit(fit, df.assign(one=(df.h == "v") * 1.0).glm.logit("y ~ one + one:x"))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize(
    "origin", [pd.Timedelta(0), pd.Timestamp("1970-01-01"), pd.Timestamp("1970-01-01", tz="UTC")]
)
def test_times_are_days(df, origin, unit):
    hours = df.year * 240 + df.site
    when = (origin + pd.to_timedelta(hours, unit="h")).dt.as_unit(unit)
    assert_same_fit(*(df.assign(when=v).glm.logit("y ~ when") for v in (when, hours / 24)))


@pytest.mark.parametrize(
    ("column", "dtype", "hole"),
    [
        ("x", "float64", np.nan),
        ("x", "Float64", pd.NA),
        ("x", "object", None),
        ("x", "object", pd.NA),
        ("site", "datetime64[s]", pd.NaT),
        ("site", "timedelta64[s]", pd.NaT),
        ("g", "object", None),
        ("g", "object", ""),
        ("g", "string", " \t"),
        ("g", "string", pd.NA),
        ("g", "category", np.nan),
        ("risk", "boolean", pd.NA),
    ],
)
def test_missing_values(df, column, dtype, hole):
    df = df.astype({column: dtype})
    df.loc[:8, column] = hole
    fit = df.glm.logit(f"y ~ {column}")
    assert stat(fit, "n_dropped") == 9
    assert_same_fit(fit, df.iloc[9:].glm.logit(f"y ~ {column}"))
    assert len(df.glm.complete_cases([column])) == 191


@pytest.mark.parametrize("spelling", ["{}", "{},5", "{},200", "{}%"])
def test_text_that_spells_numbers_is_refused_with_both_remedies(df, spelling):
    text = df.wave.map(spelling.format).mask(df.index < 20, "n.a.")
    read = pd.read_csv(StringIO(df.assign(dose=text).to_csv(index=False))).glm.as_factors()
    assert read.dose.dtype != "category"
    with pytest.raises(GlmError, match=mentions("n.a.", "C(dose)")):
        read.glm.logit("y ~ dose")
    assert len(terms(read.glm.logit("y ~ C(dose)"))) == 7


def test_text_is_a_factor_up_to_80_percent_numbers(df):
    text = df.wave.astype(str)
    assert len(terms(df.assign(v=text.mask(df.index < 40, "other")).glm.logit("y ~ v"))) == 7
    with pytest.raises(GlmError, match="other"):
        df.assign(v=text.mask(df.index < 39, "other")).glm.logit("y ~ v")


def test_spelled_numbers_are_just_labels_outside_the_formula(df):
    text = df.astype({"wave": str, "site": str})
    assert_same_fit(*(d.glm.logit("y ~ x", cluster="site") for d in (text, df)))
    assert_same_fit(*(d.glm.lpm("y ~ x", by="wave") for d in (text, df)))
    assert text.glm.table("wave").index.tolist() == list("123456")


@pytest.mark.parametrize("twin", ["Oak", "oak ", " OAK"])
def test_labels_that_differ_in_case_or_spaces_stay_apart(df, twin):
    df["g"] = df.g.map({"a": "oak", "b": twin, "c": "yew"})
    with pytest.warns(LabelWarning, match=mentions("oak", twin)):
        fit = df.glm.logit("y ~ g")
    assert_close(fit.predict(), df.groupby("g").y.transform("mean"))


def test_infinite_value_is_refused(df):
    with pytest.raises(GlmError, match="dose"):
        df.assign(dose=df.x.mask(df.index == 7, np.inf)).glm.logit("y ~ dose")


def test_two_columns_of_one_name_are_refused(df):
    with pytest.raises(GlmError, match="dose"):
        df.rename(columns={"x": "dose", "z": "dose"}).glm.logit("y ~ dose")

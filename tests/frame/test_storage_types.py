"""One column means one thing, however a file or a library stores it."""

import datetime
from itertools import permutations
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from helpers import assert_close, assert_same_fit, mentions, terms

import pdlogit
from pdlogit import AliasWarning, GlmError, LabelWarning
from pdlogit.frame.factor import Factor, merged
from pdlogit.frame.reading import as_factor, factorize
from pdlogit.frame.tally import hashes


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float[pyarrow]"])
@pytest.mark.parametrize(
    "term",
    [
        *["I(dose > 0.2)", "I(dose >= 0.7)", "I(dose %in% c(0.1, 0.7))", "I(dose == wide)"],
        *["C(dose, ref=0.2)", "qcut(dose, 2)", "I(dose > median(dose))"],
        *[
            "cut(dose, c(0, 0.2, 1))",
            "cut(dose, c(0.1, 0.7, 0.9), right=FALSE, include.lowest=TRUE)",
        ],
    ],
)
def test_a_narrow_float_is_the_number_that_was_typed(df, dtype, term):
    if "pyarrow" in dtype:
        pytest.importorskip("pyarrow")
    df["dose"] = np.array([0.1, 0.2, 0.7, 0.7, 0.7, 0.9])[df.site % 6]
    df["wide"] = df.dose.where(df.x > 0, 5)
    narrow = df.astype({"dose": dtype})
    fit, expected = (frame.glm.lpm(f"y ~ {term}") for frame in (narrow, df))
    assert terms(fit) == terms(expected)
    assert_same_fit(fit, expected)
    assert_close(fit.predict(df), expected.predict(narrow))


def test_levels_of_a_narrow_float_are_found_after_it_was_widened(df):
    narrow = df.assign(dose=(df.w / 10).astype("float32"))
    fit = narrow.glm.lpm("y ~ C(dose)")
    assert_close(fit.predict(narrow.astype({"dose": float})), fit.predict())


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_bytes_are_text(df, encoding, dtype):
    df["g"] = df.g.replace("c", "côte").mask(df.index < 9, " ")
    raw = df.assign(g=pd.Series([label.encode(encoding) for label in df.g], dtype=dtype))
    fit = raw.glm.logit("y ~ g + I(g == 'b'):x")
    assert terms(fit)[1:3] == ["g[T.b]", "g[T.côte]"]
    assert_close(fit.predict(), df.glm.logit("y ~ g + I(g == 'b'):x").predict())
    assert raw.glm.missing("g").n_missing.item() == 9
    assert raw.glm.as_factors("g").g.cat.categories.tolist() == ["a", "b", "côte"]


def test_an_arrow_dictionary_is_a_category(df):
    pa = pytest.importorskip("pyarrow")
    df["w"] = df.w.astype("category")
    arrow = pa.Table.from_pandas(df).to_pandas(types_mapper=pd.ArrowDtype)
    for formula, family in [("o ~ w", "ordinal"), ("y ~ o + x:I(o > 'low')", "binomial")]:
        assert_same_fit(arrow.glm.fit(formula, family), df.glm.fit(formula, family))


@pytest.mark.parametrize("kind", [int, str])
def test_a_category_of_numbers_with_one_value_label_is_refused(df, kind):
    ages = [*map(kind, range(20, 69)), "69 or older"]
    df["age"] = pd.Categorical.from_codes(df.index % 50, ages)
    with pytest.raises(GlmError, match=mentions("69 or older", "C(age)")):
        df.glm.lpm("y ~ age")
    assert len(terms(df.glm.lpm("y ~ C(age)"))) == 50


ZONES = [
    ZoneInfo("Asia/Tokyo"),
    tz.gettz("Asia/Tokyo"),
    tz.tzoffset("JST", 9 * 3600),
    datetime.timezone(datetime.timedelta(hours=9), "JST"),
]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("as_objects", [False, True])
def test_dates_are_compared_in_any_kind_of_zone(df, zone, as_objects, tmp_path):
    moments = [datetime.datetime(2024, 1, day, tzinfo=zone) for day in df.w.tolist()]
    df["day"] = pd.Series(moments, dtype=object if as_objects else None)
    df.glm.logit("y ~ I(day >= '2024-01-03')").save(tmp_path / "fit.json")
    fit = pdlogit.load(tmp_path / "fit.json")
    expected = df.glm.logit("y ~ I(w >= 3)").predict()
    assert_close(fit.predict(df.assign(day=pd.to_datetime(moments, utc=True))), expected)
    with pytest.raises(GlmError, match=mentions("day", "tz_localize")):
        fit.predict({"day": datetime.datetime(2024, 1, 3)})


@pytest.mark.parametrize("term", ["day", "C(day)"])
def test_date_objects_and_timestamps_score_each_other(df, term):
    stamps = df.assign(day=pd.to_datetime(df.wave, unit="D"))
    objects = stamps.assign(day=stamps.day.dt.date)
    for fitted, new in permutations([stamps, objects]):
        fit = fitted.glm.logit(f"y ~ {term}")
        assert_close(fit.predict(new), fit.predict())
        with pytest.raises(GlmError, match="dates"):
            fit.predict({"day": 3})
    with pytest.raises(GlmError, match="no dates"):
        df.assign(day=df.wave).glm.logit("y ~ day").predict(objects)


def test_a_number_beside_its_text_is_refused(df):
    df["v"] = pd.Series([1, "1", "a", "b"] * 50, dtype=object)
    with pytest.raises(GlmError, match=mentions("'1'", "astype(str)")):
        df.glm.logit("y ~ C(v)")
    with pytest.warns(LabelWarning, match="type"):
        df.glm.table("v")


@pytest.mark.parametrize("mark", [".", "-", " ?"])
def test_marks_for_gaps_are_noticed(df, mark):
    df["g"] = df.g.replace("a", mark)
    with pytest.warns(LabelWarning, match=mentions(mark.strip(), "na_values")):
        df.glm.logit("y ~ g")
    df.assign(h=df.h.map({"u": "+", "v": "-"})).glm.logit("y ~ C(g) + h")


@pytest.mark.parametrize(
    "form", ["%d %b %Y", "%d%b%Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y %H:%M"]
)
def test_dates_with_the_names_of_months_are_noticed(df, form):
    df["day"] = pd.to_datetime(df.index % 20, unit="D").strftime(form)
    with pytest.warns(LabelWarning, match="dates"):
        df.glm.lpm("y ~ day")


@pytest.mark.parametrize("constant", ["Peru", True])
def test_a_constant_label_under_the_dot_has_no_estimate(df, constant):
    df = df[["y", "x", "g"]]
    with pytest.warns(AliasWarning, match="land"):
        fit = df.assign(land=constant).glm.logit("y ~ .")
    assert_close(fit.coef, [*df.glm.logit("y ~ .").coef, np.nan])


@pytest.mark.parametrize("dtype", ["int8", "uint64", "int64", "Int64", "float32", ">i4", object])
@pytest.mark.parametrize("values", [[3, 100, 3], [*range(120, 0, -1)], [0, 120, 5] * 12])
def test_every_way_to_labels_agrees(dtype, values):
    factor = factorize(pd.Series(values, dtype=dtype))
    assert factor.levels == tuple(sorted(set(values)))
    assert [factor.levels[code] for code in factor.codes] == values


def test_a_wide_frame_is_read_in_one_piece_to_the_same_effect():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(300, 120))).add_prefix("v")
    wide = wide.assign(v7=rng.integers(9, size=300), v8=wide.v8.mask(wide.v9 > 2))
    fit, rows = wide.glm.fit("v0 ~ .", "gaussian"), wide.dropna().to_numpy()
    x = np.column_stack([np.ones(len(rows)), rows[:, 1:]])
    assert_close(fit.coef, np.linalg.lstsq(x, rows[:, 0], rcond=None)[0])


def declared(*levels):
    return Factor(np.empty(0, int), levels, "declared")


def test_declared_orders_merge_alike_in_any_order():
    for a, b, c in permutations([declared("z", "m"), declared("m", "a"), declared("z", "q", "m")]):
        whole = merged(merged(a, b), c)
        assert (whole.levels, whole.origin) == (("z", "q", "m", "a"), "declared")


@pytest.mark.parametrize("other", [("y", "a"), ("a", "z")])
def test_an_order_that_is_open_or_disputed_is_not_declared(other):
    assert merged(declared("z", "a"), declared(*other)).origin != "declared"


def test_hashes_stand_for_labels_and_not_for_their_storage():
    whole, broken = as_factor(np.array([2, 1, 1])), as_factor(np.array([1.0, 2.0, 0.5]))
    assert hashes([whole])[:2].tolist() == hashes([broken])[1::-1].tolist()
    assert len({*hashes([whole, as_factor(np.array([1, 2, 1]))])}) == 3


@pytest.mark.parametrize("term", ["I(abs(dose) > 0.2)", "I(as.numeric(dose) > 0.2)"])
def test_a_narrow_float_keeps_its_edge_through_exact_functions(df, term):
    df = df.assign(dose=np.resize([0.1, 0.2, -0.2, 0.3], len(df)))
    assert_same_fit(*(d.glm.logit(f"y ~ {term}") for d in (df.astype({"dose": "f4"}), df)))


def test_a_word_among_date_objects_is_named(df):
    days = [datetime.date(2024, 1, 1 + row % 5) for row in range(len(df))]
    df = df.assign(day=["unknown"] * 20 + days[20:])
    with pytest.raises(GlmError, match="holds dates, and also 'unknown'"):
        df.glm.logit("y ~ day")
    assert len(df.glm.lpm("y ~ C(day)").coef) == 6


@pytest.mark.parametrize("spelling", ["%b %Y", "%b-%y", "%B %Y", "%H:%M", "%I:%M:%S %p"])
def test_months_and_times_of_day_as_text_are_noticed(df, spelling):
    moments = pd.date_range("2020-01-01", periods=20, freq="745h").strftime(spelling)
    with pytest.warns(LabelWarning, match="look like"):
        df.assign(when=np.resize(moments, len(df))).glm.lpm("y ~ when")


def test_a_category_that_is_only_sorted_is_not_compared_by_order(df):
    often = pd.Categorical(np.resize(["Never", "Weekly", "Daily"], len(df)))
    with pytest.raises(GlmError, match="only sorted"):
        df.assign(often=often).glm.logit("y ~ I(often >= 'Weekly')")
    confirmed = df.assign(often=often.as_ordered()).glm.logit("y ~ I(often >= 'Weekly')")
    assert_same_fit(confirmed, df.assign(often=often).glm.logit("y ~ I(often == 'Weekly')"))


def test_a_cluster_is_one_whether_a_partition_stores_it_as_a_number_or_as_text():
    keys = [hashes([factorize(pd.Series(ids))]) for ids in ([1, 20], ["1", "20"], ["01", "2"])]
    assert (keys[0] == keys[1]).all() and (keys[0] != keys[2]).all()


def test_columns_of_a_categorized_dask_frame_in_any_order(df):
    dd = pytest.importorskip("dask.dataframe")
    rows = dd.from_pandas(df[["x", "g", "z", "y"]].astype({"g": str}), 2).categorize(["g"])
    assert_close(rows.glm.logit("y ~ g + x").predict(df), df.glm.logit("y ~ g + x").predict())


def test_a_missing_date_in_a_dict_is_a_gap(df):
    days = pd.Series(pd.date_range("2024-01-01", periods=len(df)), df.index).mask(df.x > 1)
    fit = df.assign(day=days).glm.logit("y ~ day", missing="fill")
    assert_close(fit.predict({"day": pd.NaT}), fit.predict({"day": None}))

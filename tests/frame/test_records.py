"""New rows that are not a DataFrame."""

import datetime

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, mentions

from pdlogit import GlmError
from pdlogit.frame.source import source_of

FORMULA = "y ~ x + log(z) + g + C(wave) + flag + day + I(o > 'low') + gappy"


@pytest.fixture
def rows(df):
    return df.assign(flag=df.h == "v", day=pd.Timestamp("2024-01-01") + pd.to_timedelta(df.k, "D"))


@pytest.mark.parametrize("shape", ["records", "list", "series", "dict"])
def test_each_shape_of_dict_is_scored_as_its_frame(rows, shape):
    fit = rows.glm.logit(FORMULA)
    assert_close(fit.predict(rows.to_dict(shape)), fit.predict())


def test_one_row_as_a_dict_or_a_series(rows):
    fit = rows.glm.logit(FORMULA)
    for at in range(12):
        row = rows.iloc[at]
        assert_close(fit.predict(row.to_dict()), fit.predict()[at])
        assert fit.predict(row).index.tolist() == [at]
        assert_close(fit.predict(row), fit.predict()[at])


def test_none_and_an_absent_key_are_gaps(df):
    fit = df.glm.logit("y ~ x + g")
    scores = fit.predict([{"x": 1, "g": "a"}, {"x": None, "g": "a"}, {"x": 1}, {"x": 1, "g": " "}])
    assert scores.isna().tolist() == [False, True, True, True]
    assert fit.predict({"x": None, "g": None}).isna().tolist() == [True]


def test_single_values_repeat_beside_columns(df):
    fit = df.glm.logit("y ~ x + g")
    expected = fit.predict(pd.DataFrame({"x": [0, 1, 2], "g": "b"}))
    for x in ([0, 1, 2], range(3), np.arange(3)):
        assert_close(fit.predict({"x": x, "g": "b"}), expected)


def test_a_column_alone_is_a_frame_of_one_column(df):
    fit = df.glm.logit("y ~ x")
    assert_close(fit.predict(df.x), fit.predict())


def test_other_calls_take_records(df):
    fit, records = df.glm.logit("y ~ x", by="h"), df.to_dict("records")
    assert_close(fit.augment(records).fitted, fit.predict())
    assert_close(fit.metrics(records).auc, fit.metrics().auc)


def test_reading_a_dict_builds_nothing_of_pandas(monkeypatch):
    row = {"x": 1.5, "n": 2, "g": "a", "flag": True, "gap": None, "day": datetime.date(1970, 1, 3)}
    for kind in (pd.Series, pd.DataFrame):
        monkeypatch.setattr(kind, "__init__", None)
    columns = source_of(row).parts(row).whole("")
    assert [columns.gaps(name).item() for name in row] == [name == "gap" for name in row]
    assert (columns["day"].item(), columns.labels("n").levels) == (2, (2,))


@pytest.mark.parametrize(
    ("data", "parts"),
    [
        ({"x": [1, 2], "g": ["a"]}, ["'x' has 2", "'g' has 1"]),
        ({"x": 1}, ["no column 'g'"]),
        ({"x": 1, "g": {"a": 1}}, ["'g'", "containers"]),
        ({"x": "n.a.", "g": "a"}, ["'x'", "n.a."]),
        ({"x": 10**400, "g": "a"}, ["'x'", "1e308"]),
        ([1, 2], ["dict", "int"]),
        ([], ["empty"]),
        (np.ones((2, 2)), ["numpy.ndarray"]),
        (type("DataFrame", (), {"__module__": "polars.frame", "to_pandas": 0})(), ["polars.Data"]),
    ],
)
def test_refusals(df, data, parts):
    with pytest.raises(GlmError, match=mentions(*parts)):
        df.glm.logit("y ~ x + g").predict(data)

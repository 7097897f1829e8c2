"""Sample data and comparisons that the tests share."""

import json
import re
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import pdlogit

REFERENCE = Path(__file__).parent / "reference"
OUTCOMES = ["low", "mid", "high"]

#: A column of the sample that suits each family as its response.
RESPONSES = {
    "binomial": "y",
    "quasibinomial": "y",
    "gaussian": "cost",
    "poisson": "k",
    "quasipoisson": "burst",
    "negative_binomial": "burst",
    "gamma": "cost",
    "tweedie": "burst",
    "multinomial": "o",
    "ordinal": "o",
}

_SAMPLE = pd.read_csv(REFERENCE / "sample.csv", dtype={"o": pd.CategoricalDtype(OUTCOMES)})


def sample():
    """A fresh copy of the 200 rows that reference/record.R draws and describes."""
    return _SAMPLE.copy()


def fit_family(frame, family, right="x + z + g", **options):
    """Fit the family to its response in a frame shaped like the sample."""
    return frame.glm.fit(f"{RESPONSES[family]} ~ {right}", family, **options)


def stat(fit, name):
    """One figure of glance()."""
    return fit.glance()[name].item()


def terms(fit):
    return fit.tidy().term.tolist()


def estimates(fit):
    return fit.tidy()[["estimate", "std_error"]]


def assert_close(actual, expected, rtol=1e-6, atol=1e-9):
    """The numbers agree, with NaN and infinities in the same places. A scalar stands for all."""
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    assert actual.size, "nothing to compare"
    if expected.ndim:
        assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}"
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)


def assert_same_fit(actual, expected):
    assert_close(estimates(actual), estimates(expected))


def assert_same_table(actual, expected):
    """Two results agree in their columns, labels and numbers, whatever their index and dtypes."""
    actual, expected = (
        pd.DataFrame(table).reset_index(drop=True).drop(columns="iterations", errors="ignore")
        for table in (actual, expected)
    )
    assert list(actual.columns) == list(expected.columns)
    assert len(actual) == len(expected)
    for (name, got), (_, want) in zip(actual.items(), expected.items(), strict=True):
        if pd.api.types.is_float_dtype(want):
            assert_close(got, want)
        else:
            assert got.isna().tolist() == want.isna().tolist(), name
            assert got.dropna().tolist() == want.dropna().tolist(), name


def mentions(*parts):
    """A pattern for a message that holds every part, in any order."""
    return "(?s)" + "".join(f"(?=.*{re.escape(str(part))})" for part in parts)


@contextmanager
def quietly():
    """Silence pdlogit's own warnings. Any other is still an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pdlogit.GlmWarning)
        yield


def recorded(name):
    """What reference/<name>.R wrote."""
    return json.loads((REFERENCE / f"{name}.json").read_text())

"""Results do not depend on how the same data is written down."""

import numpy as np
import pandas as pd
from helpers import (
    RESPONSES,
    assert_close,
    assert_same_fit,
    assert_same_table,
    estimates,
    fit_family,
    sample,
    stat,
)
from hypothesis import given
from hypothesis import strategies as st

families = st.sampled_from(list(RESPONSES))
generators = st.integers(0, 2**16).map(np.random.default_rng)


def powers_of_ten(low, high):
    return st.integers(low, high).map(lambda power: 10.0**power)


@given(families, powers_of_ten(-12, 12), st.sampled_from([-1, 1]))
def test_units_of_a_predictor(family, unit, sign):
    df = sample()
    plain, scaled = fit_family(df, family), fit_family(df.assign(x=df.x * unit * sign), family)
    is_x = (plain.tidy().term == "x").to_numpy()[:, None]
    assert_close(estimates(scaled) * np.where(is_x, [unit * sign, unit], 1), estimates(plain))


@given(st.sampled_from(["gaussian", "gamma"]), powers_of_ten(-12, 12))
def test_units_of_the_response(family, unit):
    df = sample()
    plain, scaled = fit_family(df, family), fit_family(df.assign(cost=df.cost * unit), family)
    assert_close(scaled.predict() / unit, plain.predict())
    assert_close(scaled.tidy().statistic, plain.tidy().statistic)


@given(families, powers_of_ten(0, 6), st.sampled_from([-1, 1]))
def test_shift_of_a_predictor(family, shift, sign):
    df = sample()
    plain, moved = fit_family(df, family), fit_family(df.assign(x=df.x + shift * sign), family)
    slopes = plain.tidy().term.isin(["x", "z", "g[T.b]", "g[T.c]"])
    assert_close(estimates(moved)[slopes], estimates(plain)[slopes])
    assert_close(moved.predict(), plain.predict())


@given(families, generators)
def test_row_order(family, rng):
    df = sample()
    shuffled = df.iloc[rng.permutation(len(df))]
    plain, mixed = fit_family(df, family, "gappy + g"), fit_family(shuffled, family, "gappy + g")
    assert_same_fit(mixed, plain)
    assert_close(mixed.predict().sort_index(), plain.predict())


@given(families, generators, st.sampled_from(["repeats", "text", "dates", "levels", "missing"]))
def test_index(family, rng, kind):
    df = sample()
    labels = rng.integers(5, size=len(df))
    index = {
        "repeats": pd.Index(labels),
        "text": pd.Index(labels.astype(str), name="g"),
        "dates": pd.to_datetime(labels, unit="D"),
        "levels": pd.MultiIndex.from_arrays([labels, labels[::-1]]),
        "missing": pd.Index(np.where(labels, labels, np.nan)),
    }[kind]
    plain = fit_family(df, family, "gappy + g", cluster="site")
    other = fit_family(df.set_axis(index), family, "gappy + g", cluster="site")
    assert_same_fit(other, plain)
    assert other.predict().index.equals(index)
    assert_same_table(other.augment(), plain.augment())


@given(
    families,
    st.sampled_from(["int8", "uint16", "int64", "float32", "Int8", "UInt64", "Float64", "object"]),
    st.sampled_from(["object", "string", "category"]),
)
def test_storage_types(family, numbers, text):
    df = sample()
    stored = df.astype(dict.fromkeys(["y", "k", "burst", "site", "w"], numbers) | {"g": text})
    assert_same_fit(*(fit_family(d, family, "site + g", weights="w") for d in (stored, df)))


@given(st.sampled_from(["binomial", "gaussian", "poisson", "gamma"]), powers_of_ten(1, 10))
def test_size_of_precision_weights(family, size):
    df = sample()
    plain, heavy = (fit_family(df.assign(w=df.w * s), family, weights="w") for s in (1, size))
    shrink = np.sqrt(size) if family in ("binomial", "poisson") else 1
    assert_close(estimates(heavy) * [1, shrink], estimates(plain))


@given(families, powers_of_ten(-10, 10))
def test_size_of_sampling_weights(family, size):
    df = sample()
    options = {"weights": "t", "weight_type": "sampling"}
    assert_same_fit(*(fit_family(df.assign(t=df.t * s), family, **options) for s in (size, 1)))


@given(
    families,
    generators,
    st.sampled_from(["x + g", "scale(x) + poly(z, 2)", "ns(z, 3) + I(x - median(x))"]),
    st.sampled_from([{}, {"cov": "HC1"}, {"cluster": "site"}]),
)
def test_frequency_weights_equal_repeated_rows(family, rng, right, options):
    df = sample().assign(w=rng.integers(0, 4, 200))
    weighted = fit_family(df, family, right, weights="w", weight_type="frequency", **options)
    repeated = fit_family(df.loc[df.index.repeat(df.w)], family, right, **options)
    assert_same_table(weighted.tidy(), repeated.tidy())
    for name in ["nobs", "df_residual", "deviance", "null_deviance", "bic", "statistic", "p_value"]:
        assert_close(stat(weighted, name), stat(repeated, name))

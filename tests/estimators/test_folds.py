"""Folds are even, stratified and repeatable, and keep together what belongs together."""

import numpy as np
import pandas as pd
import pytest
from helpers import mentions, quietly
from hypothesis import given
from hypothesis import strategies as st

from pdlogit import GlmError
from pdlogit.estimators.folds import folds_of


def dealt(fit, folds):
    result = fit._results.first
    return folds_of(result.model, result.frame, folds)


def fold_of_rows(fit, folds):
    rows = dealt(fit, folds).data.parts
    return np.array(rows.reduce(lambda r: r.used(r.columns[-1]).tolist(), lambda a, b: a + b))


@given(st.lists(st.integers(4, 60), min_size=3, max_size=3), st.integers(2, 12))
def test_folds_are_even_in_all_and_in_each_outcome(sizes, count):
    y = np.random.default_rng(0).permutation(np.repeat(["a", "b", "c"], sizes))
    fold = fold_of_rows(pd.DataFrame({"y": y}).glm.multinomial("y ~ 1"), count)
    table = pd.crosstab(fold, y)
    assert table.index.tolist() == list(range(count))
    assert np.ptp(table.to_numpy(), axis=0).max() <= 1
    assert np.ptp(table.sum(axis=1)) <= 1


def test_a_cycle_in_the_rows_does_not_make_the_folds(df):
    fold = fold_of_rows(df.glm.fit("cost ~ x", "gaussian"), 10)
    assert pd.Series(fold).groupby(df.index % 10).nunique().min() > 5


def test_a_cluster_stays_together_and_the_coarser_of_two(df):
    df = df.assign(pupil=df.index // 2, school=df.index // 8)
    with quietly():
        fold = fold_of_rows(df.glm.logit("y ~ x", cluster=["pupil", "school"]), 5)
    assert pd.Series(fold).groupby(df.school).nunique().max() == 1
    assert np.bincount(fold).tolist() == [40] * 5
    assert np.ptp(df.y.groupby(fold).sum()) <= 4


def test_frequencies_are_dealt_as_repeated_rows(df):
    df = df.assign(times=1 + df.index % 23 * (df.index % 3))
    repeated = df.loc[df.index.repeat(df.times)]
    expected = pd.crosstab(repeated.index, fold_of_rows(repeated.glm.logit("y ~ x"), 7))
    part = dealt(df.glm.logit("y ~ x", weights="times", weight_type="frequency"), 7).parts.whole("")
    shares = np.zeros((len(df), 7))
    shares[part.positions, part.rows.columns[-1]] = part.rows.count
    assert (shares == expected.to_numpy()).all()


def test_labels_are_taken_from_the_rows_in_use(df):
    df = df.assign(part=np.where(df.gappy.isna(), "unused", df.g))
    fit = df.glm.logit("y ~ gappy")
    assert dealt(fit, "part").labels == ("a", "b", "c")
    assert (np.array(["a", "b", "c"])[fold_of_rows(fit, "part")] == df.g[df.gappy.notna()]).all()


@pytest.mark.parametrize("folds, options", [(7, {}), (4, {"cluster": "id"}), ("g", {})])
def test_partitions_change_nothing(df, folds, options):
    dd = pytest.importorskip("dask.dataframe")
    df = df.assign(id=df.index % 41)
    fits = [rows.glm.logit("y ~ gappy", **options) for rows in (df, dd.from_pandas(df, 3))]
    assert fold_of_rows(fits[0], folds).tolist() == fold_of_rows(fits[1], folds).tolist()


@pytest.mark.parametrize(
    "folds, parts",
    [
        (1, ["1 fold"]),
        (201, ["200 rows", "201 folds"]),
        ("gappy", ["gappy", "missing"]),
        ("same", ["same", "1 fold"]),
        ("nowhere", ["no column"]),
        ([1, 2], ["assign"]),
    ],
)
def test_refusals(df, folds, parts):
    with pytest.raises(GlmError, match=mentions(*parts)):
        dealt(df.assign(same=0).glm.logit("y ~ x"), folds)

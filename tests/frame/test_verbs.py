"""The calls that prepare and describe a frame."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, mentions

from pdlogit import GlmError


@pytest.fixture
def pets():
    return pd.DataFrame(
        {
            "kind": ["dog", "cat", "dog", "Emu", " ", "cat", "dog"],
            "age": [3, np.nan, 5, 1, np.nan, 2, 7],
            "tame": [True, False, True, False, True, True, False],
            "n": [1, 2, 3, 4, 5, 6, 7],
        },
        index=[4, 4, 2, 2, 0, 9, 9],
    )


@pytest.mark.parametrize(
    ("columns", "kept"), [(None, [0, 2, 3, 5, 6]), (["kind", "n"], [0, 1, 2, 3, 5, 6])]
)
def test_complete_cases(pets, columns, kept):
    pd.testing.assert_frame_equal(pets.glm.complete_cases(columns), pets.iloc[kept])


def test_missing_counts_the_rows_that_a_column_alone_costs(pets):
    table = pets.glm.missing()
    assert list(table.columns) == ["column", "n_missing", "share", "n_only"]
    assert_close(table.set_index("column").loc[["kind", "age"]], [[1, 1 / 7, 0], [2, 2 / 7, 1]])
    assert pets.glm.missing(["kind"]).n_only.tolist() == [1]


def test_as_factors_converts_only_text(pets):
    factors = pets.glm.as_factors()
    assert factors.kind.cat.categories.tolist() == ["cat", "dog", "Emu"]
    assert factors.kind.isna().sum() == 1
    pd.testing.assert_frame_equal(factors.drop(columns="kind"), pets.drop(columns="kind"))


def test_as_factors_converts_the_named_columns(pets):
    factors = pets.glm.as_factors(["n"])
    assert factors.n.cat.categories.tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert factors.kind.dtype == pets.kind.dtype


def test_as_factors_moves_the_reference_first(pets):
    kind = pets.glm.as_factors(ref={"kind": "dog"}).kind
    assert kind.cat.categories.tolist() == ["dog", "cat", "Emu"]
    assert kind.tolist()[:4] == pets.kind.tolist()[:4]


def test_structure(pets):
    table = pets.glm.as_factors().glm.structure()
    assert list(table.columns) == ["column", "dtype", "n_missing", "n_levels", "preview"]
    assert table.column.tolist() == list(pets.columns)
    assert table.n_missing.tolist() == [1, 2, 0, 0]
    assert table.n_levels[0] == 3


def test_table_has_levels_on_its_axes(pets):
    table = pets.glm.table("kind", "tame")
    assert table.index.tolist() == ["cat", "dog", "Emu"]
    assert [repr(label) for label in table.columns.tolist()] == ["False", "True"]
    assert table.to_numpy().tolist() == [[1, 1], [1, 2], [1, 0]]


def test_weighted_table_with_margins(pets):
    table = pets.glm.table("kind", "tame", weights="n", margins=True)
    assert table.index[-1] == table.columns[-1] == "Sum"
    assert_close(table, [[2, 6, 8], [7, 4, 11], [4, 0, 4], [13, 10, 23]])


@pytest.mark.parametrize(
    ("within", "normalize"), [("row", "index"), ("column", "columns"), ("all", "all")]
)
def test_prop_table_matches_crosstab(df, within, normalize):
    expected = pd.crosstab(df.g, df.o, df.w, aggfunc="sum", normalize=normalize)
    assert_close(df.glm.prop_table("g", "o", within=within, weights="w"), expected)


def test_one_way_shares_add_to_one(pets):
    assert_close(np.ravel(pets.glm.prop_table("kind")), [2 / 6, 3 / 6, 1 / 6])


@pytest.mark.parametrize("verb", ["confusion", "metrics"])
def test_scores_of_any_model_equal_those_of_a_fit(df, verb):
    fit = df.glm.logit("y ~ x", weights="w", weight_type="frequency")
    scored = getattr(df.assign(p=fit.predict()).glm, verb)("y", "p", threshold=0.4, weights="w")
    assert_same_table(scored, getattr(fit, verb)(threshold=0.4))


def test_confusion_of_labels_has_every_label_on_both_axes():
    calls = pd.DataFrame({"truth": ["no", "yes", "yes"], "guess": ["no", "no", "no"]})
    table = calls.glm.confusion("truth", "guess")
    assert (table.index.name, table.columns.name) == ("predicted", "observed")
    assert table.index.tolist() == table.columns.tolist() == ["no", "yes"]
    assert table.to_numpy().tolist() == [[1, 2], [0, 0]]


def test_metrics_by_hand():
    calls = pd.DataFrame(
        {
            "truth": ["ill"] * 3 + ["well"] * 5,
            "p": [0.9, 0.5, 0.2, 0.7, 0.6, 0.2, 0.1, 0.1],  # 0.5 counts as the event
        }
    )
    expected = {
        "tp": 2,
        "fp": 2,
        "fn": 1,
        "tn": 3,
        "accuracy": 5 / 8,
        "sensitivity": 2 / 3,
        "specificity": 3 / 5,
        "precision": 1 / 2,
        "npv": 3 / 4,
        "f1": 4 / 7,
        "mcc": 4 / np.sqrt(4 * 3 * 5 * 4),
        "kappa": 1 / 4,
        "auc": 10.5 / 15,
        "gini": 6 / 15,
        "ks": 2 / 5,
        "log_loss": -np.log([0.9, 0.5, 0.2, 0.3, 0.4, 0.8, 0.9, 0.9]).mean(),
        "brier": np.square([0.1, 0.5, 0.8, 0.7, 0.6, 0.2, 0.1, 0.1]).mean(),
        "n": 8,
        "n_dropped": 0,
    }
    assert_same_table(calls.glm.metrics("truth", "p", event="ill"), pd.DataFrame([expected]))


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda glm: glm.complete_cases(["agee"]), "agee"),
        (lambda glm: glm.missing(["agee"]), "agee"),
        (lambda glm: glm.as_factors(["agee"]), "agee"),
        (lambda glm: glm.as_factors(ref={"kind": "yak"}), "yak"),
        (lambda glm: glm.table("kind", "agee"), "agee"),
        (lambda glm: glm.prop_table("kind", "tame", within="diagonal"), "diagonal"),
    ],
)
def test_refusals_name_the_fault(pets, call, named):
    with pytest.raises(GlmError, match=mentions(named)):
        call(pets.glm)


def test_verbs_leave_the_frame_alone_and_print_nothing(pets, capsys):
    before = pets.copy()
    pets.glm.complete_cases()
    pets.glm.missing()
    pets.glm.as_factors(ref={"kind": "dog"})
    pets.glm.structure()
    pets.glm.prop_table("kind", "tame", margins=True)
    pd.testing.assert_frame_equal(pets, before)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("dropna", [True, False])
def test_table_of_three_ways(df, dropna):
    df = df.assign(g=df.g.mask(df.index < 9), y=df.y.mask(df.index % 9 == 0))
    table = df.glm.table(["o", "g"], "y", weights="w", dropna=dropna)
    sums = df.groupby(["o", "g", "y"], dropna=dropna, observed=True).w.sum()
    assert table.index.names == ["o", "g"]
    assert table.to_numpy()[table.to_numpy() > 0].tolist() == sums.tolist()
    assert table.columns.isna().tolist() == [False, False] + [True] * (not dropna)
    assert table.index[0] == ("low", "a")


def test_margins_and_shares_with_a_list_of_rows(df):
    table = df.glm.table(["g", "h"], "y", margins=True)
    assert table.loc["Sum", "Sum"].tolist() == df.glm.table("y", margins=True).tolist()
    shares = df.glm.prop_table(["g", "h"], "y")
    assert_close(shares[1], df.groupby(["g", "h"]).y.mean())
    assert_close(df.glm.prop_table(["g", "h"]), df.groupby(["g", "h"]).size() / len(df))
    assert df.glm.table(["g"], "y").equals(df.glm.table("g", "y"))
    assert df.head(0).glm.table(["g", "h"], "y").empty


def test_the_commonest_level_as_reference(df):
    df = df.assign(g=df.g.mask(df.index < 99, "c"), rank=df.o.cat.as_ordered())
    df.loc[:120, ["o", "rank"]] = "high"
    factors = df.glm.as_factors(ref="commonest")
    firsts = [factors[name].cat.categories[0] for name in ("g", "o", "rank")]
    assert firsts == ["c", "high", "low"]
    assert factors.g.tolist() == df.g.tolist()


@pytest.mark.parametrize("scanned_from", [0, 100])
def test_blank_arrow_strings_are_gaps(scanned_from, monkeypatch):
    pytest.importorskip("pyarrow", reason="needs pyarrow")
    monkeypatch.setattr("pdlogit.runtime.thresholds.SCANNED_TEXT_ROWS", scanned_from)
    labels = ["a", "", " \t", None, "\u00a0", " b"]
    frame = pd.DataFrame({"id": pd.array(labels, "string[pyarrow]")})
    assert frame.glm.complete_cases().id.tolist() == ["a", " b"]

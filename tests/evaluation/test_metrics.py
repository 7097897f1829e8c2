"""Scores of counts and amounts, scores by subgroup, and the rows that a score cannot use."""

import json
import subprocess
import sys
from operator import methodcaller

import numpy as np
import pandas as pd
import pytest
from helpers import REFERENCE, assert_close, assert_same_table, fit_family, mentions, quietly, stat
from hypothesis import given
from hypothesis import strategies as st

import pdlogit
from pdlogit import GlmError, GlmWarning, LabelWarning

R = json.loads((REFERENCE / "scores.json").read_text())
AMOUNTS = ["deviance", "rmse", "mae", "gini", "observed", "fitted", "n", "n_dropped"]
SCORES = ["metrics", "confusion", "roc", "thresholds", "gains", "calibration"]


@pytest.mark.parametrize("family", R["amounts"])
def test_amounts_match_r(df, family):
    table = fit_family(df[:120], family).metrics(df[120:])
    assert table.columns.tolist() == AMOUNTS
    assert_close(table.iloc[0], [*R["amounts"][family], 80, 0])


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_deviance_is_the_fits_for_each_unit_of_weight(df, family):
    fit = fit_family(df, family, weights="w")
    assert_close(fit.metrics().deviance * df.w.sum(), stat(fit, "deviance"))


def test_gini_of_zeros_and_ones_is_that_of_the_auc(df):
    fit = df.glm.poisson("y ~ g + h")
    assert_close(fit.metrics().gini, df.assign(p=fit.predict().round(9)).glm.metrics("y", "p").gini)


def test_a_long_exposure_is_not_a_high_risk(df):
    assert_close(df.glm.poisson("k ~ 1", exposure="cost").metrics().gini, 0)


def test_a_count_that_could_not_happen_has_an_infinite_deviance(df):
    with quietly():
        fit = df.assign(k=df.k * (df.g != "c")).glm.poisson("k ~ g")
    assert np.isfinite(fit.metrics().deviance[0])
    assert fit.metrics(df).deviance[0] == np.inf


@pytest.mark.parametrize("call", ["metrics", "gains", "calibration"])
def test_frequencies_are_repeated_rows(df, family, call):
    weighted = fit_family(df, family, weights="w", weight_type="frequency")
    repeated = fit_family(df.loc[df.index.repeat(df.w)], family)
    assert_same_table(getattr(weighted, call)(), getattr(repeated, call)())


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_subgroups_are_scored_as_if_alone(df, family):
    fit = fit_family(df, family, "x + gappy", weights="w")
    with quietly():
        alone = {key: fit.metrics(rows) for key, rows in df.groupby(["h", "g"])}
        assert_same_table(fit.metrics(df, by=["h", "g"]), fit.metrics(by=["h", "g"]))
    expected = pd.concat(alone, names=["h", "g"]).reset_index(["h", "g"])
    assert_same_table(fit.metrics(by=["h", "g"]), expected)


def test_subgroups_within_the_groups_of_a_fit(df):
    table = df.glm.logit("y ~ x", by="h").metrics(by=["h", "g"])
    alone = df[df.h == "v"].glm.logit("y ~ x").metrics(by="g")
    assert_same_table(table[table.h == "v"].drop(columns="h"), alone)


@pytest.mark.parametrize("call", [*map(methodcaller, ["metrics", "gains", "calibration"])])
def test_partitions_give_the_same_scores_of_counts(df, call):
    dd = pytest.importorskip("dask.dataframe")
    fits = [rows.glm.poisson("k ~ gappy", exposure="cost") for rows in (dd.from_pandas(df, 3), df)]
    assert_same_table(*map(call, fits))


def test_partitions_give_the_same_subgroups_and_losses(df):
    dd = pytest.importorskip("dask.dataframe")
    fit = df.glm.logit("y ~ gappy")
    with pytest.warns(GlmWarning, match="18 of 200"):
        table = fit.metrics(dd.from_pandas(df.sort_values("g"), 3), by="g")
    assert_same_table(table, fit.metrics(by="g"))


@pytest.mark.parametrize("score", SCORES)
def test_every_score_warns_once_of_rows_left_out(df, score):
    new = df.assign(x=df.x.mask(df.index < 30), g=df.g.mask(df.index > 195, "new"))
    parts = mentions(score, "34 of 200", "'x' is missing in 30", "no prediction in 4")
    with pytest.warns(GlmWarning, match=parts) as caught:
        getattr(df.glm.logit("y ~ x + g", by="h"), score)(new, unseen="missing")
    assert [warning.filename for warning in caught] == [__file__]


def test_rows_that_the_fit_dropped_are_counted_without_a_warning(df):
    assert df.glm.logit("y ~ gappy").metrics()[["n", "n_dropped"]].iloc[0].tolist() == [182, 18]


def test_sets_with_a_single_outcome_are_counted_as_dropped(df):
    fit = df.assign(id=df.index // 2).glm.logit("y ~ x", conditional_on="id")
    assert fit.metrics().n_dropped[0] == stat(fit, "n_separated") == 200 - fit.metrics().n[0]


def test_a_row_of_no_weight_is_not_lost(df):
    df = df.assign(w=df.gappy.notna() * 1)
    assert df.glm.logit("y ~ gappy", weights="w").metrics(df).n_dropped[0] == 0


def test_rows_of_no_group_are_told_of(df):
    fit = df[df.g != "c"].glm.logit("y ~ x", by="g")
    with pytest.warns(GlmWarning, match=mentions(f"{sum(df.g == 'c')} of 200", "group")):
        fit.metrics(df, unseen="missing")


@pytest.mark.parametrize("call", [lambda f: f.cross_check("some"), lambda f: f.metrics(by="some")])
def test_a_gap_in_a_key_is_told_of(df, call):
    with pytest.warns(GlmWarning, match=mentions("18 of 200", "'some'")):
        assert call(df.assign(some=df.g.mask(df.gappy.isna())).glm.logit("y ~ x")).n.sum() == 182


def test_a_loaded_fit_scores_counts_from_a_dict(df, tmp_path):
    fit = df.glm.poisson("k ~ x", exposure="cost")
    fit.save(tmp_path / "fit.json")
    assert_same_table(
        pdlogit.load(tmp_path / "fit.json").metrics(df.to_dict("list")), fit.metrics()
    )


def test_gaps_in_any_models_columns_are_counted(df):
    with pytest.warns(GlmWarning, match=mentions("18 of 200", "'p'")):
        table = df.assign(p=df.gappy.rank(pct=True)).glm.metrics("y", "p")
    assert table[["n", "n_dropped"]].iloc[0].tolist() == [182, 18]


def test_labels_match_whatever_their_case_and_spaces():
    calls = pd.DataFrame({"o": ["no"] * 5 + ["yes"] * 3, "p": ["No"] * 4 + [" YES"] * 3 + ["no"]})
    assert calls.glm.confusion("o", "p").to_numpy().tolist() == [[4, 1], [1, 2]]


@pytest.mark.parametrize(
    "observed, predicted",
    [(["no", "yes"], ["N", "Y"]), (["no", "yes"], ["no", "y"]), ([0, 1], [1, 2]), ([0, 1], "01")],
)
def test_another_coding_is_refused(observed, predicted):
    with pytest.raises(GlmError, match="same labels"):
        pd.DataFrame({"o": observed, "p": list(predicted)}).glm.metrics("o", "p")


def test_codes_that_are_off_by_one_are_doubted():
    with pytest.warns(LabelWarning, match="coding"):
        pd.DataFrame({"o": [1, 2, 3], "p": [0, 1, 2]}).glm.metrics("o", "p")


def test_means_skip_an_outcome_that_was_not_observed():
    table = pd.DataFrame({"o": list("aabb"), "p": list("aabc")}).glm.metrics("o", "p")
    assert_close(table[["sensitivity", "precision", "specificity"]].iloc[0], [0.75, 1, 1])


@given(st.integers(1, 99), st.sampled_from(["float16", "float32", "Float32", "float64"]))
def test_a_stored_probability_reaches_the_same_threshold(percent, dtype):
    p = percent / 100
    calls = pd.DataFrame({"o": [0, 1], "p": pd.Series([p - 0.005, p], dtype=dtype)})
    for threshold in (p, np.float32(p)):
        assert calls.glm.metrics("o", "p", threshold=threshold).accuracy[0] == 1


@pytest.mark.parametrize(
    "call, part",
    [
        (lambda fit: fit.metrics(threshold=0.3), "threshold"),
        (lambda fit: fit.metrics(by="gg"), "gg"),
        (lambda fit: fit.metrics(by="n"), "Rename"),
        (lambda fit: fit.thresholds(), "binary"),
        (lambda fit: fit.thresholds(cost_fn=-1), "cost_fn"),
        (lambda fit: fit.gains(bins=0), "bins"),
    ],
)
def test_refusals(df, call, part):
    with pytest.raises(GlmError, match=part):
        call(df.assign(n=df.g).glm.poisson("k ~ x"))


def test_a_fit_that_scores_nothing_imports_no_scores():
    code = "import sys, pdlogit; pdlogit.datasets.study_hours().glm.logit('passed ~ hours').tidy()"
    code += "; assert 'pdlogit.evaluation' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)

"""Cross-validation equals fitting without each fold, and scoring that fold."""

import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import RESPONSES, assert_same_table, fit_family, mentions, quietly

import pdlogit
from pdlogit import GlmError, InferenceWarning, SeparationWarning


@pytest.fixture
def df(df):
    return df.assign(part=np.array(["p", "q", "r"])[df.index % 3], id=df.index // 5)


def by_hand(df, formula, family="binomial", **options):
    tables = {
        label: df[df.part != label]
        .glm.fit(formula, family, **options)
        .metrics(rows, unseen="average")
        for label, rows in df.groupby("part")
    }
    return pd.concat(tables, names=["fold"]).reset_index("fold")


def test_each_fold_learns_its_own_knots(df, family):
    formula = f"{RESPONSES[family]} ~ ns(x, 2) + scale(gappy) + g"
    options = {"link": "log"} if family == "gamma" else {}
    with quietly():
        table = df.glm.fit(formula, family, **options).cross_validate(folds="part")
        assert_same_table(table, by_hand(df, formula, family, **options))


@pytest.mark.parametrize(
    "family, options",
    [
        ("binomial", {"method": "firth"}),
        ("binomial", {"penalty": "lasso", "folds": 3}),
        ("multinomial", {"penalty": "ridge", "folds": "h"}),
        ("binomial", {"weights": "w", "weight_type": "frequency"}),
        ("binomial", {"weights": "cost", "weight_type": "sampling", "cluster": "id"}),
        ("poisson", {"exposure": "cost", "weights": "w"}),
    ],
)
def test_options_carry_over(df, family, options):
    table = fit_family(df, family, "x + g", **options).cross_validate(folds="part")
    assert_same_table(table, by_hand(df, f"{RESPONSES[family]} ~ x + g", family, **options))


@pytest.mark.parametrize("formula", ["k ~ x + (1 | id)", "k ~ x | id"])
def test_groups_in_the_formula_carry_over(df, formula):
    df = df.assign(k=df.k * (1 + df.id % 3), part=df.part.mask(df.id == 0, "p"))
    table = df.glm.poisson(formula).cross_validate(folds="part")
    assert_same_table(table, by_hand(df, formula, "poisson"))
    assert table.n.sum() == len(df)


def test_a_conditional_fit_is_validated_on_whole_sets(df):
    df = df.assign(y=1 * (df.groupby("id").cost.rank(method="first") == 1))
    with pytest.raises(GlmError, match=mentions("split 40 sets", "id")):
        df.glm.logit("y ~ x", conditional_on="id").cross_validate(folds="part")
    df = df.assign(part=df.id % 3)
    fit = df.glm.logit("y ~ x", conditional_on="id")
    assert_same_table(fit.cross_validate(folds="part"), by_hand(df, "y ~ x", conditional_on="id"))
    assert (fit.cross_validate().n % 5 == 0).all()


def test_each_fold_learns_its_own_fills_and_levels(df):
    df = df.assign(x=df.x.mask(df.index.isin([0, 3])), g=df.g.mask(df.index.isin([1, 4]), "rare"))
    formula = "cost ~ x + gappy + g"
    table = df.glm.fit(formula, "gaussian", missing="fill").cross_validate(folds="part")
    assert_same_table(table, by_hand(df, formula, "gaussian", missing="fill"))
    assert table.n.sum() == len(df)


def test_a_fold_may_take_the_only_row_of_a_second_level(df):
    with quietly():
        assert (
            df.assign(first=df.index == 0).glm.poisson("k ~ first").cross_validate().n.sum() == 200
        )


def test_a_value_outside_a_folds_bins_is_left_out_and_told_of(df):
    with pytest.warns(InferenceWarning, match="cross_validate left out"):
        table = df.glm.poisson("k ~ cut(x, 3)").cross_validate()
    assert 0 < table.n_dropped.sum() == 200 - table.n.sum()


def test_a_survey_is_validated_on_its_subset(df):
    df = df.assign(inside=df.x > -1, stratum=df.id // 2)
    survey = {"weights": "cost", "weight_type": "sampling"}
    fit = df.glm.logit("y ~ x", strata="stratum", cluster="id", subset="inside", **survey)
    assert_same_table(fit.cross_validate(folds="part"), by_hand(df[df.inside], "y ~ x", **survey))
    assert fit.cross_validate().n_dropped.sum() == fit.metrics(by="g").n_dropped.sum() == 0


def test_drawn_folds_score_each_row_once_and_never_change(df):
    fit = df.glm.logit("y ~ x + gappy")
    table = fit.cross_validate()
    assert table.fold.tolist() == list(range(1, 11))
    assert (table.n.sum(), (table.tp + table.fn).sum()) == (182, df.y[df.gappy.notna()].sum())
    assert table.equals(df.set_axis(df.index[::-1]).glm.logit("y ~ x + gappy").cross_validate())


def test_noise_does_not_predict():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(300, 40))).add_prefix("x").assign(y=np.arange(300) % 2)
    fit = noise.glm.logit("y ~ .")
    assert fit.cross_validate().auc.mean() < 0.58 < 0.66 < fit.metrics().auc[0]


def test_a_table_of_frequencies_is_validated_as_its_rows(df):
    cells = df.groupby(["g", "h", "y"], as_index=False).w.sum()
    fit = cells.glm.logit("y ~ g + h", weights="w", weight_type="frequency")
    repeated = cells.loc[cells.index.repeat(cells.w)].glm.logit("y ~ g + h")
    assert_same_table(fit.cross_validate(), repeated.cross_validate())


def test_each_group_is_validated_alone(df):
    table = df.glm.logit("y ~ x", by="h").cross_validate(folds=3)
    alone = df[df.h == "v"].glm.logit("y ~ x").cross_validate(folds=3)
    assert_same_table(table[table.h == "v"].drop(columns="h"), alone)


@pytest.mark.parametrize("folds", [2, "h"])
def test_partitions_change_nothing(df, folds):
    dd = pytest.importorskip("dask.dataframe")
    fits = [rows.glm.logit("y ~ scale(x) + g") for rows in (dd.from_pandas(df, 2), df)]
    assert_same_table(*(fit.cross_validate(folds=folds) for fit in fits))


def test_separation_in_a_fold_is_told_once(df):
    df = df.assign(
        rare=df.index.isin([df[df.part == "p"].y.idxmin(), df[df.part == "q"].y.idxmax()])
    )
    with pytest.warns(SeparationWarning, match="without fold") as caught:
        df.glm.logit("y ~ x + rare").cross_validate(folds="part")
    assert len(caught) == 1


def test_a_fold_that_cannot_be_fitted_is_named(df):
    with pytest.raises(GlmError, match=mentions("fold 0", "every row")):
        df.assign(copy=df.y).glm.logit("y ~ x").cross_validate(folds="copy")


def test_a_loaded_fit_is_refused(df, tmp_path):
    df.glm.logit("y ~ x").save(tmp_path / "fit.json")
    with pytest.raises(GlmError, match=mentions("cross_validate", "fitted rows")):
        pdlogit.load(tmp_path / "fit.json").cross_validate()


def test_the_folds_do_not_repeat_what_the_fit_has_warned_of(df):
    with quietly():
        fit = df.assign(one=1).glm.logit("y ~ x + one")
    with warnings.catch_warnings(action="error"):
        assert fit.cross_validate(folds=3).n.sum() == len(df)


def test_advice_for_rows_left_out_names_only_what_would_help(df):
    def advice(call):
        with pytest.warns(InferenceWarning) as caught:
            call()
        return " ".join(str(warning.message) for warning in caught)

    fit = df.glm.logit("y ~ x + g")
    assert "'fill'" in advice(lambda: fit.metrics(df.assign(x=df.x.shift())))
    assert "'fill'" not in advice(lambda: fit.metrics(df.assign(y=df.y.shift())))
    new = df.assign(g=df.g.astype(object).mask(df.index == 0, "new"))
    assert "'average'" in advice(lambda: fit.metrics(new, unseen="missing"))
    rare = df.assign(o=df.o.astype(str).mask(df.index == 0, "odd")).glm.fit("o ~ 1", "multinomial")
    assert "unseen=" not in advice(lambda: rare.cross_validate(folds=2))
    with quietly():
        ridge = df.assign(one=1).glm.logit("y ~ x + one", penalty="ridge", unpenalized="one")
    assert "unpenalized=" in advice(lambda: ridge.predict({"x": 0, "one": 2}))

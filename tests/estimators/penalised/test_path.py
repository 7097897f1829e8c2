"""The path, its cross-validation and the strength that is chosen."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import REFERENCE, assert_close, fit_family, mentions, stat

from pdlogit import GlmError

GLMNET = json.loads((REFERENCE / "penalised.json").read_text())


@pytest.mark.parametrize("rule", ["cv", "1se"])
@pytest.mark.parametrize("name", GLMNET)
def test_against_glmnet(df, name, rule):
    case, df = GLMNET[name], df.assign(fold=np.arange(200) % 5)
    fit = df.glm.fit(
        f"{case['response']} ~ x + z + t + year + g + h",
        case["family"],
        penalty="elastic_net",
        l1_ratio=case["l1_ratio"],
        strength=rule,
        folds="fold",
        weights="w",
        offset="off" if case["offset"] else None,
    )
    path, unit, rtol = fit.path(), 1.0, 1e-4
    if name == "amounts_ridge":  # glmnet's ridge is over the response's spread in each fold.
        unit, rtol = np.cov(df.cost, aweights=df.w, ddof=0) ** 0.5, 5e-3
    assert list(path) == ["strength", "n_nonzero", "deviance", "cv_deviance", "cv_std_error"]
    assert_close(path.strength * unit, case["strength"][: len(path)])
    assert_close(path.deviance, case["deviance"][: len(path)], rtol=1e-4)
    assert_close(path.cv_deviance, case["cv_deviance"][: len(path)], rtol=rtol)
    assert_close(path.cv_std_error, case["cv_std_error"][: len(path)], rtol=10 * rtol)
    assert_close(stat(fit, "strength") * unit, case["chosen"][rule])
    assert_close(fit.predict(df.head()).to_numpy().ravel(), case["means"][rule], rtol=1e-5)


def test_the_chosen_strength_gives_the_same_fit_again(df, family):
    chosen = fit_family(df, family, penalty="lasso", folds=4)
    given = fit_family(df, family, penalty="lasso", strength=stat(chosen, "strength"))
    assert_close(given.coef, chosen.coef, atol=1e-6)
    row = chosen.path().set_index("strength").loc[given.path().strength]
    assert_close(given.path().n_nonzero, row.n_nonzero)
    assert_close(given.path().deviance, stat(chosen, "deviance") / 200)
    # A path has one theta, within 5% of the fit's.
    rtol = 0.05 if family == "negative_binomial" else 1e-6
    assert_close(row.deviance, given.path().deviance, rtol=rtol)
    assert given.path().cv_deviance.isna().all()


def test_the_path_starts_where_everything_is_zero(df):
    options = {"penalty": "lasso", "unpenalized": "z"}
    first = df.glm.logit("y ~ x + z + g", **options).path().strength[0]
    at, below = (df.glm.logit("y ~ x + z + g", strength=first * s, **options) for s in (1, 0.999))
    assert_close(at.predict(), df.glm.logit("y ~ z").predict())
    assert [fit.path().n_nonzero.item() for fit in (at, below)] == [0, 1]


def test_each_fold_is_scored_by_a_fit_to_the_others(df):
    df = df.assign(fold=np.arange(200) % 3, rare=(np.arange(200) == 7) * 1.0)
    formula, options = "o ~ x + z + g + rare", {"family": "ordinal", "penalty": "elastic_net"}
    row = df.glm.fit(formula, folds="fold", **options).path().iloc[20]
    loss = 0
    for _, rows in df.groupby("fold"):
        p = df.drop(rows.index).glm.fit(formula, strength=row.strength, **options).predict(rows)
        loss -= np.log(p.to_numpy()[np.arange(len(rows)), rows.o.cat.codes]).sum()
    assert_close(row.cv_deviance, 2 * loss / 200, rtol=1e-4)


def noise(rows, columns):
    rng = np.random.default_rng(3)
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x"), rng


def test_a_wide_path_is_shorter_and_stops_once_the_deviance_has_turned_up():
    frame, rng = noise(80, 200)
    path = (
        frame.assign(y=frame.x0 + rng.normal(size=80))
        .glm.fit("y ~ .", "gaussian", penalty="lasso")
        .path()
    )
    assert_close(path.strength[1] / path.strength[0], 1e-2 ** (1 / 99))
    assert path.cv_deviance.argmin() + 8 < len(path) < 100


@pytest.mark.parametrize("seed", [10, 15])  # In these the deviance first drifts up.
def test_a_wide_path_waits_out_a_common_factor(seed):
    rng = np.random.default_rng(seed)
    own = rng.normal(size=(100, 200))
    frame = pd.DataFrame(own + 10 * rng.normal(size=(100, 1))).add_prefix("x")
    frame = frame.assign(y=own[:, 0] - own[:, 1] + rng.normal(size=100))
    path = frame.glm.fit("y ~ .", "gaussian", penalty="lasso", folds=5).path()
    assert path.cv_deviance.min() < 0.9 * path.cv_deviance[0]


def test_the_path_waits_for_columns_that_help_only_together():
    frame, rng = noise(300, 30)
    frame = frame.assign(y=3 * frame.x1 + rng.logistic(size=300) > 0, x1=frame.x0 + frame.x1 / 100)
    path = frame.glm.logit("y ~ .", penalty="lasso").path()
    assert path.cv_deviance[20] > path.cv_deviance[0] > path.cv_deviance.min() + 0.2


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_the_units_of_the_response_change_no_fit(df, penalty):
    dollars, cents = (
        df.assign(cost=df.cost * unit).glm.fit("cost ~ x + z + g", "gaussian", penalty=penalty)
        for unit in (1, 1e6)
    )
    assert_close(cents.predict(), dollars.predict() * 1e6)


def test_an_elastic_net_on_large_amounts_gets_past_its_ridge(df):
    df = df.assign(cost=df.cost * 1e6)
    fit = df.glm.fit("cost ~ x + z + g", "gaussian", penalty="elastic_net")
    assert stat(fit, "r_squared") > 0.9 * stat(
        df.glm.fit("cost ~ x + z + g", "gaussian"), "r_squared"
    )


def test_the_summary_says_how_the_strength_came_about(df):
    lasso = str(df.glm.logit("y ~ x + g + t", penalty="lasso", strength="1se"))
    assert re.search(mentions("lasso", "within a standard error", "Every level"), lasso)
    assert "still falls" not in lasso
    assert "still falls" in str(df.assign(y=df.x > 0).glm.logit("y ~ x", penalty="ridge"))


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
@pytest.mark.parametrize("own_fold", [1, 9])
@pytest.mark.parametrize("weights", [None, "w"])
def test_an_outcome_in_one_fold_is_never_held_out(df, family, own_fold, weights):
    is_rare = df.index == 5
    df = df.assign(
        o=np.where(is_rare, 3, np.digitize(df.x + df.y, [0, 1])),
        fold=np.where(is_rare, own_fold, df.index % 3),
    )
    options = {"penalty": "lasso", "weights": weights}
    path = df.glm.fit("o ~ x + z", family, folds="fold", **options).path()
    losses = []
    for fold in range(3):
        is_held = (df.fold == fold) & ~is_rare
        fit = df[~is_held].glm.fit("o ~ x + z", family, strength=path.strength[8], **options)
        losses.append(fit.metrics(df[is_held]))
    scores = pd.concat(losses)
    assert_close(path.cv_deviance[8], 2 * np.average(scores.log_loss, weights=scores.n), rtol=1e-3)


def test_a_single_event_cannot_choose_a_strength(df):
    with pytest.raises(GlmError, match=mentions("True", "one fold", "strength=")):
        df.assign(y=df.index == 5).glm.logit("y ~ x", penalty="ridge")


def test_an_ordinary_fit_has_no_path(df):
    with pytest.raises(GlmError, match="penalty="):
        df.glm.logit("y ~ x").path()

"""The estimators keep scikit-learn's contract, and give the numbers of `df.glm`."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import OUTCOMES, assert_close, assert_same_fit, mentions

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from pdlogit import GlmAccessor, GlmError, GlmWarning
from pdlogit.sklearn import GlmClassifier, GlmRegressor

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


@pytest.mark.filterwarnings("ignore::pdlogit.GlmWarning")  # The checks' data are separated.
@pytest.mark.parametrize(
    "estimator",
    [GlmClassifier(), GlmRegressor(), GlmRegressor(missing="fill")],
    ids=str,
)
def test_scikit_learns_checks(estimator):
    statuses = [check["status"] for check in check_estimator(estimator, on_skip=None)]
    assert statuses.count("passed") > 50


def test_each_option_of_a_fit_is_a_parameter():
    of_errors_alone, fixed = {"strata", "fpc", "subset"}, {"self", "event", "progress", "others"}
    options = set(inspect.signature(GlmAccessor.fit).parameters) - of_errors_alone - fixed
    assert options <= set(clone(GlmClassifier()).get_params())


@pytest.mark.parametrize("response", ["y", "h", "g"])
@pytest.mark.parametrize("weights", [None, "w", "cost"])
def test_classifier_agrees_with_logistic_regression(df, response, weights):
    X, y, w = df[["x", "z"]].to_numpy(), df[response].to_numpy(), df.get(weights)
    ours = GlmClassifier().fit(X, y, w)
    theirs = LogisticRegression(C=1e14, solver="newton-cg", tol=1e-9).fit(X, y, w)
    assert_close(ours.predict_proba(X), theirs.predict_proba(X), 1e-5)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_regressor_takes_rates_with_their_exposure_as_weights(df):
    X, rate = df[["x", "z"]], df.k / df.cost
    ours = GlmRegressor(family="poisson").fit(X, rate, df.cost)
    assert_close(
        ours.predict(X), PoissonRegressor(alpha=0, **EXACT).fit(X, rate, df.cost).predict(X)
    )


def test_a_poisson_regressor_takes_amounts(df):
    assert_same_fit(
        GlmRegressor("x", family="poisson").fit(df[["x"]], df.cost).fit_,
        df.glm.poisson("cost ~ x", cov="HC1"),
    )


def test_the_fit_is_that_of_the_formula_whatever_the_indexes(df):
    X = df.drop(columns="y").set_axis([0] * len(df))
    model = GlmClassifier("ns(x, 2) + g", link="probit").fit(X, df.y, df.w)
    assert_same_fit(model.fit_, df.glm.probit("y ~ ns(x, 2) + g", weights="w"))
    assert_close(pickle.loads(pickle.dumps(model)).predict_proba(X)[:, 1], model.fit_.predict())


def test_columns_named_like_the_response_or_the_weights_stay_predictors(df):
    X = pd.DataFrame({"y": df.x, "sample_weight": df.z})
    assert GlmRegressor().fit(X, df.cost.to_numpy(), df.w).fit_.coef.index[1:].tolist() == [*X]


def test_an_ordinal_fit_keeps_its_order_and_sorts_its_classes(df):
    model = GlmClassifier("x", family="ordinal").fit(df[["x"]], df.o)
    assert model.classes_.tolist() == sorted(OUTCOMES)
    assert_close(model.predict_proba(df[["x"]]), df.glm.ordinal("o ~ x").predict()[model.classes_])


def test_a_class_without_weight_is_never_predicted(df):
    model = GlmClassifier().fit(df[["x"]], df.g, df.g != "b")
    assert_close(model.predict_proba(df[["x"]])[:, 1], 0)


def test_gaps_and_new_levels_are_scored(df):
    model = GlmClassifier("gappy + g", missing="fill").fit(df.drop(columns="y"), df.y)
    new = df.drop(columns="y").assign(g=df.g.mask(df.index < 5, "new"))
    assert_close(model.predict_proba(new)[:, 1], model.fit_.predict(new, unseen="average"))


def test_text_survives_a_pipeline_of_arrays(df):
    X = df[["gappy", "g"]].astype(object)
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), GlmClassifier()).fit(X, df.y)
    assert model[-1].fit_.coef.index.tolist() == ["Intercept", "x0", "x1[T.b]", "x1[T.c]"]


def test_grid_search_in_other_processes(df):
    grid = {"glmclassifier__formula": ["1", "x0 + x1"], "glmclassifier__link": ["logit", "probit"]}
    pipeline = make_pipeline(StandardScaler(), GlmClassifier())
    search = GridSearchCV(
        pipeline, grid, scoring="neg_log_loss", cv=2, n_jobs=2, error_score="raise"
    )
    assert search.fit(df[["x", "z"]], df.y).best_params_["glmclassifier__formula"] == "x0 + x1"


def test_an_undetermined_row_is_predicted_with_a_warning(df):
    with pytest.warns(GlmWarning):
        model = GlmRegressor().fit(df[["x"]].assign(flag=0), df.cost)
    with pytest.warns(GlmWarning, match=mentions("200 rows", "ridge")):
        predicted = model.predict(df[["x"]].assign(flag=1))
    assert_close(predicted, df.glm.fit("cost ~ x", "gaussian").predict())


def test_gaps_matter_only_in_columns_that_are_used(df):
    X = df[["x", "gappy"]]
    assert np.isfinite(GlmClassifier("x").fit(X, df.y).predict_proba(X)).all()
    with pytest.raises(GlmError, match=mentions("18 rows", "gappy", "fill")):
        GlmClassifier().fit(X, df.y)
    with pytest.raises(GlmError, match=mentions("18 rows", "gappy", "fill")):
        GlmClassifier().fit(X.fillna(0), df.y).predict(X)


@pytest.mark.parametrize(
    "model, part",
    [
        (GlmClassifier("y ~ x"), "right-hand side"),
        (GlmClassifier(family="poisson"), "classifier"),
        (GlmRegressor(family="ordinal"), "regressor"),
        (GlmRegressor(weights="w"), "only one"),
        (GlmRegressor(quadrature=5), "quadrature"),
    ],
)
def test_refusals(df, model, part):
    with pytest.raises(GlmError, match=part):
        model.fit(df[["x", "w"]], df.y, df.w)


def test_a_fit_does_not_import_scikit_learn():
    code = (
        "import sys, pdlogit; pdlogit.datasets.study_hours().glm.logit('passed ~ hours').metrics()"
    )
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'sklearn' not in sys.modules"], check=True
    )

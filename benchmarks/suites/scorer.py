"""The calls that judge and ship a scorer, beside scikit-learn, from the same frame and formula."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import metrics as skm
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import PredefinedSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import data
from benchmarks.timing import Case, Side
from pdlogit.sklearn import GlmClassifier, GlmRegressor

SOLVERS = ("newton-cholesky", "lbfgs")
CALLS = {}


class Subject:
    """Rows to fit, and as many new ones to score."""

    def __init__(self, family, rows, seed):
        self.family, self.workload = (
            family,
            data.simulate(2 * rows, 5, [5, 12], family=family, seed=seed),
        )
        frame = self.workload.frame.assign(fold=np.arange(2 * rows) % 10)
        self.train, self.test = frame[:rows], frame[rows:]
        self.X = self.train[self.workload.factors + self.workload.numeric]

    def fit(self):
        return self.train.glm.fit(self.workload.formula, self.family)

    def pipeline(self, solver=SOLVERS[0]):
        columns = make_column_transformer(
            (OneHotEncoder(drop="first", sparse_output=False), self.workload.factors),
            (StandardScaler(), self.workload.numeric),
        )
        is_binary = self.family == "binomial"
        model = (
            partial(LogisticRegression, C=1e12) if is_binary else partial(PoissonRegressor, alpha=0)
        )
        return make_pipeline(columns, model(solver=solver, tol=1e-6, max_iter=1000))

    def means(self, model):
        X = self.test[self.X.columns]
        return model.predict_proba(X)[:, 1] if self.family == "binomial" else model.predict(X)

    def on_new_rows(self, ours, theirs, value):
        """Each side predicts the new rows with its own model, and makes its table of them."""
        fit, model = self.fit(), self.pipeline().fit(self.X, self.train.y)
        peer = Side(lambda: theirs(self.test.assign(p=self.means(model))), value)
        return Side(lambda: ours(fit, self.test), value), {"scikit-learn": peer}


def call(family):
    def register(sides):
        CALLS[sides.__name__] = partial(case, sides, family)
        return sides

    return register


def case(sides, family, rows, seed):
    return Case(rows, *sides(Subject(family, rows, seed)), tolerance=1e-3)


def by_decile(rows):
    bins = rows.groupby(pd.qcut(rows.p, 10, labels=False))
    return bins.agg(n=("y", "size"), observed=("y", "mean"), fitted=("p", "mean"))


@call("poisson")
def metrics_of_counts(s):
    def theirs(rows):
        y, p = rows.y, rows.p
        scores = {
            "deviance": skm.mean_poisson_deviance(y, p),
            "rmse": skm.root_mean_squared_error(y, p),
            "mae": skm.mean_absolute_error(y, p),
            "gini": y.cov(p.rank()) / y.cov(y.rank()),
        }
        return pd.DataFrame([scores])

    return s.on_new_rows(
        lambda fit, rows: fit.metrics(rows),
        theirs,
        lambda t: t[["deviance", "rmse", "mae", "gini"]],
    )


@call("binomial")
def metrics_by(s):
    def scores(rows):
        y, p = rows.y, rows.p
        tn, fp, fn, tp = skm.confusion_matrix(y, p >= 0.5).ravel()
        losses = {"log_loss": skm.log_loss(y, p), "brier": skm.brier_score_loss(y, p)}
        return {"tp": tp, "fp": fp, "fn": fn, "tn": tn, "auc": skm.roc_auc_score(y, p)} | losses

    return s.on_new_rows(
        lambda fit, rows: fit.metrics(rows, by="f0"),
        lambda rows: pd.DataFrame([scores(part) for _, part in rows.groupby("f0", observed=True)]),
        lambda table: table[["auc", "log_loss", "brier"]],
    )


@call("poisson")
def calibration_of_counts(s):
    return s.on_new_rows(lambda fit, rows: fit.calibration(rows), by_decile, lambda t: t.fitted)


@call("binomial")
def gains(s):
    def theirs(rows):
        table = by_decile(rows)[::-1]
        captured = (table.n * table.observed).cumsum() / rows.y.sum()
        return table.assign(lift=table.observed / rows.y.mean(), captured=captured)

    return s.on_new_rows(lambda fit, rows: fit.gains(rows), theirs, lambda t: t.captured)


@call("binomial")
def thresholds(s):
    def theirs(rows):
        alarms, found, cuts = skm.roc_curve(rows.y, rows.p, drop_intermediate=False)
        events = rows.y.sum()
        fp, fn = alarms * (len(rows) - events), (1 - found) * events
        return pd.DataFrame({"threshold": cuts, "fp": fp, "fn": fn, "cost": fp + 5 * fn})

    return s.on_new_rows(
        lambda fit, rows: fit.thresholds(rows, cost_fn=5), theirs, lambda t: t.cost.min()
    )


@call("binomial")
def cross_validation(s):
    def theirs(solver):
        scoring, folds = ["neg_log_loss", "roc_auc"], PredefinedSplit(s.train.fold)
        return cross_validate(s.pipeline(solver), s.X, s.train.y, cv=folds, scoring=scoring)

    fit = s.fit()
    return Side(lambda: fit.cross_validate(folds="fold"), lambda t: t.log_loss), {
        f"scikit-learn {solver}": Side(partial(theirs, solver), lambda t: -t["test_neg_log_loss"])
        for solver in SOLVERS
    }


def fit_and_predict(s, ours):
    def side(model):
        return Side(lambda: s.means(model.fit(s.X, s.train.y)), lambda means: means[:100])

    return side(ours), {f"scikit-learn {solver}": side(s.pipeline(solver)) for solver in SOLVERS}


@call("binomial")
def classifier(s):
    return fit_and_predict(s, GlmClassifier())


@call("poisson")
def regressor(s):
    return fit_and_predict(s, GlmRegressor(family="poisson"))


CASES = data.small_and_large(CALLS, 1_000_000)

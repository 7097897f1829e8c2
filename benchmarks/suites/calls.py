"""Every public call beside its best counterpart, from the same input to the same figures."""

from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import metrics as skm
from sklearn.calibration import calibration_curve
from statsmodels.stats.diagnostic_gen import test_chisquare_binning
from statsmodels.stats.outliers_influence import variance_inflation_factor

import pdlogit
from benchmarks import data
from benchmarks.timing import Case, Side

CALLS = {}


def same(output):
    return output


@lru_cache(maxsize=2)
class Subject:
    """A frame and its logit. Fits remember their figures, so each run gets a new one."""

    def __init__(self, rows, seed):
        w, self.rng = (
            data.simulate(rows, 5, [5, 12], seed=seed),
            partial(np.random.default_rng, [seed, 1]),
        )
        self.frame = w.frame.assign(firm=self.rng().integers(rows // 20, size=rows))
        self.formula, self.numeric, self.terms = w.formula, w.numeric, w.factors + w.numeric

    def fit(self, **options):
        return self.frame.glm.logit(self.formula, **options)

    @cached_property
    def logit(self):
        return smf.logit(self.formula, self.frame).fit(disp=0)

    @cached_property
    def glm(self):
        return smf.glm(self.formula, self.frame, family=sm.families.Binomial())

    def fresh_logit(self):
        return self.logit.model.fit(self.logit.params, disp=0)

    def fresh_glm(self):
        return self.glm.fit(self.logit.params.to_numpy(), tol=1e-4)

    def ours(self, run, value=same):
        return Side(run, value, self.fit)

    def on_logit(self, run, value=same):
        return Side(run, value, self.fresh_logit)

    def statsmodels(self, run, value=same):
        """Both of its classes, where they spell a call alike."""
        return {
            "statsmodels Logit": self.on_logit(run, value),
            "statsmodels GLM": Side(run, value, self.fresh_glm),
        }

    def refit(self, terms):
        """statsmodels' logit on some terms, from the design and the estimates that it has."""
        model, names = self.logit.model, ["Intercept", *terms]
        chosen = np.array([name.split("[")[0] in names for name in model.exog_names])
        return sm.Logit(model.endog, model.exog[:, chosen]).fit(self.logit.params[chosen], disp=0)

    @cached_property
    def scored(self):
        p = self.fit().predict()
        return self.frame.assign(p=p, label=(p >= 0.5).astype(int))

    @cached_property
    def raw(self):
        """As `read_csv` gives it: text, with holes."""
        frame, rng = self.frame.astype({"f0": "str", "f1": "str"}), self.rng()
        return frame.assign(
            **{c: frame[c].mask(rng.random(len(frame)) < 0.03) for c in ("x0", "x3", "f1")}
        )


def call(sides):
    """Register a function from a `Subject` to our side and the peers' sides."""
    CALLS[sides.__name__] = sides
    return sides


def column(*names):
    return lambda table: table[list(names)]


def nothing(output):
    return None


# Coefficients and the whole model


@call
def tidy(s):
    def theirs(fit):
        low, high = fit.conf_int().to_numpy().T
        figures = {"estimate": fit.params, "std_error": fit.bse, "statistic": fit.tvalues}
        return pd.DataFrame(figures | {"p_value": fit.pvalues, "conf_low": low, "conf_high": high})

    value = column("estimate", "std_error", "conf_low")
    return s.ours(lambda fit: fit.tidy(), value), {"statsmodels": s.on_logit(theirs, value)}


@call
def odds_ratios(s):
    def theirs(fit):
        return np.exp(fit.conf_int().assign(odds_ratio=fit.params)).assign(p_value=fit.pvalues)

    value = column("odds_ratio")
    return s.ours(lambda fit: fit.odds_ratios(), value), {"statsmodels": s.on_logit(theirs, value)}


@call
def glance(s):
    def theirs(fit):
        statistic = 2 * (fit.llf - fit.llnull)
        figures = {"deviance": -2 * fit.llf, "aic": fit.aic, "bic": fit.bic, "statistic": statistic}
        return pd.DataFrame([figures | {"p_value": stats.chi2.sf(statistic, fit.df_model)}])

    value = column("deviance", "aic", "statistic")
    return s.ours(lambda fit: fit.glance(), value), s.statsmodels(theirs, value)


@call
def summary(s):
    def run(fit):
        return str(fit.summary())

    return s.ours(run, nothing), s.statsmodels(run, nothing)


def errors(s, options, settings, correction=1):
    """The covariance is chosen at the fit, so both sides fit."""

    def theirs():
        return smf.logit(s.formula, s.frame).fit(disp=0, **settings).bse

    ours = Side(lambda: s.fit(**options).tidy(), column("std_error"))
    return ours, {"statsmodels": Side(theirs, lambda errors: errors * correction**0.5)}


@call
def robust_errors(s):
    return errors(s, {"cov": "HC0"}, {"cov_type": "HC0"})


@call
def clustered_errors(s):
    count, settings = s.frame.firm.nunique(), {"groups": s.frame.firm, "use_correction": False}
    return errors(
        s, {"cluster": "firm"}, {"cov_type": "cluster", "cov_kwds": settings}, count / (count - 1)
    )


# Rows


@call
def predict(s):
    theirs = s.statsmodels(lambda fit: pd.Series(fit.predict(), s.frame.index, copy=False))
    return s.ours(lambda fit: fit.predict()), theirs


@call
def predict_new(s):
    def run(fit):
        return fit.predict(s.frame)

    return s.ours(run), {"statsmodels": s.on_logit(run)}


@call
def predict_interval(s):
    theirs = s.statsmodels(lambda fit: fit.get_prediction().summary_frame())
    return s.ours(lambda fit: fit.predict_interval()), theirs


@call
def residuals(s):
    theirs = {
        "statsmodels Logit": s.on_logit(lambda fit: fit.resid_dev),
        "statsmodels GLM": Side(lambda fit: fit.resid_deviance, np.asarray, s.fresh_glm),
    }
    return s.ours(lambda fit: fit.residuals()), theirs


@call
def augment(s):
    def theirs(fit):
        influence = fit.get_influence()
        leverage, standardised = influence.hat_matrix_diag, influence.resid_studentized
        return s.frame.assign(
            fitted=fit.fittedvalues,
            linear_predictor=fit.predict(which="linear"),
            residual=fit.resid_deviance,
            leverage=leverage,
            cooks_distance=standardised**2 * leverage / (1 - leverage) / len(fit.params),
            std_residual=standardised,
        )

    value = column("fitted", "linear_predictor", "leverage", "cooks_distance")
    return s.ours(lambda fit: fit.augment(), value), {
        "statsmodels": Side(theirs, value, s.fresh_glm)
    }


@call
def simulate(s):
    def theirs(fit):
        return pd.DataFrame(s.rng().binomial(1, fit.predict(), (5, len(s.frame))).T, s.frame.index)

    return s.ours(lambda fit: fit.simulate(5, seed=0), nothing), {
        "statsmodels, NumPy": s.on_logit(theirs, nothing)
    }


# Predictions against observations

SCORES = column(
    "accuracy", "sensitivity", "precision", "f1", "mcc", "kappa", "auc", "log_loss", "brier"
)


def sklearn_metrics(y, p):
    labels = (p >= 0.5).astype(int)
    precision, recall, f1, _ = skm.precision_recall_fscore_support(y, labels, average="binary")
    figures = {
        "accuracy": skm.accuracy_score(y, labels),
        "sensitivity": recall,
        "precision": precision,
        "f1": f1,
        "mcc": skm.matthews_corrcoef(y, labels),
        "kappa": skm.cohen_kappa_score(y, labels),
        "auc": skm.roc_auc_score(y, p),
        "log_loss": skm.log_loss(y, p),
        "brier": skm.brier_score_loss(y, p),
    }
    return pd.DataFrame([figures])


def on_predictions(s, function, value=same):
    return {"scikit-learn": s.on_logit(lambda fit: function(s.frame.y, fit.predict()), value)}


@call
def confusion(s):
    theirs = on_predictions(s, lambda y, p: skm.confusion_matrix(p >= 0.5, y))
    theirs["statsmodels"] = s.on_logit(lambda fit: fit.pred_table().T)
    return s.ours(lambda fit: fit.confusion()), theirs


@call
def cross_check(s):
    def theirs(fit):
        groups = s.frame[["f1", "y"]].assign(p=fit.predict()).groupby("f1", observed=True)
        table = groups.agg(n=("y", "size"), observed=("y", "mean"), fitted=("p", "mean"))
        return table.assign(difference=table.observed - table.fitted)

    value = column("observed", "fitted")
    return s.ours(lambda fit: fit.cross_check("f1"), value), {
        "statsmodels, pandas": s.on_logit(theirs, value)
    }


@call
def metrics(s):
    return s.ours(lambda fit: fit.metrics(), SCORES), on_predictions(s, sklearn_metrics, SCORES)


@call
def roc(s):
    """Compared by area, since rounding decides which neighbouring scores tie."""
    theirs = on_predictions(
        s, partial(skm.roc_curve, drop_intermediate=False), lambda c: skm.auc(*c[:2])
    )
    return s.ours(
        lambda fit: fit.roc(), lambda t: skm.auc(1 - t.specificity, t.sensitivity)
    ), theirs


@call
def calibration(s):
    theirs = on_predictions(
        s, partial(calibration_curve, n_bins=10, strategy="quantile"), np.transpose
    )
    return s.ours(lambda fit: fit.calibration(), column("observed", "fitted")), theirs


@call
def frame_metrics(s):
    d = s.scored
    return Side(lambda: d.glm.metrics("y", "p"), SCORES), {
        "scikit-learn": Side(lambda: sklearn_metrics(d.y, d.p), SCORES)
    }


@call
def frame_confusion(s):
    d = s.scored
    return Side(lambda: d.glm.confusion("y", "label"), same), {
        "scikit-learn": Side(lambda: skm.confusion_matrix(d.label, d.y), same)
    }


# Inference

STATISTIC = column("statistic")


def likelihood_ratios(smaller, larger):
    statistic = [2 * (b.llf - a.llf) for a, b in zip(smaller, larger)]
    df = [b.df_model - a.df_model for a, b in zip(smaller, larger)]
    return pd.DataFrame({"statistic": statistic, "df": df, "p_value": stats.chi2.sf(statistic, df)})


@call
def wald(s):
    theirs = s.on_logit(
        lambda fit: fit.wald_test("x0 = x1, x2 = 0", scalar=True), lambda t: t.statistic
    )
    return s.ours(lambda fit: fit.wald(["x0 = x1", "x2 = 0"]), STATISTIC), {"statsmodels": theirs}


@call
def anova(s):
    def theirs(fit):
        smaller = [s.refit(s.terms[:count]) for count in range(len(s.terms))]
        return likelihood_ratios(smaller, [*smaller[1:], fit])

    return s.ours(lambda fit: fit.anova(), STATISTIC), {
        "statsmodels refits": s.on_logit(theirs, STATISTIC)
    }


@call
def drop1(s):
    def theirs(fit):
        smaller = [s.refit(set(s.terms) - {term}) for term in s.terms]
        return likelihood_ratios(smaller, [fit] * len(smaller))

    return s.ours(lambda fit: fit.drop1(), STATISTIC), {
        "statsmodels refits": s.on_logit(theirs, STATISTIC)
    }


@call
def lr_test(s):
    ours = Side(
        lambda fits: pdlogit.lr_test(*fits),
        STATISTIC,
        lambda: (s.frame.glm.logit("y ~ f0 + x0"), s.fit()),
    )
    theirs = Side(
        lambda fits: likelihood_ratios(*fits),
        STATISTIC,
        lambda: ([s.refit(["f0", "x0"])], [s.fresh_logit()]),
    )
    return ours, {"statsmodels": theirs}


@call
def marginal_effects(s):
    """Compared on the slopes: statsmodels moves a factor's dummies one at a time."""

    def avg_slopes(fit):
        import marginaleffects

        return marginaleffects.avg_slopes(fit)

    def slopes(table):
        return pd.Series(list(table["estimate"]), list(table["term"]))[s.numeric]

    return s.ours(lambda fit: fit.marginal_effects(), slopes), {
        "statsmodels": s.on_logit(
            lambda fit: fit.get_margeff(dummy=True).summary_frame(), lambda t: t["dy/dx"][s.numeric]
        ),
        "marginaleffects": s.on_logit(avg_slopes, slopes),
    }


@call
def contrasts(s):
    theirs = s.on_logit(
        lambda fit: fit.t_test_pairwise("f1", method="holm").result_frame, column("coef", "std err")
    )
    return s.ours(lambda fit: fit.contrasts("f1"), column("estimate", "std_error")), {
        "statsmodels": theirs
    }


@call
def vif(s):
    """Not compared: statsmodels' factors are unweighted, and by column rather than by term."""

    def theirs(fit):
        return [variance_inflation_factor(fit.model.exog, j) for j in range(1, len(fit.params))]

    return s.ours(lambda fit: fit.vif(), nothing), {"statsmodels": s.on_logit(theirs, nothing)}


@call
def goodness_of_fit(s):
    def theirs(fit):
        y, p = fit.model.endog, fit.predict()
        return test_chisquare_binning(np.column_stack([1 - y, y]), np.column_stack([1 - p, p]), p)

    return s.ours(lambda fit: fit.goodness_of_fit(), STATISTIC), {
        "statsmodels": s.on_logit(theirs, lambda test: test.statistic)
    }


# Frames


def on_frame(frame, ours, theirs, value=same):
    return Side(partial(ours, frame), value), {
        name: Side(partial(run, frame), value) for name, run in theirs.items()
    }


def counts(d):
    return d.groupby(["f1", "y"], observed=True).size().unstack(fill_value=0)


def shares(d):
    return (table := counts(d)).div(table.sum(axis=1), axis=0)


@call
def table(s):
    theirs = {"pd.crosstab": lambda d: pd.crosstab(d.f1, d.y), "groupby": counts}
    return on_frame(s.raw, lambda d: d.glm.table("f1", "y"), theirs)


@call
def prop_table(s):
    theirs = {"pd.crosstab": lambda d: pd.crosstab(d.f1, d.y, normalize="index"), "groupby": shares}
    return on_frame(s.raw, lambda d: d.glm.prop_table("f1", "y"), theirs)


@call
def complete_cases(s):
    return on_frame(s.raw, lambda d: d.glm.complete_cases(), {"dropna": pd.DataFrame.dropna}, len)


def pandas_missing(d):
    holes = d.isna()
    count, only = holes.sum(), holes[holes.sum(axis=1) == 1].sum()
    return pd.DataFrame({"n_missing": count, "share": count / len(d), "n_only": only})


@call
def missing(s):
    return on_frame(
        s.raw, lambda d: d.glm.missing(), {"isna": pandas_missing}, column("n_missing", "n_only")
    )


@call
def dropped(s):
    value = column("n_missing", "n_only")
    ours = Side(lambda fit: fit.dropped(), value, lambda: s.raw.glm.logit(s.formula))
    return ours, {"isna": Side(lambda: pandas_missing(s.raw[["y", *s.terms]]), value)}


@call
def as_factors(s):
    theirs = {"astype": lambda d: d.astype({"f0": "category", "f1": "category"})}
    return on_frame(s.raw, lambda d: d.glm.as_factors(), theirs, lambda d: d.f1.cat.codes)


@call
def structure(s):
    def theirs(d):
        levels, preview = d[["f0", "f1"]].nunique(), pd.Series(d.head().to_dict("list"))
        return pd.DataFrame(
            {
                "dtype": d.dtypes,
                "n_missing": d.isna().sum(),
                "n_levels": levels,
                "preview": preview,
            },
            d.columns,
        )

    return on_frame(s.raw, lambda d: d.glm.structure(), {"pandas": theirs}, column("n_missing"))


def case(sides, rows, seed):
    return Case(rows, *sides(Subject(rows, seed)))


CASES = data.small_and_large(
    {name: partial(case, sides) for name, sides in CALLS.items()}, 1_000_000
)

"""The calls that lead from a fit to a paper, each beside what a statsmodels user would write."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from statsmodels.iolib.summary2 import summary_col

import pdlogit
from benchmarks import data
from benchmarks.timing import Case, Side

IMPUTATIONS = 10


def workload(rows, seed):
    return data.simulate(rows, 5, [5, 12], seed=seed)


def logit(formula, frame):
    return smf.logit(formula, frame).fit(disp=0)


def screen(rows, seed):
    w = workload(rows, seed)

    def theirs():
        fits = (logit(f"{w.response} ~ {term}", w.frame) for term in w.factors + w.numeric)
        return pd.concat(pd.DataFrame({"b": fit.params, "se": fit.bse})[1:] for fit in fits)

    ours = Side(lambda: w.frame.glm.screen(w.formula), lambda t: t[["estimate", "std_error"]])
    return Case(rows, ours, {"statsmodels": Side(theirs, np.asarray)})


def regression_table(rows, seed):
    """Fits remember their figures, so each run gets new ones."""
    w = workload(rows, seed)
    formulas = {"Numbers": f"{w.response} ~ {' + '.join(w.numeric)}", "All": w.formula}
    known = [logit(formula, w.frame) for formula in formulas.values()]
    figures = {"AIC": lambda fit: f"{fit.aic:.1f}", "R2": lambda fit: f"{fit.prsquared:.3f}"}
    ours = Side(
        pdlogit.regression_table,
        setup=lambda: {name: w.frame.glm.logit(formula) for name, formula in formulas.items()},
    )
    theirs = Side(
        lambda fits: summary_col(fits, info_dict=figures).tables[0],
        setup=lambda: [fit.model.fit(fit.params, disp=0) for fit in known],
    )
    return Case(rows, ours, {"statsmodels": theirs})


def pool(rows, seed):
    """From the stacked imputations to the pooled estimates."""
    w, rng = workload(rows // IMPUTATIONS * 2, seed), np.random.default_rng(seed)
    is_imputed = rng.random(len(w.frame)) < 0.2
    stacked = pd.concat(
        w.frame.assign(copy=k, x0=w.frame.x0.mask(is_imputed, rng.permutation(w.frame.x0)))
        for k in range(IMPUTATIONS)
    )

    def theirs():
        fits = [logit(w.formula, frame) for _, frame in stacked.groupby("copy")]
        estimates, errors = np.array([(fit.params, fit.bse) for fit in fits]).transpose(1, 0, 2)
        total = (errors**2).mean(axis=0) + (1 + 1 / IMPUTATIONS) * estimates.var(axis=0, ddof=1)
        return np.column_stack([estimates.mean(axis=0), np.sqrt(total)])

    ours = Side(
        lambda: stacked.glm.logit(w.formula, by="copy").pool(),
        lambda table: table[["estimate", "std_error"]],
    )
    return Case(len(stacked), ours, {"statsmodels": Side(theirs, np.asarray)})


def effect_plot(rows, seed):
    """statsmodels has no margins, so its side averages over a grid, with the delta method."""
    w = workload(rows, seed)
    known, grid = logit(w.formula, w.frame), np.linspace(w.frame.x0.min(), w.frame.x0.max(), 61)

    def theirs():
        design, column = known.model.exog.copy(), known.model.exog_names.index("x0")
        coef, covariance, curve = known.params.to_numpy(), known.cov_params().to_numpy(), []
        for value in grid:
            design[:, column] = value
            p = known.model.predict(coef, design)
            gradient = p * (1 - p) @ design / rows
            curve.append((p.mean(), 1.96 * np.sqrt(gradient @ covariance @ gradient)))
        (mean, reach), ax = np.transpose(curve), Figure().add_subplot()
        points = w.frame.groupby(pd.cut(w.frame.x0, 20), observed=True)[["x0", w.response]].mean()
        ax.plot(grid, mean, label="fit")
        ax.fill_between(grid, mean - reach, mean + reach)
        ax.scatter(points.x0, points[w.response], label="observed")
        ax.legend()
        return ax

    def ends(ax):
        return ax.lines[0].get_ydata()[[0, -1]]

    ours = Side(
        lambda fit: fit.plot.effect("x0", ax=Figure().add_subplot()),
        ends,
        lambda: w.frame.glm.logit(w.formula),
    )
    return Case(rows, ours, {"statsmodels": Side(theirs, ends)})


CASES = data.small_and_large(
    {build.__name__: build for build in (screen, regression_table, pool, effect_plot)}, 1_000_000
)
